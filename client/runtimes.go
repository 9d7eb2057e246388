package client

import (
	"context"
	"io"
	"net/http"
	"net/url"
)

func runtimePath(name string) string { return apiPath + "/runtimes/" + url.PathEscape(name) }

func versionPath(name, version string) string {
	return runtimePath(name) + "/versions/" + url.PathEscape(version)
}

// Runtimes lists every runtime with its versions.
func (c *Client) Runtimes(ctx context.Context) (RuntimeList, error) {
	return call[RuntimeList](ctx, c, request{method: http.MethodGet, path: apiPath + "/runtimes"})
}

// Runtime returns one of them.
func (c *Client) Runtime(ctx context.Context, name string) (Runtime, error) {
	return call[Runtime](ctx, c, request{method: http.MethodGet, path: runtimePath(name)})
}

// AddRuntimeVersion adds a version that is a folder or a conda environment on the nodes.
func (c *Client) AddRuntimeVersion(ctx context.Context, name string, version NewRuntimeVersion) (Runtime, error) {
	return call[Runtime](ctx, c, request{method: http.MethodPost, path: runtimePath(name) + "/versions", body: version})
}

// UploadRuntimeVersion adds a version that is an archive, which must match the version's SHA256.
func (c *Client) UploadRuntimeVersion(ctx context.Context, name string, version NewRuntimeVersion, archive *io.SectionReader) (Runtime, error) {
	query := queryOf("version", version.Version, "sha256", version.SHA256, "description", version.Description, "check", version.Check)
	for variable, value := range version.Env {
		query.Add("env", variable+"="+value)
	}
	// A refusal then comes before the gigabytes go.
	header := http.Header{"Expect": {"100-continue"}}
	return call[Runtime](ctx, c.patient(), request{method: http.MethodPost, path: runtimePath(name) + "/archives", query: query, header: header, raw: archive})
}

// CheckRuntimeVersion submits a job that tries a version.
func (c *Client) CheckRuntimeVersion(ctx context.Context, name, version string, check RuntimeCheck) (Job, error) {
	return call[Job](ctx, c, request{method: http.MethodPost, path: versionPath(name, version) + "/check", body: check})
}

// SetRuntimeDefault chooses the version that the bare name loads.
func (c *Client) SetRuntimeDefault(ctx context.Context, name string, choice RuntimeDefault) (Runtime, error) {
	return call[Runtime](ctx, c, request{method: http.MethodPut, path: runtimePath(name) + "/default", body: choice})
}

// RollBackRuntime makes the previous default the default again.
func (c *Client) RollBackRuntime(ctx context.Context, name string) (Runtime, error) {
	return call[Runtime](ctx, c, request{method: http.MethodPost, path: runtimePath(name) + "/rollback"})
}

// DeleteRuntimeVersion deletes a version that no unfinished job uses.
func (c *Client) DeleteRuntimeVersion(ctx context.Context, name, version string) error {
	return c.do(ctx, request{method: http.MethodDelete, path: versionPath(name, version)})
}
