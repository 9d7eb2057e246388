package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"
)

// How deep the search for secrets goes. Configuration is searched to the
// bottom; installations have too many files, and keep credentials near the top.
const (
	configDepth       = 16
	installationDepth = 2
)

// secrets lists what the server's user can reach in the folders that members
// see, but other users cannot. A job has the server's uid, so permissions alone
// would not stop it.
func secrets(toolchains []string) []string {
	var found []string
	for _, dir := range realPaths([]string{"/etc", "/usr/local/etc", "/usr/etc"}) {
		found = appendSecrets(found, dir, configDepth)
	}
	found = appendSecrets(found, "/opt", installationDepth+1)
	for _, dir := range toolchains {
		// Under a strict umask every file looks private, and none would run.
		if info, err := os.Stat(dir); err == nil && !private(info) && !withinAny(dir, systemFolders) {
			found = appendSecrets(found, dir, 1)
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}

func appendSecrets(found []string, dir string, depth int) []string {
	entries, _ := os.ReadDir(dir) // what the server cannot list, its jobs cannot either
	for _, entry := range entries {
		if entry.Type() == fs.ModeSymlink {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		info, err := entry.Info()
		switch {
		case err != nil:
		case entry.Type() == fs.ModeSocket:
			found = append(found, path)
		case private(info):
			if (info.IsDir() || info.Size() > 0) && unix.Access(path, unix.R_OK) == nil {
				found = append(found, path)
			}
		case entry.IsDir() && depth > 1:
			found = appendSecrets(found, path, depth-1)
		}
	}
	return found
}

func private(info fs.FileInfo) bool { return info.Mode()&0o004 == 0 }
