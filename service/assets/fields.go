package assets

import (
	"cmp"
	"strings"
	"unicode/utf8"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
)

// datasetsFolder holds the datasets that name no mount path.
const datasetsFolder = "/mnt/data/"

func (e *edit) applyCommon() {
	switch {
	case !e.isNew():
		if e.fields.Name != "" && e.fields.Name != e.asset.Name {
			e.problems.Add("name", "cannot be changed, since job files refer to it; create another %s", e.asset.Kind.Noun())
		}
	case e.asset.Kind == client.Secrets:
		checkSecretName(&e.problems, "name", e.fields.Name)
	default:
		checkName(&e.problems, "name", e.fields.Name)
	}
	assign(&e.asset.Description, e.fields.Description)
	e.problems.CheckLine("description", e.asset.Description, MaxDescription)
	if visibility := e.fields.Visibility; visibility != nil {
		checkVisibility(&e.problems, *visibility)
		e.asset.Shared = *visibility == jobspec.Shared
	}
}

// refuseForeign notes which fields are set, and refuses those of other kinds.
func (e *edit) refuseForeign() {
	f, own := e.fields, e.asset.Kind
	for _, field := range []struct {
		name string
		kind client.AssetKind
		set  bool
	}{
		{"description", own, f.Description != nil}, {"visibility", own, f.Visibility != nil},
		{"storage", client.Datasets, f.Storage != nil}, {"path", client.Datasets, f.Path != nil},
		{"mount_path", client.Datasets, f.MountPath != nil}, {"writable", client.Datasets, f.Writable != nil},
		{"image", client.Images, f.Image != nil},
		{"url", client.CodeSources, f.URL != nil}, {"ref", client.CodeSources, f.Ref != nil},
		{"username", client.CodeSources, f.Username != nil}, {"token", client.CodeSources, f.Token != nil},
		{"deploy_key", client.CodeSources, f.DeployKey != nil}, {"known_hosts", client.CodeSources, f.KnownHosts != nil},
		{"value", client.Secrets, f.Value != nil},
	} {
		if field.set && field.kind == own {
			e.given = append(e.given, field.name)
		} else if field.set {
			e.problems.Add(field.name, "is only for %ss", field.kind.Noun())
		}
	}
}

func (e *edit) applyDataset() {
	if !e.isNew() && (e.fields.Storage != nil || e.fields.Path != nil) {
		e.problems.Add("path", "and storage cannot be changed, since jobs record what they read; add a version")
	}
	details := &e.asset.Details
	assign(&details.Writable, e.fields.Writable)
	if assign(&details.MountPath, e.fields.MountPath); details.MountPath != "" {
		details.MountPath = e.problems.CheckTarget("mount_path", details.MountPath)
	}
	details.MountPath = cmp.Or(details.MountPath, datasetsFolder+e.asset.Name)
}

func (e *edit) applyImage() {
	if assign(&e.asset.Details.Image, e.fields.Image); e.asset.Details.Image == "" {
		e.problems.Add("image", "is required: a reference such as pytorch/pytorch:2.10")
	}
	e.problems.CheckImage("image", e.asset.Details.Image)
}

func (e *edit) applySecret() {
	if e.value = e.fields.Value; e.value == nil && !e.isNew() {
		return
	}
	if valueOf(e.value) == "" {
		e.problems.Add("value", "is required, and must not be empty")
	}
	e.checkValue("value", valueOf(e.value))
}

// checkValue admits text that fits a variable or a small file, and never repeats it.
func (e *edit) checkValue(field, value string) bool {
	switch {
	case len(value) > MaxValueBytes:
		e.problems.Add(field, "has %d bytes, and the limit is %d", len(value), MaxValueBytes)
	case !utf8.ValidString(value) || strings.ContainsRune(value, 0):
		e.problems.Add(field, "must be UTF-8 text without NUL characters; encode anything else with base64")
	default:
		return true
	}
	return false
}
