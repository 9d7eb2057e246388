package sandbox

import (
	"os"
	"os/exec"
	"sync"

	"golang.org/x/sys/unix"
)

// dumpableSwitch keeps one start from switching back under another.
var dumpableSwitch sync.Mutex

// Start starts a command that has a policy's Attr.
//
// The child of a non-dumpable process has root's /proc files until its exec,
// so an ordinary user cannot write its id maps. The process is therefore
// dumpable for the length of the fork. Jobs gain nothing by it: from their own
// user namespace they cannot inspect it either way.
func Start(cmd *exec.Cmd) error {
	if cmd.SysProcAttr.UidMappings == nil || os.Geteuid() == 0 {
		return cmd.Start()
	}
	dumpableSwitch.Lock()
	defer dumpableSwitch.Unlock()
	if dumpable, err := unix.PrctlRetInt(unix.PR_GET_DUMPABLE, 0, 0, 0, 0); err == nil && dumpable == 0 {
		// Neither call can fail: their values are valid.
		_ = unix.Prctl(unix.PR_SET_DUMPABLE, 1, 0, 0, 0)
		defer func() { _ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) }()
	}
	return cmd.Start()
}
