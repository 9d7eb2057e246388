package frontend

import "github.com/trainyard/trainyard/client"

const mappingsPath = "/mappings"

type mappingsView struct {
	frame
	List []client.Mapping
	Form form
}

func (mappingsView) Kinds() []option {
	return []option{
		{string(client.QueueMapping), "Queue or partition"}, {string(client.BucketMapping), "Bucket"}, {string(client.AcceleratorMapping), "Accelerator"},
	}
}

func (c *console) showMappings(v *visit) error { return c.renderMappings(v, form{}) }

func (c *console) renderMappings(v *visit, f form) error {
	list, err := c.Jobs.Mappings(v.ctx, v.caller)
	if err != nil {
		return err
	}
	return v.render(f.status(), "mappings", mappingsView{frame: v.frame("Mappings", "mappings"), List: list.Mappings, Form: f})
}

func (c *console) setMapping(v *visit) error {
	f := v.form()
	mapping, err := c.Jobs.SetMapping(v.ctx, v.caller, client.Mapping{Kind: client.MappingKind(f.text("kind")), Name: f.text("name"), Target: f.text("target")})
	if err != nil {
		return c.renderMappings(v, f.refused(v.explain(err)))
	}
	return v.done(mappingsPath, "Saved the mapping of the "+string(mapping.Kind)+".")
}

func (c *console) deleteMapping(v *visit) error {
	f := v.form()
	if err := c.Jobs.DeleteMapping(v.ctx, v.caller, client.MappingKind(f.text("kind")), f.text("name")); err != nil {
		return err
	}
	return v.done(mappingsPath, "Removed the mapping.")
}
