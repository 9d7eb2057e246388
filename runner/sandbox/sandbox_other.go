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

// Admit has nothing to complete here.
func (*Policy) Admit(int) error { return nil }

func realPathOf(file *os.File) (string, error) { return filepath.EvalSymlinks(file.Name()) }
