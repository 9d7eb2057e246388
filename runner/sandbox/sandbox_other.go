//go:build !linux

package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

// Kinds lists what this system may offer, strongest first.
func Kinds() []Kind { return []Kind{None} }

// Prepare sets cmd up to start a runner that can enter the policy.
func (*Policy) Prepare(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} }

// Confine restricts the calling thread's children, as far as the system can.
func (*Sandbox) Confine() error { return nil }

func (*Sandbox) protect() error { return nil }

func (s *Sandbox) enter() error {
	if s.policy.Kind != None {
		return fmt.Errorf("isolation by %s needs Linux", s.policy.Kind)
	}
	return nil
}

func (*Sandbox) onHost(string) (isDir, found bool) { return false, false }

// Outside is a folder that the runner keeps a way to.
type Outside struct{ dir *os.File }

// OpenOutside opens a folder for as long as the process lives.
func OpenOutside(path string) (*Outside, error) {
	dir, err := os.Open(path)
	return &Outside{dir}, err
}

// Use lends the folder to a function.
func (o *Outside) Use(use func(dir *os.File) error) error { return use(o.dir) }

// Sealed has nothing to keep from a function here.
func Sealed(call func()) { call() }

// OpenChosen opens a file that a job has named.
func OpenChosen(path string, flags int) (*os.File, error) { return os.OpenFile(path, flags, 0o666) }

// Admit has nothing to complete here.
func (*Policy) Admit(int) error { return nil }

func realPathOf(file *os.File) (string, error) { return filepath.EvalSymlinks(file.Name()) }
