package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
)

// Outputs lists one folder of a job's outputs. The empty path is the top.
func (c *Client) Outputs(ctx context.Context, workspace string, id int64, dir string) (OutputList, error) {
	return call[OutputList](ctx, c, request{method: http.MethodGet, path: jobPath(workspace, id) + "/outputs", query: queryOf("path", dir)})
}

// OpenOutputArchive reads a folder of a job's outputs as tar.gz, with paths
// relative to that folder. The caller closes it.
func (c *Client) OpenOutputArchive(ctx context.Context, workspace string, id int64, dir string) (io.ReadCloser, error) {
	response, err := c.open(ctx, request{method: http.MethodGet, path: jobPath(workspace, id) + "/outputs/archive", query: queryOf("path", dir)})
	if err != nil {
		return nil, err
	}
	return response.Body, nil
}

// OpenOutput reads a file of a job's outputs, and tells its size. If the
// connection breaks, the reader goes on where it was, unless the file has
// changed. The caller closes it.
func (c *Client) OpenOutput(ctx context.Context, workspace string, id int64, path string) (content io.ReadCloser, size int64, err error) {
	// A proxy that compressed the answer would hide its size and shift its offsets.
	get := request{method: http.MethodGet, path: jobPath(workspace, id) + "/outputs/file", query: queryOf("path", path),
		header: http.Header{"Accept-Encoding": {"identity"}}}
	response, err := c.open(ctx, get)
	if err != nil {
		return nil, 0, err
	}
	return &download{ctx: ctx, client: c, get: get, body: response.Body, version: response.Header.Get("ETag")}, response.ContentLength, nil
}

type download struct {
	ctx     context.Context
	client  *Client
	get     request
	body    io.ReadCloser
	version string
	// offset is what has been read, and resumedAt where this connection began.
	offset, resumedAt int64
}

func (d *download) Read(into []byte) (int, error) {
	n, err := d.body.Read(into)
	d.offset += int64(n)
	if err == nil || errors.Is(err, io.EOF) {
		return n, err
	}
	if d.version == "" || d.offset == d.resumedAt {
		return n, d.client.unreachable(d.ctx, err)
	}
	d.get.header.Set("Range", fmt.Sprintf("bytes=%d-", d.offset))
	d.get.header.Set("If-Range", d.version)
	response, err := d.client.open(d.ctx, d.get)
	if err != nil {
		return n, err
	}
	if response.StatusCode != http.StatusPartialContent {
		return n, errors.Join(errors.New("the connection broke, and the file has changed since; download it again"), response.Body.Close())
	}
	_ = d.body.Close() // it is broken already
	d.body, d.resumedAt = response.Body, d.offset
	return n, nil
}

func (d *download) Close() error { return d.body.Close() }

// SaveOutput copies an ended job's output to storage, as a dataset or a new
// version of one. It returns when the copy is whole, however long that takes.
func (c *Client) SaveOutput(ctx context.Context, workspace string, id int64, wanted OutputDataset) (SavedOutput, error) {
	return call[SavedOutput](ctx, c.patient(), request{method: http.MethodPost, path: jobPath(workspace, id) + "/outputs/dataset", body: wanted})
}
