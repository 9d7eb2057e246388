package sandbox

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAPinNoticesASwap(t *testing.T) {
	root := t.TempDir()
	target := filepath.Join(root, "team", "data")
	pin := Pin{Volume: Volume{Label: "the dataset", Root: root, Folder: "team", Path: "data", Target: target, Create: true}}
	if err := pin.Resolve(); err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat(target); err != nil || info.Mode().Perm() != 0o777 {
		t.Errorf("a new folder must take any user's files: %v, %v", info, err)
	}
	var same, swapped Sandbox
	if same.CheckPins([]Pin{pin}); same.MountError != nil || !same.OnStorage(target) {
		t.Errorf("nothing has changed, but: %v", same.MountError)
	}
	if err := os.Rename(target, target+".old"); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink("..", target); err != nil {
		t.Fatal(err)
	}
	if swapped.CheckPins([]Pin{pin}); swapped.MountError == nil {
		t.Error("a link took the folder's place unnoticed")
	}
	if err := pin.Resolve(); err == nil || !strings.Contains(err.Error(), "the dataset cannot be mounted: data leads out") {
		t.Errorf("a link out of the workspace's folder: %v", err)
	}
}
