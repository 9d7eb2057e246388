package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// Locate returns the path of a volume's folder from its Root, without links.
// It is for an engine whose cluster does the mounting. A Target, if set, is where
// that has been done, and must be the very folder that the path leads to.
// With forAll, any user may write to a folder that it creates.
func (v Volume) Locate(forAll bool) (string, error) {
	_, missing := os.Lstat(filepath.Join(v.Root, v.Folder, v.Path))
	opened, err := v.open()
	if err != nil {
		return "", err
	}
	defer func() { _ = opened.source.Close() }()
	if !opened.isDir {
		return "", fmt.Errorf("%s is a file, and this pool mounts only folders; give the folder that holds it", v.Path)
	}
	if v.Create && forAll && missing != nil {
		_ = opened.source.Chmod(0o777) // another node may have made it meanwhile, and does the same
	}
	if v.Target != "" {
		found, err := opened.source.Stat()
		if mounted, _ := os.Stat(v.Target); err != nil || mounted == nil || !os.SameFile(found, mounted) {
			return "", errors.New("it was moved or replaced while it was being mounted")
		}
	}
	return filepath.Rel(v.Root, opened.real)
}
