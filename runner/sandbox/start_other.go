//go:build !linux

package sandbox

import "os/exec"

// Start starts a command that has a policy's Attr.
func Start(cmd *exec.Cmd) error { return cmd.Start() }
