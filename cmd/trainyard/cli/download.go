package cli

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/internal/prose"
)

// destination is where a download goes.
type destination struct {
	path           string
	force, archive bool
}

func (a *app) downloadCommand() *cobra.Command {
	var to destination
	cmd := &cobra.Command{
		Use: "download ID [PATH]", Short: "Download a job's outputs: all, a folder or a file",
		Example: "  trainyard job download 7\n  trainyard job download 7 checkpoints/last.pt\n  trainyard job download 7 metrics.json -o -",
	}
	cmd.Flags().StringVarP(&to.path, "output", "o", "", "the `path` to save as, or - for standard output (default: its own name, or job-ID)")
	cmd.Flags().BoolVar(&to.archive, "archive", false, "save a folder as tar.gz")
	cmd.Flags().BoolVar(&to.force, "force", false, "replace files that exist")
	return a.onOutput(cmd, func(ctx context.Context, ref outputRef) error { return a.download(ctx, ref, to) })
}

func (a *app) download(ctx context.Context, ref outputRef, to destination) error {
	content, size, err := ref.api.OpenOutput(ctx, ref.workspace, ref.id, ref.path)
	problem, _ := errors.AsType[*client.Problem](err)
	name := path.Base(ref.path)
	// A job that has not started has no folder yet, which only the archive takes for empty.
	isFolder := name == "." || problem != nil && problem.Code == "not_a_file"
	if err != nil && isFolder {
		content, err = ref.api.OpenOutputArchive(ctx, ref.workspace, ref.id, ref.path)
	}
	if err != nil {
		return err
	}
	defer func() { _ = content.Close() }()
	if name == "." {
		name = fmt.Sprintf("job-%d", ref.id)
	}
	if isFolder && to.archive {
		name += ".tar.gz"
	}
	if to.path == "-" {
		if isFolder && isTerminal(a.stdout) {
			return UsageError("a folder comes as tar.gz, which is not for a terminal; redirect it")
		}
		_, err = io.Copy(a.stdout, content)
		return err
	}

	bar := a.newProgress()
	bar.total = size
	metered := io.TeeReader(content, bar)
	saved := download{Path: cmp.Or(to.path, name)}
	if isFolder && !to.archive {
		err = saved.unpack(metered, to.force)
	} else {
		if info, err := os.Stat(to.path); err == nil && info.IsDir() {
			saved.Path = filepath.Join(to.path, name)
		}
		err = saved.saveFile(metered, to.force)
	}
	bar.clear()
	if err != nil {
		return err
	}
	if isFolder && !to.archive && saved.Files == 0 && path.Base(ref.path) == "." {
		defer a.say(noOutputs)
	}
	return a.done(saved, "%s", saved)
}

// download is what has been saved.
type download struct {
	Path  string `json:"path"`
	Files int    `json:"files"`
	Size  int64  `json:"size"`
	// leftOut says that the server added its list of what it could not send.
	leftOut bool
}

func (d download) String() string {
	text := fmt.Sprintf("Saved %s, %s, as %s.", prose.Count(d.Files, "file"), byteSize(d.Size), oneLine(d.Path))
	if d.leftOut {
		text += " Some entries could not be sent; " + client.LeftOutFile + " there names them."
	}
	return text
}

func (d *download) saveFile(content io.Reader, force bool) error {
	if info, err := os.Stat(d.Path); err == nil && !force {
		return fmt.Errorf("%s exists; choose another name with -o, or replace it with --force", d.Path)
	} else if err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file; to write to it, redirect -o -", d.Path)
	}
	root, err := os.OpenRoot(filepath.Dir(d.Path))
	if err != nil {
		return err
	}
	return errors.Join(d.write(root, filepath.Base(d.Path), content, 0o666), root.Close())
}

// write gives a file its name only once it is whole, so that half a checkpoint cannot pass for one.
func (d *download) write(root *os.Root, name string, content io.Reader, mode fs.FileMode) error {
	partial := partialName(name)
	file, err := root.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	size, err := io.Copy(file, content)
	if err = errors.Join(err, file.Close()); err == nil {
		err = root.Rename(partial, name)
	}
	if err != nil {
		return errors.Join(fmt.Errorf("save %q: %w", name, err), root.Remove(partial))
	}
	d.Files, d.Size = d.Files+1, d.Size+size
	return nil
}

func partialName(name string) string { return path.Join(path.Dir(name), ".partial-"+rand.Text()) }

// unpack writes a tar.gz into a folder, and through os.Root nowhere else.
func (d *download) unpack(content io.Reader, force bool) error {
	if entries, _ := os.ReadDir(d.Path); len(entries) > 0 && !force {
		return fmt.Errorf("%s is not empty; choose another folder with -o, or write into it with --force", d.Path)
	}
	unzipped, err := gzip.NewReader(content)
	if err == nil {
		err = os.MkdirAll(d.Path, 0o777)
	}
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(d.Path)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	for archive := tar.NewReader(unzipped); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			_, err = io.Copy(io.Discard, unzipped) // for the checksum
			return err
		}
		if err == nil {
			err = d.unpackEntry(root, header, archive)
		}
		if err != nil {
			return fmt.Errorf("%s is incomplete: %w; download it again with --force", d.Path, err)
		}
	}
}

func (d *download) unpackEntry(root *os.Root, header *tar.Header, content io.Reader) error {
	name := path.Clean(header.Name)
	switch {
	case header.Typeflag == tar.TypeDir:
		return root.MkdirAll(name, 0o777)
	case header.Typeflag == tar.TypeSymlink && client.LinkStaysInside(name, header.Linkname):
		partial := partialName(name)
		if err := root.Symlink(header.Linkname, partial); err != nil {
			return err
		}
		return root.Rename(partial, name)
	case header.Typeflag == tar.TypeReg:
		d.leftOut = d.leftOut || name == client.LeftOutFile
		if err := d.write(root, name, content, 0o666|fs.FileMode(header.Mode)&0o111); err != nil {
			return err
		}
		return root.Chtimes(name, header.ModTime, header.ModTime)
	}
	return fmt.Errorf("the server sent %q, which is not safe to unpack", name)
}
