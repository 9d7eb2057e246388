package sandbox

import (
	"cmp"
	"errors"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// The runner follows paths that a job has chosen, and so does its child before
// the exec. For both, /proc/self/fd leads to each of the runner's descriptors,
// and from a folder's to all the machine's files.

// lending is read-locked while the runner has a descriptor of an Outside folder.
var lending sync.RWMutex

// Outside is a folder beyond the sandbox. Between uses its descriptor waits in a socket's queue, where no path leads.
type Outside struct {
	queue int
	path  string
}

// OpenOutside keeps a way to a folder for as long as the process lives.
func OpenOutside(path string) (*Outside, error) {
	dir, err := os.OpenFile(path, unix.O_PATH|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = dir.Close() }()
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err == nil {
		err = cmp.Or(unix.Sendmsg(ends[0], []byte{0}, unix.UnixRights(int(dir.Fd())), nil, 0), unix.Close(ends[0]))
	}
	return &Outside{queue: ends[1], path: path}, os.NewSyscallError("set "+path+" aside", err)
}

// Use lends the folder to a function, which must not wait for one in Sealed.
func (o *Outside) Use(use func(dir *os.File) error) error {
	lending.RLock()
	defer lending.RUnlock()
	// A peek gives a copy of the descriptor, and leaves the message.
	control := make([]byte, unix.CmsgSpace(4))
	_, size, _, _, err := unix.Recvmsg(o.queue, make([]byte, 1), control, unix.MSG_PEEK|unix.MSG_CMSG_CLOEXEC)
	if err != nil {
		return os.NewSyscallError("recvmsg", err)
	}
	messages, _ := unix.ParseSocketControlMessage(control[:size]) // the kernel wrote it
	for _, message := range messages {
		if fds, _ := unix.ParseUnixRights(&message); len(fds) == 1 {
			dir := os.NewFile(uintptr(fds[0]), o.path)
			defer func() { _ = dir.Close() }()
			return use(dir)
		}
	}
	return unix.EMFILE
}

// Sealed runs a function while the process has no descriptor of an Outside folder.
func Sealed(call func()) {
	lending.Lock()
	defer lending.Unlock()
	call()
}

// OpenChosen opens a file that a job has named, unless it is one of the runner's own, such as its memory.
func OpenChosen(path string, flags int) (*os.File, error) {
	how := &unix.OpenHow{Flags: uint64(flags | unix.O_CLOEXEC), Resolve: unix.RESOLVE_NO_MAGICLINKS}
	if flags&os.O_CREATE != 0 {
		how.Mode = 0o666
	}
	fd, err := unix.Openat2(unix.AT_FDCWD, path, how)
	for err == unix.EINTR {
		fd, err = unix.Openat2(unix.AT_FDCWD, path, how)
	}
	// Kernels before 5.6 lack the call, and so do old containers' filters.
	if errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.EPERM) {
		fd, err = unix.Open(path, int(how.Flags), uint32(how.Mode))
	}
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	var disk unix.Statfs_t
	if unix.Fstatfs(fd, &disk) == nil && disk.Type == unix.PROC_SUPER_MAGIC {
		_ = unix.Close(fd)
		return nil, &os.PathError{Op: "open", Path: path, Err: errors.New("name a file outside /proc")}
	}
	return os.NewFile(uintptr(fd), path), nil
}
