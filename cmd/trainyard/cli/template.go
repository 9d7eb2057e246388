package cli

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
)

func (a *app) templateCommand() *cobra.Command {
	return a.withJSON(a.withWorkspace(Group("template", "Keep specs for later jobs",
		&cobra.Command{Use: "list", Short: "List the templates", Args: takes(0, 0), RunE: a.inWorkspace(a.listTemplates)},
		&cobra.Command{Use: "get NAME", Short: "Print a template as a job file", Args: takes(1, 1), RunE: a.inWorkspace(a.getTemplate)},
		a.saveTemplateCommand(), a.submitTemplateCommand(),
		&cobra.Command{Use: "delete NAME", Short: "Delete a template", Args: takes(1, 1), RunE: a.inWorkspace(a.deleteTemplate)},
	)))
}

func (a *app) listTemplates(ctx context.Context, api *client.Client, workspace string, _ []string) error {
	list, err := api.Templates(ctx, workspace)
	if err != nil {
		return err
	}
	rows := table{{"ID", "NAME", "OWNER", "VISIBILITY", "SAVED"}}
	for _, t := range list.Templates {
		rows.add(strconv.FormatInt(t.ID, 10), t.Name, t.Owner, string(t.Visibility), localTime(t.UpdatedAt))
	}
	return a.print(list, rows)
}

// findTemplate returns the one template with this name, or else with this id.
func findTemplate(ctx context.Context, api *client.Client, workspace, name string) (client.Template, error) {
	list, err := api.Templates(ctx, workspace)
	if err != nil {
		return client.Template{}, err
	}
	named := slices.DeleteFunc(list.Templates, func(t client.Template) bool { return t.Name != name })
	switch id, err := strconv.ParseInt(name, 10, 64); {
	case len(named) == 1:
		return api.Template(ctx, workspace, named[0].ID)
	case err == nil:
		return api.Template(ctx, workspace, id)
	case len(named) == 0:
		return client.Template{}, fmt.Errorf("no template is named %q; `trainyard template list` shows them", name)
	}
	return client.Template{}, fmt.Errorf("%d templates are named %q; give a name or an id from `trainyard template list`", len(named), name)
}

func (a *app) getTemplate(ctx context.Context, api *client.Client, workspace string, args []string) error {
	template, err := findTemplate(ctx, api, workspace, args[0])
	if err != nil {
		return err
	}
	if a.json {
		return a.printJSON(template)
	}
	_, err = fmt.Fprint(a.stdout, template.Spec.YAML())
	return err
}

func (a *app) deleteTemplate(ctx context.Context, api *client.Client, workspace string, args []string) error {
	template, err := findTemplate(ctx, api, workspace, args[0])
	if err == nil {
		err = api.DeleteTemplate(ctx, workspace, template.ID)
	}
	if err == nil {
		a.say("Deleted the template %s.", oneLine(template.Name))
	}
	return err
}

func (a *app) saveTemplateCommand() *cobra.Command {
	var share bool
	cmd := &cobra.Command{Use: "save NAME FILE", Short: "Save a job file as a template, in place of any of yours by that name", Args: takes(2, 2), ValidArgsFunction: completeFiles}
	cmd.Flags().BoolVar(&share, "share", false, "let the workspace see and use the template")
	flags := a.addFileFlags(cmd)
	cmd.RunE = a.inWorkspace(func(ctx context.Context, api *client.Client, workspace string, args []string) error {
		request := client.NewTemplate{Name: args[0]}
		if share {
			request.Visibility = jobspec.Shared
		}
		file, err := a.readSpec(ctx, args[1], flags)
		if err != nil {
			return err
		}
		request.Spec = file.Spec
		template, err := api.SaveTemplate(ctx, workspace, request)
		if err != nil {
			return err
		}
		return a.done(template, "Saved the template %s.", oneLine(template.Name))
	})
	return cmd
}

func (a *app) submitTemplateCommand() *cobra.Command {
	var s submission
	cmd := &cobra.Command{Use: "submit NAME", Short: "Submit a job from a template, which flags override", Args: takes(1, 1)}
	cmd.Flags().StringVar(&s.code, "code", "", "a folder or archive to upload as the working `folder`")
	followFlag(cmd, &s.follow)
	dryRunFlag(cmd, &s.dryRun)
	flags := a.addSpecFlags(cmd)
	cmd.RunE = a.inWorkspace(func(ctx context.Context, api *client.Client, workspace string, args []string) error {
		template, err := findTemplate(ctx, api, workspace, args[0])
		if err != nil {
			return err
		}
		s.spec = *template.Spec
		if err := flags.apply(&s.spec); err != nil {
			return err
		}
		return a.submit(ctx, api, workspace, s)
	})
	return cmd
}
