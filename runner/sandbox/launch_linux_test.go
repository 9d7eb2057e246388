package sandbox

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

func TestRootIsAStrangerInAPublicTree(t *testing.T) {
	dir := tree(t, map[string]os.FileMode{"passwd": 0o644})
	public, err := publicTree(dir)
	if err != nil {
		t.Skipf("needs root, and a file system with id-mapped mounts: %v", err)
	}
	defer func() { _ = public.Close() }()
	check(t, os.WriteFile(dir+"/shadow", []byte("written later"), 0o640))

	for _, c := range []struct {
		name    string
		flags   int
		allowed bool
	}{{"passwd", unix.O_RDONLY, true}, {"passwd", unix.O_WRONLY, false}, {"shadow", unix.O_RDONLY, false}} {
		fd, err := unix.Openat(int(public.Fd()), c.name, c.flags, 0)
		if (err == nil) != c.allowed {
			t.Errorf("%+v: %v", c, err)
		}
		if err == nil {
			check(t, unix.Close(fd))
		}
	}
}
