// Package folder decides which files of a folder are code to upload.
package folder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
)

const (
	// IgnoreFile has the syntax of .gitignore, and comes before it.
	IgnoreFile = ".trainyardignore"
	// mostScanned is far enough past the limit to name the biggest parts, and
	// ends the walk of a data set in seconds.
	mostScanned = 2 * client.MaxUploadFiles
	namedParts  = 5
)

// Listing is what a folder has to upload.
type Listing struct {
	Files []client.UploadFile
	// Warnings name what is left out although no rule says so.
	Warnings []string
}

// Scan lists a folder without what its ignore files name, and without
// environments and caches. It refuses a home folder, and one over the limits.
func Scan(ctx context.Context, dir string) (Listing, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return Listing{}, err
	}
	if HoldsHome(dir) {
		return Listing{}, fmt.Errorf("%s holds your whole home folder, with any keys and passwords in it, so it is not uploaded\n"+
			"Change to your project's folder or name it with --code; `run` also takes --no-code", dir)
	}
	above, err := filterAbove(dir)
	if err != nil {
		return Listing{}, err
	}
	s := &scan{top: dir}
	if err := s.walk(ctx, ".", above); err != nil {
		return Listing{}, err
	}
	return s.Listing, s.checkLimits()
}

// HoldsHome reports whether a folder is refused for holding the home folder, with no ignore file to say that this is meant.
func HoldsHome(dir string) bool {
	if target, err := filepath.EvalSymlinks(dir); err == nil {
		dir = target
	}
	if exists(path.Join(dir, IgnoreFile)) {
		return false
	}
	home, err := os.UserHomeDir()
	if err == nil {
		home, err = filepath.EvalSymlinks(home)
	}
	return dir == "/" || err == nil && strings.HasPrefix(home+"/", dir+"/")
}

type scan struct {
	Listing
	top string
}

func (s *scan) walk(ctx context.Context, dir string, rules filter) error {
	entries, err := os.ReadDir(path.Join(s.top, dir))
	if err == nil {
		rules, err = rules.enter(path.Join(s.top, dir))
	}
	if err != nil {
		return fmt.Errorf("%w; make it readable, or name it in %s", err, IgnoreFile)
	}
	for _, entry := range entries {
		if ctx.Err() != nil || len(s.Files) >= mostScanned {
			return ctx.Err()
		}
		name := path.Join(dir, entry.Name())
		if rules.skips(path.Join(s.top, name), entry.IsDir()) {
			continue
		}
		file, err := s.describe(name, entry)
		if errors.Is(err, fs.ErrNotExist) {
			continue // it was removed just now
		}
		if err != nil {
			return err
		}
		if problem := problemWith(file); problem != "" {
			s.Warnings = append(s.Warnings, fmt.Sprintf("%q, which %s", name, problem))
			continue
		}
		s.Files = append(s.Files, file)
		if entry.IsDir() {
			if err := s.walk(ctx, name, rules); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *scan) describe(name string, entry fs.DirEntry) (client.UploadFile, error) {
	file := client.UploadFile{Path: name, Kind: client.KindOther}
	info, err := entry.Info()
	switch {
	case err != nil:
	case info.IsDir():
		file.Kind = client.KindFolder
	case info.Mode().IsRegular():
		file.Kind, file.Size, file.Executable = client.KindFile, info.Size(), info.Mode()&0o100 != 0
	case info.Mode()&fs.ModeSymlink != 0:
		file.Kind = client.KindLink
		file.Target, err = s.linkTarget(name)
	}
	return file, err
}

// linkTarget returns a link's target, made relative if it reaches the folder by another way.
func (s *scan) linkTarget(name string) (string, error) {
	link := path.Join(s.top, name)
	target, err := os.Readlink(link)
	if err != nil || client.LinkStaysInside(name, target) {
		return target, err
	}
	if resolved, err := filepath.EvalSymlinks(link); err == nil {
		if relative, err := filepath.Rel(path.Dir(link), resolved); err == nil && client.LinkStaysInside(name, relative) {
			return relative, nil
		}
	}
	return target, nil
}

func problemWith(file client.UploadFile) string {
	if file.Kind == client.KindOther {
		return "is a pipe, socket or device"
	}
	if err := file.CheckPaths(); err != nil {
		return err.Error()
	}
	return ""
}

// part is the files under one name at the top of the folder.
type part struct {
	entries, size int64
}

func (s *scan) checkLimits() error {
	var size int64
	parts := map[string]part{}
	for _, file := range s.Files {
		name, _, nested := strings.Cut(file.Path, "/")
		if nested || file.Kind == client.KindFolder {
			name += "/"
		}
		parts[name] = part{parts[name].entries + 1, parts[name].size + file.Size}
		size += file.Size
	}
	var text string
	var weight func(part) int64
	switch {
	case size > client.MaxUploadBytes:
		text, weight = "is larger than the limit of "+jobspec.Size(client.MaxUploadBytes).Rounded(), func(p part) int64 { return p.size }
	case len(s.Files) > client.MaxUploadFiles:
		text, weight = fmt.Sprintf("has more than the limit of %d files and folders", client.MaxUploadFiles), func(p part) int64 { return p.entries }
	default:
		return nil
	}
	names := slices.SortedFunc(maps.Keys(parts), func(a, b string) int {
		return cmp.Or(cmp.Compare(weight(parts[b]), weight(parts[a])), cmp.Compare(a, b))
	})
	text += " for code. The biggest parts so far:"
	for _, name := range names[:min(len(names), namedParts)] {
		text += fmt.Sprintf("\n  %10s  %7d entries  %q", jobspec.Size(parts[name].size).Rounded(), parts[name].entries, name)
	}
	return fmt.Errorf("%s %s\nName what the job does not need in %s, and read data from where the nodes have it", s.top, text, IgnoreFile)
}

// Same reports whether two paths lead to one file or folder.
func Same(a, b string) bool {
	first, err := os.Stat(a)
	second, secondErr := os.Stat(b)
	return err == nil && secondErr == nil && os.SameFile(first, second)
}
