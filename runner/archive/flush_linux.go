package archive

import (
	"cmp"
	"os"

	"golang.org/x/sys/unix"
)

// flush writes out a folder's whole file system, which is far quicker than each of its files.
func flush(dir string) error {
	file, err := os.Open(dir)
	if err != nil {
		return err
	}
	return cmp.Or(unix.Syncfs(int(file.Fd())), file.Close())
}
