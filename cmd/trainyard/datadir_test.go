package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestRootLeavesNothingThatTheServerCannotRead(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can give a file away")
	}
	const user, group = 54321, 54322
	dir := t.TempDir()
	key := filepath.Join(dir, secretKeyName)
	if err := errors.Join(os.WriteFile(key, nil, 0o600), os.Chmod(key, 0o640), os.Chown(key, user, group), replaceFile(key, "new")); err != nil {
		t.Fatal(err)
	}
	var stat syscall.Stat_t
	if err := syscall.Stat(key, &stat); err != nil || stat.Uid != user || stat.Gid != group || stat.Mode&0o777 != 0o640 {
		t.Errorf("the new key file has the owner %d:%d and the mode %o: %v", stat.Uid, stat.Gid, stat.Mode, err)
	}
	if err := errors.Join(refuseRoot(dir), os.Chown(dir, user, group)); err != nil {
		t.Fatal(err)
	}
	if err := refuseRoot(dir); err == nil || !strings.Contains(err.Error(), "sudo -u '#54321'") {
		t.Errorf("another user's folder: got %v", err)
	}
}

func TestTheBannersCommandFindsTheDatabase(t *testing.T) {
	b := banner{config: newConfig()}
	if got := b.resetCommand(); got != "trainyard admin reset-password" {
		t.Errorf("with the defaults: got %s", got)
	}
	set(b.config.settings.Lookup("data-dir"), []string{"/srv/my data"})
	if got := b.resetCommand(); got != "trainyard admin reset-password --data-dir '/srv/my data'" {
		t.Errorf("got %s", got)
	}
}
