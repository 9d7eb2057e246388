package main

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	lockName      = "server.lock"
	secretKeyName = "secret.key"
	replicaName   = "replica.id"

	// lockPatience covers a server that was killed a moment ago.
	lockPatience = time.Second
	lockRetry    = 20 * time.Millisecond
)

// claimDataDir creates the data folder, makes it private, and keeps other
// servers out until the returned file is closed or the process ends.
func claimDataDir(dir string) (*os.File, error) {
	if err := makePrivate(dir); err != nil {
		return nil, fmt.Errorf("cannot use the data folder: %w; choose another with --data-dir", err)
	}
	path := filepath.Join(dir, lockName)
	lock, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, fmt.Errorf("cannot write in the data folder: %w; choose another with --data-dir", err)
	}
	for deadline := time.Now().Add(lockPatience); ; time.Sleep(lockRetry) {
		err = syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if !errors.Is(err, syscall.EWOULDBLOCK) || time.Now().After(deadline) {
			break
		}
	}
	if errors.Is(err, syscall.EWOULDBLOCK) {
		holder, _ := os.ReadFile(path)
		err = fmt.Errorf("another server (process %s) uses the data folder %s; stop it, or choose another folder with --data-dir", holder, dir)
	} else if err != nil {
		err = fmt.Errorf("cannot lock the data folder %s: %w; choose one on a local disk with --data-dir", dir, err)
	} else {
		err = os.WriteFile(path, []byte(strconv.Itoa(os.Getpid())), 0o600)
	}
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return lock, nil
}

// refuseRoot keeps a sudo from leaving files in another user's folder, which that user's server could not read.
func refuseRoot(dir string) error {
	info, err := os.Stat(dir)
	if err != nil || os.Geteuid() != 0 {
		return nil
	}
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok || stat.Uid == 0 {
		return nil
	}
	name := strconv.Itoa(int(stat.Uid))
	if owner, err := user.LookupId(name); err == nil {
		name = owner.Username
	} else {
		name = "'#" + name + "'"
	}
	return fmt.Errorf("%s belongs to the user %s, whose server could not read root's files; run this as that user, after: sudo -u %[2]s", dir, name)
}

func makePrivate(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	info, err := os.Stat(dir)
	if err != nil {
		return err
	}
	// Closing off /tmp, a home or /var would break other programs.
	if home, _ := os.UserHomeDir(); info.Mode()&fs.ModeSticky != 0 || dir == home || dir == "/" {
		return fmt.Errorf("other programs use %s too, and the server needs a folder of its own", dir)
	}
	if info.Mode().Perm() == 0o700 {
		return nil
	}
	if !isUnused(dir) || os.Chmod(dir, 0o700) != nil {
		slog.Warn("other users can enter the data folder; close it with chmod 700", "folder", dir)
	}
	return nil
}

// isUnused is false for a folder that holds someone else's files, whose
// permissions are theirs to choose.
func isUnused(dir string) bool {
	entries, err := os.ReadDir(dir)
	return err == nil && (len(entries) == 0 || len(entries) == 1 && entries[0].Name() == "lost+found")
}

// keptValue returns the text in a file, which is made on the first call. The
// caller holds the data folder's lock.
func keptValue(path string, generate func() string) (string, error) {
	data, err := os.ReadFile(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return strings.TrimSpace(string(data)), err
	}
	value := generate()
	return value, replaceFile(path, value)
}

// replaceFile writes a private file, so that a crash leaves the whole text or none of it.
func replaceFile(path, text string) error {
	draft, err := os.OpenFile(path+".new", os.O_CREATE|os.O_WRONLY|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = draft.WriteString(text + "\n")
	if err := errors.Join(err, keepReaders(draft, path), draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}

// keepReaders gives a draft the owner and mode of the file that it replaces, or a sudo would lock the server out.
func keepReaders(draft *os.File, path string) error {
	old, err := os.Stat(path)
	if err != nil || os.Geteuid() != 0 {
		return nil
	}
	if stat, ok := old.Sys().(*syscall.Stat_t); ok {
		err = draft.Chown(int(stat.Uid), int(stat.Gid))
	}
	return errors.Join(err, draft.Chmod(old.Mode().Perm()))
}

// replicaID lasts across restarts, so that a restarted server takes its lease
// back without waiting for it to run out.
func (c *config) replicaID() (string, error) {
	return keptValue(filepath.Join(c.dataDir, replicaName), rand.Text)
}
