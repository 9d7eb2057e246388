package frontend

import (
	"net/url"
	"strings"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service/assets"
)

// defaultsCard is the part of the Settings page for the defaults of jobs.
type defaultsCard struct {
	Form                                 form
	Pools, Images, Storage, Visibilities []option
}

func (c *console) defaultsCard(v *visit, frame frame, f form) (card defaultsCard, err error) {
	defaults, err := c.Assets.Defaults(v.ctx, v.caller, v.workspaceName())
	if err != nil {
		return card, err
	}
	if f.Values == nil {
		f.Values = url.Values{
			"pool": {defaults.Pool}, "image": {defaults.Image}, "secrets": {strings.Join(defaults.Secrets, ", ")},
			"visibility": {string(defaults.Visibility)}, "cache_storage": {defaults.CacheStorage}, "cache_path": {defaults.CachePath},
		}
	}
	card = defaultsCard{Form: f, Pools: []option{{"", "None"}}, Images: []option{{"", "None"}}, Visibilities: visibilityOptions}
	pools, err := c.Pools.InWorkspace(v.ctx, v.caller, v.workspaceName())
	if err != nil {
		return card, err
	}
	for _, pool := range pools.Pools {
		card.Pools = append(card.Pools, option{pool.Name, pool.Name})
	}
	if defaults.Image != "" { // offered even to one who may not list images, so that saving keeps it
		card.Images = append(card.Images, option{defaults.Image, defaults.Image})
	}
	if frame.May(rbac.ReadImages) {
		images, err := c.Assets.List(v.ctx, v.caller, assets.Scope{Workspace: v.workspaceName(), Kind: client.Images})
		if err != nil {
			return card, err
		}
		for _, image := range images.Assets {
			if image.Visibility == jobspec.Shared && image.Name != defaults.Image {
				card.Images = append(card.Images, option{image.Name, image.Name})
			}
		}
	}
	card.Storage, err = c.storageOptions(v, true)
	return card, err
}

func (c *console) changeDefaults(v *visit) error {
	f := v.form()
	_, err := c.Assets.ChangeDefaults(v.ctx, v.caller, v.workspaceName(), client.WorkspaceDefaultsChange{
		Pool: new(f.text("pool")), Image: new(f.text("image")), Visibility: new(jobspec.Visibility(f.text("visibility"))),
		Secrets:      new(f.names("secrets")),
		CacheStorage: f.text("cache_storage"), CachePath: new(f.text("cache_path")),
	})
	if err != nil {
		return c.renderSettings(v, form{}, f.refused(v.explain(err)))
	}
	return v.done(workspacePath(v.workspaceName())+"/settings", "Saved the defaults.")
}
