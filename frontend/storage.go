package frontend

import (
	"net/url"
	"slices"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/service"
)

const storagePath = "/storage"

type storageView struct {
	frame
	// List is for the list, and One and Workspaces for the page of one.
	List            []client.Storage
	One             *client.Storage
	Workspaces      []option
	Form, GrantForm form
}

func (storageView) Kinds() []option {
	return []option{
		{string(client.NFS), "NFS export"}, {string(client.BlockDevice), "Block device"},
		{string(client.HostPath), "Host path"}, {string(client.PVC), "Persistent volume claim"},
	}
}

func (c *console) showStorageList(v *visit) error { return c.renderStorageList(v, form{}) }

func (c *console) renderStorageList(v *visit, f form) error {
	list, err := c.Assets.Storage(v.ctx, v.caller)
	if err != nil {
		return err
	}
	return v.render(f.status(), "storage-list", storageView{frame: v.frame("Storage", "storage"), List: list.Storage, Form: f})
}

func (c *console) showStorage(v *visit) error { return c.renderStorage(v, form{}, form{}) }

func (c *console) renderStorage(v *visit, f, grant form) error {
	list, err := c.Assets.Storage(v.ctx, v.caller)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(list.Storage, func(s client.Storage) bool { return s.Name == v.r.PathValue("storage") })
	if i < 0 {
		return service.NotFound("storage")
	}
	one := &list.Storage[i]
	if f.Values == nil {
		f.Values = url.Values{"source": {one.Source}, "mount_path": {one.MountPath}, "description": {one.Description}}
		if one.ReadOnly {
			f.Values.Set("read_only", "on")
		}
	}
	workspaces, err := v.workspaceOptions()
	if err != nil {
		return err
	}
	view := storageView{frame: v.frame(one.Name, "storage"), One: one, Form: f, GrantForm: grant, Workspaces: workspaces}
	return v.render(max(f.status(), grant.status()), "storage", view)
}

func pathOfStorage(name string) string { return storagePath + "/" + url.PathEscape(name) }

func (c *console) createStorage(v *visit) error {
	f := v.form()
	storage, err := c.Assets.CreateStorage(v.ctx, v.caller, client.NewStorage{
		Name: f.text("name"), Kind: client.StorageKind(f.text("kind")), Source: f.text("source"), MountPath: f.text("mount_path"),
		ReadOnly: f.checked("read_only"), Description: f.text("description"),
	})
	if err != nil {
		return c.renderStorageList(v, f.refused(v.explain(err)))
	}
	return v.done(pathOfStorage(storage.Name), "Registered "+storage.Name+". Now grant it to a workspace.")
}

func (c *console) changeStorage(v *visit) error {
	f := v.form()
	storage, err := c.Assets.ChangeStorage(v.ctx, v.caller, v.r.PathValue("storage"), client.StorageChange{
		Source: new(f.text("source")), MountPath: new(f.text("mount_path")), ReadOnly: new(f.checked("read_only")), Description: new(f.text("description")),
	})
	if err != nil {
		return c.renderStorage(v, f.refused(v.explain(err)), form{})
	}
	return v.done(pathOfStorage(storage.Name), "Saved "+storage.Name+".")
}

func (c *console) deleteStorage(v *visit) error {
	if err := c.Assets.DeleteStorage(v.ctx, v.caller, v.r.PathValue("storage")); err != nil {
		return err
	}
	return v.done(storagePath, "Removed the storage. Its files stay.")
}

func (c *console) grantStorage(v *visit) error {
	f := v.form()
	terms := client.StorageTerms{Folder: f.text("folder"), ReadOnly: f.checked("read_only"), Open: f.checked("open")}
	storage, err := c.Assets.GrantStorage(v.ctx, v.caller, f.text("workspace"), v.r.PathValue("storage"), terms, f.checked("force"))
	if err != nil {
		return c.renderStorage(v, form{}, f.refused(v.explain(err)))
	}
	return v.done(pathOfStorage(storage.Name), "Granted "+storage.Name+" to "+f.text("workspace")+".")
}

func (c *console) revokeStorage(v *visit) error {
	name := v.r.PathValue("storage")
	if err := c.Assets.RevokeStorage(v.ctx, v.caller, v.workspaceName(), name, v.form().checked("force")); err != nil {
		return v.offerForce(err, pathOfStorage(name))
	}
	return v.done(pathOfStorage(name), "Took "+name+" from "+v.workspaceName()+".")
}
