package sandbox

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
)

// Pin is a volume that a container engine mounts by its own, looser rules. A
// container that sees the whole storage resolves it by ours, and the job's runner
// then checks that the engine has mounted that very thing.
type Pin struct {
	Volume
	// Identity is the device and the inode, which bind mounts keep.
	Identity string `json:"identity,omitempty"`
}

func identityOf(info fs.FileInfo) string {
	stat, _ := info.Sys().(*syscall.Stat_t)
	return fmt.Sprint(stat.Dev, ":", stat.Ino)
}

// Resolve sets the pin's Identity.
func (p *Pin) Resolve() error {
	opened, err := p.open()
	if err != nil {
		return fmt.Errorf("%s cannot be mounted: %w", p.Label, err)
	}
	defer func() { _ = opened.source.Close() }()
	if _, err := opened.source.Readdirnames(1); p.Create && errors.Is(err, io.EOF) {
		// The job's image may have any user. Should this fail, the folder is someone's choice.
		_ = opened.source.Chmod(0o777)
	}
	info, err := opened.source.Stat()
	if err == nil {
		p.Identity = identityOf(info)
	}
	return err
}

// CheckPins sets MountError unless each target is what was resolved.
func (s *Sandbox) CheckPins(pins []Pin) {
	for _, p := range pins {
		if info, err := os.Stat(p.Target); err != nil || identityOf(info) != p.Identity {
			s.MountError = errors.Join(s.MountError, fmt.Errorf("%s cannot be mounted: %s was replaced while the container started", p.Label, p.Path))
		}
		s.policy.Withheld = append(s.policy.Withheld, p.Target)
	}
}
