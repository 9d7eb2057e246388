package client

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strconv"

	"github.com/trainyard/trainyard/jobspec/reading"
)

// FileOptions say how a job file is read. All may be left out.
type FileOptions struct {
	// Format is detected from the content by default.
	Format reading.Format `form:"format"`
	// FileName names a job whose file does not.
	FileName string `form:"file_name"`
	// Pool beats the file's pool or queue.
	Pool string `form:"pool"`
	// Code is the id of an upload.
	Code string `form:"code"`
	// Command replaces the file's, or stands in for its image's entrypoint.
	Command     string `form:"command"`
	IgnoreImage bool   `form:"ignore_image"`
}

// FileReading is how the file of a job that was just submitted was read.
type FileReading struct {
	Format reading.Format `json:"format"`
	// Warnings name each setting that is not honoured as written, with its line.
	Warnings []string `json:"warnings"`
}

// MappingKind is what a mapping's name is.
type MappingKind string

// The kinds of mapping.
const (
	QueueMapping       MappingKind = "queue"       // a queue or partition, to a pool
	BucketMapping      MappingKind = "bucket"      // a gs:// prefix, to STORAGE or STORAGE/FOLDER
	AcceleratorMapping MappingKind = "accelerator" // a GPU's name, to GPU types between commas, or to any
)

// MappingKinds lists them.
var MappingKinds = []MappingKind{QueueMapping, BucketMapping, AcceleratorMapping}

// Mapping says what a name in job files stands for here.
type Mapping struct {
	Kind   MappingKind `json:"kind"`
	Name   string      `json:"name" example:"normal"`
	Target string      `json:"target" example:"local"`
}

// MappingList is all of the account's mappings.
type MappingList struct {
	Mappings []Mapping `json:"mappings"`
}

const mappingsPath = apiPath + "/mappings"

// Convert reads a job file of any format as the workspace would, and stores nothing.
func (c *Client) Convert(ctx context.Context, workspace string, file []byte, how FileOptions) (reading.Result, error) {
	return call[reading.Result](ctx, c, request{
		method: http.MethodPost, path: workspacePath(workspace) + "/jobs/convert", repeatable: true,
		raw: io.NewSectionReader(bytes.NewReader(file), 0, int64(len(file))),
		query: queryOf("format", string(how.Format), "file_name", how.FileName, "pool", how.Pool, "code", how.Code,
			"command", how.Command, "ignore_image", strconv.FormatBool(how.IgnoreImage)),
	})
}

// Site returns what the names in job files stand for in a workspace, for a client that reads them itself.
func (c *Client) Site(ctx context.Context, workspace string) (reading.Site, error) {
	return call[reading.Site](ctx, c, request{method: http.MethodGet, path: workspacePath(workspace) + "/mappings"})
}

// Mappings lists the mappings, for account admins.
func (c *Client) Mappings(ctx context.Context) (MappingList, error) {
	return call[MappingList](ctx, c, request{method: http.MethodGet, path: mappingsPath})
}

// SetMapping adds a mapping, or replaces the one of that kind and name.
func (c *Client) SetMapping(ctx context.Context, mapping Mapping) (Mapping, error) {
	return call[Mapping](ctx, c, request{method: http.MethodPut, path: mappingsPath, body: mapping})
}

// DeleteMapping removes a mapping.
func (c *Client) DeleteMapping(ctx context.Context, kind MappingKind, name string) error {
	return c.do(ctx, request{method: http.MethodDelete, path: mappingsPath, query: queryOf("kind", string(kind), "name", name)})
}
