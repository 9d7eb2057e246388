package client

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/trainyard/trainyard/jobspec"
)

// Template is a spec that is kept for later jobs.
type Template struct {
	ID         int64              `json:"id"`
	Name       string             `json:"name"`
	Owner      string             `json:"owner"`
	Visibility jobspec.Visibility `json:"visibility"`
	// Spec is as the caller could submit it, so without another's private secrets. A list leaves it out.
	Spec      *jobspec.Spec `json:"spec,omitempty"`
	CanDelete bool          `json:"can_delete"`
	UpdatedAt time.Time     `json:"updated_at"`
}

// TemplateList is the templates that the caller may read, by name.
type TemplateList struct {
	Templates []Template `json:"templates"`
}

// NewTemplate saves a template, in place of any that the caller has by that name.
type NewTemplate struct {
	Name string `json:"name" binding:"required"`
	// Visibility is the template's own, and private by default.
	Visibility jobspec.Visibility `json:"visibility,omitempty"`
	// Spec is kept without its upload and its dependencies, which do not last.
	Spec jobspec.Spec `json:"spec" binding:"required"`
}

// Templates returns a workspace's templates.
func (c *Client) Templates(ctx context.Context, workspace string) (TemplateList, error) {
	return call[TemplateList](ctx, c, request{method: http.MethodGet, path: workspacePath(workspace) + "/templates"})
}

// Template returns a template, with its spec.
func (c *Client) Template(ctx context.Context, workspace string, id int64) (Template, error) {
	return call[Template](ctx, c, request{method: http.MethodGet, path: templatePath(workspace, id)})
}

// SaveTemplate creates or replaces one of the caller's templates.
func (c *Client) SaveTemplate(ctx context.Context, workspace string, template NewTemplate) (Template, error) {
	return call[Template](ctx, c, request{method: http.MethodPost, path: workspacePath(workspace) + "/templates", body: template, repeatable: true})
}

// DeleteTemplate deletes a template.
func (c *Client) DeleteTemplate(ctx context.Context, workspace string, id int64) error {
	return c.do(ctx, request{method: http.MethodDelete, path: templatePath(workspace, id)})
}

func templatePath(workspace string, id int64) string {
	return workspacePath(workspace) + "/templates/" + strconv.FormatInt(id, 10)
}
