package builds

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func TestABuildMustBeThereAndBeForItsArchitecture(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the test's own program must be for Linux")
	}
	self, _ := os.Executable()
	content, err := os.ReadFile(self)
	shelf, other := &Shelf{Self: self, Dir: t.TempDir()}, "ppc64le"
	if runtime.GOARCH == other {
		other = "amd64"
	}
	if own, _ := shelf.Runner(runtime.GOARCH); err != nil || own.SHA256 != fmt.Sprintf("%x", sha256.Sum256(content)) {
		t.Errorf("got %+v, %v", own, err)
	}
	refused := func(arch, words string) {
		t.Helper()
		if _, err := shelf.Runner(arch); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%s: got %v, want %q", arch, err, words)
		}
	}
	refused("../x", "no runner for the architecture")
	refused(other, "--runner-dir")
	if err := os.Symlink(self, filepath.Join(shelf.Dir, "trainyard-linux-"+other)); err != nil {
		t.Fatal(err)
	}
	refused(other, "is not a program for Linux on "+other)
}
