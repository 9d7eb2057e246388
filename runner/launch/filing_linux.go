package launch

import "golang.org/x/sys/unix"

func unreadBytes(pipe int) (uint32, error) { return unix.IoctlGetUint32(pipe, unix.TIOCINQ) }
