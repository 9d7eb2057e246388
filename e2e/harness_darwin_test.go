package e2e

import "syscall"

// dieWithTests has no means on macOS.
func dieWithTests(*syscall.SysProcAttr) {}
