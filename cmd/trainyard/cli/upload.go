package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/cmd/trainyard/cli/folder"
	"github.com/trainyard/trainyard/internal/prose"
)

// shownWarnings keeps a folder of links from burying the job's own lines.
const shownWarnings = 5

// uploadCode uploads a folder or an archive. args are the job's, to be checked
// for files that stay behind.
func (a *app) uploadCode(ctx context.Context, api *client.Client, workspace, path string, args []string) (client.Upload, error) {
	info, err := os.Stat(path)
	if err != nil {
		return client.Upload{}, fmt.Errorf("read the code: %w; --code takes a folder or an archive on this machine", err)
	}
	if !info.IsDir() {
		return a.uploadArchive(ctx, api, workspace, path, info)
	}
	listing, err := folder.Scan(ctx, path)
	if err != nil {
		return client.Upload{}, err
	}
	for _, warning := range listing.Warnings[:min(len(listing.Warnings), shownWarnings)] {
		a.say("Left out %s.", warning)
	}
	if more := len(listing.Warnings) - shownWarnings; more > 0 {
		a.say("Left out %d more like these.", more)
	}
	for _, name := range leftBehind(path, listing.Files, args) {
		a.say("The command names %q, which is not uploaded. If the job needs it, add a line like !%s to %s.", name, oneLine(name), folder.IgnoreFile)
	}

	bar := a.newProgress()
	var sent int64
	upload, err := api.UploadFiles(ctx, workspace, os.DirFS(path), listing.Files, func(now client.UploadProgress) {
		if now.Sending {
			sent = now.Total
			bar.show("Uploading", now.Done, now.Total)
		} else {
			bar.show("Looking for changes", now.Done, now.Total)
		}
	})
	bar.clear()
	if err == nil && !a.json {
		a.mention("Code: %s, %s; sent %s.", prose.Count(upload.Files, "file"), byteSize(upload.Size), byteSize(sent))
	}
	return upload, err
}

// leftBehind returns the arguments that name something in the folder that is not uploaded.
func leftBehind(dir string, files []client.UploadFile, args []string) (missing []string) {
	for _, arg := range args {
		if flag, value, ok := strings.Cut(arg, "="); ok && strings.HasPrefix(flag, "-") {
			arg = value
		}
		name := filepath.Clean(arg)
		if _, err := os.Lstat(filepath.Join(dir, name)); err != nil || !filepath.IsLocal(name) || name == "." {
			continue
		}
		covers := func(file client.UploadFile) bool {
			return file.Path == name || file.Kind == client.KindLink && strings.HasPrefix(name, file.Path+"/")
		}
		if !slices.ContainsFunc(files, covers) {
			missing = append(missing, name)
		}
	}
	return missing
}

func (a *app) uploadArchive(ctx context.Context, api *client.Client, workspace, path string, info os.FileInfo) (client.Upload, error) {
	if !info.Mode().IsRegular() {
		return client.Upload{}, UsageError("--code takes a folder, or a zip, tar or tar.gz file")
	}
	if info.Size() > client.MaxArchiveBytes {
		return client.Upload{}, fmt.Errorf("%s has %s, and the limit for an archive is %s; leave data sets out, and read them from where the nodes have them", path, byteSize(info.Size()), byteSize(client.MaxArchiveBytes))
	}
	file, err := os.Open(path)
	if err != nil {
		return client.Upload{}, err
	}
	defer func() { _ = file.Close() }()
	upload, err := api.UploadArchive(ctx, workspace, file, info.Size())
	if err == nil && !a.json {
		a.say("Code: %s, %s.", prose.Count(upload.Files, "file"), byteSize(upload.Size))
	}
	return upload, err
}
