package frontend

import (
	"cmp"
	"net/url"
	"strconv"
	"strings"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/service"
	"github.com/trainyard/trainyard/service/assets"
)

// assetSection is the pages of one kind of asset.
type assetSection struct {
	Kind                 client.AssetKind
	Title, Icon, Purpose string
}

func (s assetSection) Rights() service.AssetRights { return service.RightsOver(s.Kind) }

var assetSections = []assetSection{
	{client.Datasets, "Datasets", "folder", "Folders on the workspace's storage that jobs mount, each with numbered versions."},
	{client.Images, "Images", "image", "Container images under short names, for pools that run containers."},
	{client.CodeSources, "Source Code Repositories", "branch", "Git repositories that jobs check out when they start."},
	{client.Secrets, "Secrets", "lock", "Values that jobs get as variables. They are stored encrypted, and shown to nobody."},
}

// AssetSections returns the kinds of asset that the caller may read.
func (f frame) AssetSections() (sections []assetSection) {
	for _, section := range assetSections {
		if f.May(section.Rights().Read) {
			sections = append(sections, section)
		}
	}
	return sections
}

type assetsView struct {
	frame
	About assetSection
	// Assets is for the list, and Asset for the page of one.
	Assets            []client.Asset
	Asset             *client.Asset
	Storage           []option
	Form, VersionForm form
}

func (p assetsView) Path() string { return p.Base() + "/assets/" + string(p.About.Kind) }

func (assetsView) Visibilities() []option { return visibilityOptions }

var visibilityOptions = []option{{string(jobspec.Private), "Private"}, {string(jobspec.Shared), "Shared with the workspace"}}

// InUse reports whether the form was refused for a reason that force overrides.
func (f form) InUse() bool { return f.Refusal != nil && f.Refusal.Code == client.CodeInUse }

func (v *visit) assetScope() assets.Scope {
	return assets.Scope{Workspace: v.workspaceName(), Kind: client.AssetKind(v.r.PathValue("kind"))}
}

func (v *visit) assetsPath() string {
	return workspacePath(v.workspaceName()) + "/assets/" + url.PathEscape(v.r.PathValue("kind"))
}

func (c *console) assetsView(v *visit, f form) (view assetsView, err error) {
	view.Form = f
	for _, section := range assetSections {
		if section.Kind == v.assetScope().Kind {
			view.About = section
		}
	}
	if view.frame, err = v.workspaceFrame(view.About.Title, string(view.About.Kind)); err == nil && view.About.Kind == client.Datasets {
		view.Storage, err = c.storageOptions(v, false)
	}
	return view, err
}

func (c *console) storageOptions(v *visit, writable bool) (options []option, err error) {
	list, err := c.Assets.GrantedStorage(v.ctx, v.caller, v.workspaceName())
	for _, storage := range list.Storage {
		if !writable || !storage.ReadOnly {
			options = append(options, option{storage.Name, storage.Name + " (" + storage.Path + ")"})
		}
	}
	return options, err
}

func (c *console) showAssets(v *visit) error { return c.renderAssets(v, form{}) }

func (c *console) renderAssets(v *visit, f form) error {
	list, err := c.Assets.List(v.ctx, v.caller, v.assetScope())
	if err != nil {
		return err
	}
	view, err := c.assetsView(v, f)
	if err != nil {
		return err
	}
	view.Assets = list.Assets
	return v.render(f.status(), "assets", view)
}

func (c *console) showAsset(v *visit) error { return c.renderAsset(v, form{}, form{}) }

func (c *console) renderAsset(v *visit, f, version form) error {
	asset, err := c.Assets.Get(v.ctx, v.caller, v.assetScope(), v.r.PathValue("asset"))
	if err != nil {
		return err
	}
	if f.Values == nil {
		f.Values = url.Values{
			"description": {asset.Description}, "visibility": {string(asset.Visibility)}, "mount_path": {asset.MountPath}, "image": {asset.Image},
			"url": {asset.URL}, "ref": {asset.Ref}, "username": {asset.Username}, "known_hosts": {asset.KnownHosts},
		}
		if asset.Writable {
			f.Values.Set("writable", "on")
		}
	}
	view, err := c.assetsView(v, f)
	if err != nil {
		return err
	}
	view.Asset, view.VersionForm, view.Title = &asset, version, asset.Name
	if refusal := cmp.Or(f.Refusal, version.Refusal); refusal != nil && !asset.CanManage {
		return refusal
	}
	return v.render(max(f.status(), version.status()), "asset", view)
}

// assetFields reads a form, and takes its credentials out so that they are never shown again.
func assetFields(f form, kind client.AssetKind) client.AssetFields {
	given := func(name string) *string {
		if !f.Values.Has(name) {
			return nil
		}
		return new(f.text(name))
	}
	hidden := func(name string) *string {
		defer f.Values.Del(name)
		if f.text(name) == "" {
			return nil // it stays as it is
		}
		text := strings.ReplaceAll(f.Values.Get(name), "\r\n", "\n")
		if line := strings.TrimSuffix(text, "\n"); !strings.Contains(line, "\n") {
			return &line
		}
		return &text
	}
	fields := client.AssetFields{
		Name: f.text("name"), Description: given("description"), Visibility: (*jobspec.Visibility)(given("visibility")),
		Storage: given("storage"), Path: given("path"), MountPath: given("mount_path"), Image: given("image"),
		URL: given("url"), Ref: given("ref"), Username: given("username"), KnownHosts: given("known_hosts"),
		Token: hidden("token"), DeployKey: hidden("deploy_key"), Value: hidden("value"),
	}
	if kind == client.Datasets {
		fields.Writable = new(f.checked("writable"))
	}
	if f.checked("remove_token") && fields.Token == nil {
		fields.Token = new("")
	}
	return fields
}

func (c *console) createAsset(v *visit) error {
	f, scope := v.form(), v.assetScope()
	asset, err := c.Assets.Create(v.ctx, v.caller, scope, assetFields(f, scope.Kind))
	if err != nil {
		return c.renderAssets(v, f.refused(v.explain(err)))
	}
	return v.done(v.assetsPath(), "Created the "+scope.Kind.Noun()+" "+asset.Name+".")
}

func (v *visit) savedAsset(asset client.Asset, message string) error {
	return v.done(v.assetsPath()+"/"+strconv.FormatInt(asset.ID, 10), message)
}

func (c *console) changeAsset(v *visit) error {
	f, scope := v.form(), v.assetScope()
	asset, err := c.Assets.Change(v.ctx, v.caller, scope, v.r.PathValue("asset"), assetFields(f, scope.Kind), f.checked("force"))
	if err != nil {
		return c.renderAsset(v, f.refused(v.explain(err)), form{})
	}
	return v.savedAsset(asset, "Saved "+asset.Name+".")
}

func (c *console) addDatasetVersion(v *visit) error {
	if v.assetScope().Kind != client.Datasets {
		return service.NotFound("dataset")
	}
	f := v.form()
	asset, err := c.Assets.AddVersion(v.ctx, v.caller, v.workspaceName(), v.r.PathValue("asset"),
		client.NewDatasetVersion{Storage: f.text("storage"), Path: f.text("path"), Note: f.text("note")})
	if err != nil {
		return c.renderAsset(v, form{}, f.refused(v.explain(err)))
	}
	return v.savedAsset(asset, "Added version "+strconv.Itoa(asset.Versions[0].Number)+".")
}

func (c *console) deleteAsset(v *visit) error {
	scope := v.assetScope()
	if err := c.Assets.Delete(v.ctx, v.caller, scope, v.r.PathValue("asset"), v.form().checked("force")); err != nil {
		return v.offerForce(err, v.assetsPath())
	}
	return v.done(v.assetsPath(), "Deleted the "+scope.Kind.Noun()+".")
}

type forceView struct {
	frame
	Problem *client.Problem
	Back    string
}

// offerForce says what uses a thing that was to go, and offers to send the same request with force.
func (v *visit) offerForce(err error, back string) error {
	problem := service.Explain(err)
	if problem.Code != client.CodeInUse {
		return err
	}
	return v.render(problem.Status, "in-use", forceView{v.frame("In use", ""), problem, back})
}
