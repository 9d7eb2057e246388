package client

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/trainyard/trainyard/jobspec"
)

// AssetKind is a kind of asset, as paths and rights spell it.
type AssetKind string

// The kinds of asset.
const (
	Datasets    AssetKind = "datasets"
	Images      AssetKind = "images"
	CodeSources AssetKind = "code"
	Secrets     AssetKind = "secrets"
)

// AssetKinds lists every kind of asset.
var AssetKinds = []AssetKind{Datasets, Images, CodeSources, Secrets}

// Noun is what one asset of the kind is called in a sentence.
func (k AssetKind) Noun() string {
	switch k {
	case Datasets:
		return "dataset"
	case Images:
		return "image"
	case CodeSources:
		return "code source"
	case Secrets:
		return "secret"
	}
	return "asset"
}

// GitCredential says how a code source signs in to its repository.
type GitCredential string

// The credentials. A public repository needs none.
const (
	GitToken     GitCredential = "token"
	GitDeployKey GitCredential = "deploy_key"
)

// AssetDetails is what an asset holds in the open. Each kind sets only its own fields.
type AssetDetails struct {
	// MountPath is where a job sees a dataset, unless the job says otherwise.
	MountPath string `json:"mount_path,omitempty" example:"/mnt/data/imagenet"`
	// Writable lets jobs write to a dataset.
	Writable bool `json:"writable,omitempty"`
	// Image is an image's reference in its registry.
	Image string `json:"image,omitempty" example:"pytorch/pytorch:2.10"`
	// URL is a code source's Git repository.
	URL string `json:"url,omitempty"`
	// Ref is a branch, tag or commit. With none, the repository's default branch is used.
	Ref        string        `json:"ref,omitempty"`
	Credential GitCredential `json:"credential,omitempty"`
	// Username goes with a token.
	Username string `json:"username,omitempty"`
	// KnownHosts has the SSH server's keys, as lines of a known_hosts file.
	KnownHosts string `json:"known_hosts,omitempty"`
}

// Asset is a dataset, image, code source or secret. It never carries a
// secret's value, a token or a deploy key.
type Asset struct {
	ID          int64              `json:"id"`
	Kind        AssetKind          `json:"kind"`
	Name        string             `json:"name"`
	Owner       string             `json:"owner"`
	Visibility  jobspec.Visibility `json:"visibility"`
	Description string             `json:"description"`
	AssetDetails
	// Versions are a dataset's, newest first. A list has only the newest.
	Versions []DatasetVersion `json:"versions,omitempty"`
	// Reference is how the caller names it: by its name, or by its id where the name would mean another.
	Reference string    `json:"reference"`
	CanUse    bool      `json:"can_use"`
	CanManage bool      `json:"can_manage"`
	CreatedAt time.Time `json:"created_at"`
	UpdatedAt time.Time `json:"updated_at"`
}

// DatasetVersion is a numbered path on storage. It never changes.
type DatasetVersion struct {
	Number  int    `json:"number"`
	Storage string `json:"storage"`
	// Path is where it is on the nodes.
	Path string `json:"path"`
	Note string `json:"note"`
	// Unavailable says why jobs cannot use it, if they cannot.
	Unavailable string    `json:"unavailable,omitempty"`
	CreatedAt   time.Time `json:"created_at"`
}

// AssetList is the assets of one kind that the caller may read, by name.
type AssetList struct {
	Assets []Asset `json:"assets"`
}

// AssetFields makes an asset, or changes the fields that are set. A field of another kind is refused.
type AssetFields struct {
	// Name is required for a new asset, and never changes.
	Name        string              `json:"name,omitempty"`
	Description *string             `json:"description,omitempty"`
	Visibility  *jobspec.Visibility `json:"visibility,omitempty"`

	// Storage and Path are a new dataset's first version; see NewDatasetVersion.
	Storage   *string `json:"storage,omitempty"`
	Path      *string `json:"path,omitempty"`
	MountPath *string `json:"mount_path,omitempty"`
	Writable  *bool   `json:"writable,omitempty"`

	Image *string `json:"image,omitempty"`

	URL      *string `json:"url,omitempty"`
	Ref      *string `json:"ref,omitempty"`
	Username *string `json:"username,omitempty"`
	// Token is for an http or https URL. An empty one removes it.
	Token *string `json:"token,omitempty"`
	// DeployKey is a private SSH key without a passphrase.
	DeployKey  *string `json:"deploy_key,omitempty"`
	KnownHosts *string `json:"known_hosts,omitempty"`

	// Value is a secret's.
	Value *string `json:"value,omitempty"`
}

// NewDatasetVersion asks for a dataset's next version.
type NewDatasetVersion struct {
	// Storage may be left out if the workspace has only one, or if Path is absolute.
	Storage string `json:"storage,omitempty"`
	// Path is relative to the folder that the workspace was granted, or is the whole path on the nodes.
	Path string `json:"path" binding:"required"`
	Note string `json:"note,omitempty"`
}

// OutputDataset asks for a job's output to be copied to storage, as a dataset.
type OutputDataset struct {
	// Name is the new dataset's, or with NewVersion the name or id of one that exists.
	Name       string `json:"name" binding:"required"`
	NewVersion bool   `json:"new_version,omitempty"`
	// Path is a folder of the output. With none, all of it is copied.
	Path string `json:"path,omitempty"`
	// Storage is by default the first, by name, that the server can write to.
	Storage string `json:"storage,omitempty"`
	// Visibility is that of a new dataset, and private by default.
	Visibility jobspec.Visibility `json:"visibility,omitempty"`
	// Note is the version's. By default it names the job.
	Note string `json:"note,omitempty"`
}

// SavedOutput is a dataset whose newest version is a copy of a job's output.
type SavedOutput struct {
	Dataset Asset `json:"dataset"`
	// Files counts files and links, and Size is their bytes.
	Files int   `json:"files"`
	Size  int64 `json:"size"`
	// LeftOut names what was not copied, such as pipes and links that lead outside, and why.
	LeftOut []string `json:"left_out,omitempty"`
}

// CodeInUse is the code of a refusal that Force overrides.
const CodeInUse = "in_use"

// Force is the query of a change that may take something from jobs or datasets.
type Force struct {
	// Force goes ahead although the thing is in use.
	Force bool `form:"force"`
}

// WorkspaceDefaults fill in what a workspace's jobs leave out.
type WorkspaceDefaults struct {
	Pool string `json:"pool"`
	// Image is the name of a shared image.
	Image string `json:"image"`
	// Secrets are names. A job gets each one that its owner can use.
	Secrets []string `json:"secrets"`
	// Visibility is that of new jobs. Assets start private whatever it says.
	Visibility jobspec.Visibility `json:"visibility"`
	// CacheStorage and CachePath are the folder for pip's cache and HF_HOME. With no path, none is kept.
	CacheStorage string `json:"cache_storage"`
	CachePath    string `json:"cache_path"`
}

// WorkspaceDefaultsChange changes the fields that are set. An empty value removes a default.
type WorkspaceDefaultsChange struct {
	Pool         *string             `json:"pool,omitempty"`
	Image        *string             `json:"image,omitempty"`
	Secrets      *[]string           `json:"secrets,omitempty"`
	Visibility   *jobspec.Visibility `json:"visibility,omitempty"`
	CacheStorage string              `json:"cache_storage,omitempty"`
	CachePath    *string             `json:"cache_path,omitempty"`
}

// Summary says in one line what the asset holds.
func (a Asset) Summary() string {
	switch {
	case len(a.Versions) > 0:
		return cmp.Or(a.Versions[0].Unavailable, fmt.Sprintf("version %d, %s", a.Versions[0].Number, a.Versions[0].Path))
	case a.Ref != "":
		return a.URL + " at " + a.Ref
	}
	return cmp.Or(a.Image, a.URL, "a hidden value")
}

// Facts returns a label and a text for each of the asset's fields that is set.
func (a Asset) Facts() [][2]string {
	access := ""
	if a.Writable {
		access = "read and write"
	} else if a.Kind == Datasets {
		access = "read-only"
	}
	return slices.DeleteFunc([][2]string{
		{"Owner", a.Owner}, {"Visibility", string(a.Visibility)}, {"Description", a.Description},
		{"Mount path", a.MountPath}, {"Access", access}, {"Image", a.Image}, {"URL", a.URL}, {"Ref", a.Ref},
		{"Signs in with", strings.ReplaceAll(string(a.Credential), "_", " ")}, {"Username", a.Username},
	}, func(fact [2]string) bool { return fact[1] == "" })
}
