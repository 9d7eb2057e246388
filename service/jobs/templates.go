package jobs

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service"
)

// A template is guarded by the rights over jobs, as a job of its owner would be.

// maxTemplates, for one member of one workspace, keeps the list to one reply.
const maxTemplates = 200

// Templates returns the templates that the caller may read.
func (s *Service) Templates(ctx context.Context, caller rbac.Caller, workspace string) (list client.TemplateList, err error) {
	q := s.db.Read(ctx)
	grant, err := service.Enter(q, caller, workspace)
	if err != nil {
		return list, err
	}
	templates, err := q.Templates(grant.Workspace.ID, grant.Reach(rbac.ReadJobs))
	if err == nil {
		list.Templates, err = viewTemplates(q, grant, templates...)
	}
	return list, err
}

// Template returns a template with its spec.
func (s *Service) Template(ctx context.Context, caller rbac.Caller, workspace string, id int64) (client.Template, error) {
	q := s.db.Read(ctx)
	template, grant, err := findTemplate(q, caller, workspace, id)
	if err != nil {
		return client.Template{}, err
	}
	return viewTemplate(q, grant, template)
}

// SaveTemplate creates or replaces one of the caller's templates. Its assets
// and pool are checked when it is used, and as whoever uses it.
func (s *Service) SaveTemplate(ctx context.Context, caller rbac.Caller, workspace string, request client.NewTemplate) (view client.Template, err error) {
	grant, err := service.EnterWith(s.db.Read(ctx), caller, workspace, rbac.CreateJobs)
	if err != nil {
		return view, err
	}
	template, problems := newTemplate(grant, request)
	if len(problems) > 0 {
		return view, problems
	}
	err = s.db.Write(ctx, func(tx *models.Tx) error {
		own, err := tx.Templates(grant.Workspace.ID, models.Reach{UserID: caller.UserID, Own: true})
		if err != nil {
			return err
		}
		if len(own) >= maxTemplates && !slices.ContainsFunc(own, func(t models.JobTemplate) bool { return t.Name == template.Name }) {
			return service.Conflict("too_many_templates", "you have %d templates here, which is the limit; delete one", len(own))
		}
		if err := tx.SaveTemplate(template); err != nil {
			return err
		}
		if view, err = viewTemplate(tx.Queries, grant, template); err != nil {
			return err
		}
		return service.AuditIn(tx, grant, "template.save", templateTarget(template), template.Name+" visibility="+string(view.Visibility))
	})
	return view, err
}

func newTemplate(grant *rbac.Grant, request client.NewTemplate) (*models.JobTemplate, jobspec.Problems) {
	var problems jobspec.Problems
	name := strings.TrimSpace(request.Name)
	if problems.CheckLine("name", name, jobspec.MaxNameLength); name == "" {
		problems.Add("name", "is required")
	}
	if !slices.Contains([]jobspec.Visibility{"", jobspec.Private, jobspec.Shared}, request.Visibility) {
		problems.Add("visibility", "must be one of %s, %s", jobspec.Private, jobspec.Shared)
	}
	spec := request.Spec
	spec.Name, spec.Code, spec.DependsOn = cmp.Or(spec.Name, name, "job"), "", nil
	for _, problem := range spec.Validate() {
		problems.Add("spec."+problem.Field, "%s", problem.Message)
	}
	return &models.JobTemplate{
		WorkspaceID: grant.Workspace.ID, OwnerID: grant.Caller.UserID, Name: name, Shared: request.Visibility == jobspec.Shared, Spec: spec,
	}, problems
}

// DeleteTemplate deletes a template. Jobs that were made from it are their own.
func (s *Service) DeleteTemplate(ctx context.Context, caller rbac.Caller, workspace string, id int64) error {
	return s.db.Write(ctx, func(tx *models.Tx) error {
		template, grant, err := findTemplate(tx.Queries, caller, workspace, id)
		if err != nil {
			return err
		}
		if !grant.Reach(rbac.ManageJobs).Includes(template.OwnerID, template.Shared) {
			return service.MissingRight(rbac.ManageJobs)
		}
		if err := tx.DeleteTemplate(id); err != nil {
			return err
		}
		return service.AuditIn(tx, grant, "template.delete", templateTarget(template), template.Name)
	})
}

func findTemplate(q models.Queries, caller rbac.Caller, workspace string, id int64) (*models.JobTemplate, *rbac.Grant, error) {
	grant, err := service.Enter(q, caller, workspace)
	if err != nil {
		return nil, nil, err
	}
	template, err := q.Template(grant.Workspace.ID, id)
	if err != nil {
		return nil, nil, service.NotFoundAs("template", err)
	}
	if !grant.Reach(rbac.ReadJobs).Includes(template.OwnerID, template.Shared) {
		return nil, nil, service.Hidden("template")
	}
	return template, grant, nil
}

func viewTemplate(q models.Queries, grant *rbac.Grant, template *models.JobTemplate) (client.Template, error) {
	views, err := viewTemplates(q, grant, *template)
	if err != nil {
		return client.Template{}, err
	}
	spec, err := adopt(q, grant, template.OwnerID, template.Spec)
	views[0].Spec = &spec
	return views[0], err
}

func viewTemplates(q models.Queries, grant *rbac.Grant, templates ...models.JobTemplate) ([]client.Template, error) {
	ownerIDs := make([]int64, len(templates))
	for i, template := range templates {
		ownerIDs[i] = template.OwnerID
	}
	owners, err := q.Usernames(ownerIDs)
	views := make([]client.Template, len(templates))
	for i, template := range templates {
		views[i] = client.Template{
			ID: template.ID, Name: template.Name, Owner: owners[template.OwnerID], Visibility: jobspec.Private, UpdatedAt: template.UpdatedAt,
			CanDelete: grant.Reach(rbac.ManageJobs).Includes(template.OwnerID, template.Shared),
		}
		if template.Shared {
			views[i].Visibility = jobspec.Shared
		}
	}
	return views, err
}

func templateTarget(template *models.JobTemplate) string {
	return "template/" + strconv.FormatInt(template.ID, 10)
}
