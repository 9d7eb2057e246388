package sandbox

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
)

// Hosted is no sandbox of ours: a container or a cluster's allocation holds the job.
const Hosted Kind = "hosted"

// EnterHosted makes the folders of an instance that someone else has confined.
// Those that given leaves empty go into dir. Of the policy, only its volumes count.
func EnterHosted(policy Policy, dir string, given Folders, cache string) (*Sandbox, error) {
	s := &Sandbox{policy: Policy{Kind: Hosted, Dir: dir, Volumes: policy.Volumes}, Cache: cache, Folders: Folders{
		Work:   cmp.Or(given.Work, filepath.Join(dir, "work")),
		Home:   cmp.Or(given.Home, filepath.Join(dir, "home")),
		Temp:   filepath.Join(dir, "tmp"),
		Output: cmp.Or(given.Output, filepath.Join(dir, "output")),
	}}
	if err := s.protect(); err != nil {
		return nil, err
	}
	s.findProgram()
	for _, folder := range []string{s.Work, s.Home, s.Temp} {
		if err := os.MkdirAll(folder, 0o755); err != nil {
			return nil, err
		}
	}
	if err := os.MkdirAll(s.Output, 0o755); err != nil {
		s.MountError = fmt.Errorf("the output folder cannot be made: %w", err)
	}
	s.openVolumes()
	defer s.closeVolumes()
	s.leaveVolumesInPlace()
	return s, nil
}
