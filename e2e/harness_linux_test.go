package e2e

import "syscall"

// dieWithTests covers a panic or a timeout, after which no cleanup runs.
func dieWithTests(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGKILL }
