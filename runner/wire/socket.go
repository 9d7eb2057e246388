package wire

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
)

// ErrSocketGone says that a socket's folder was deleted, so no server will listen there again.
var ErrSocketGone = errors.New("the server's data folder is gone")

// Socket is a unix socket, reached through its open folder. That works for a
// path of any length, and from a sandbox in which the path does not exist.
type Socket struct {
	dir  *os.File
	name string
}

// OpenSocket opens the folder of path. The socket itself need not exist.
func OpenSocket(path string) (*Socket, error) {
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	return SocketIn(dir, filepath.Base(path)), nil
}

// SocketIn returns the socket of a name in a folder that is open.
func SocketIn(dir *os.File, name string) *Socket { return &Socket{dir: dir, name: name} }

// Close closes the folder, and leaves listeners and connections open.
func (s *Socket) Close() error { return s.dir.Close() }

// Listen replaces whatever socket an earlier server left.
func (s *Socket) Listen() (net.Listener, error) {
	var listener *net.UnixListener
	err := s.withShortPath(func(path string) (err error) {
		_ = os.Remove(path) // if it stays, listening fails
		listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: path, Net: "unix"})
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("listen in %s: %w", s.dir.Name(), err)
	}
	listener.SetUnlinkOnClose(false) // by then the short path means something else
	return listener, nil
}

// Dial connects to the server.
func (s *Socket) Dial(ctx context.Context) (conn net.Conn, err error) {
	err = s.withShortPath(func(path string) (err error) {
		conn, err = new(net.Dialer).DialContext(ctx, "unix", path)
		return err
	})
	if errors.Is(err, os.ErrNotExist) {
		if info, statErr := s.dir.Stat(); statErr == nil && info.Sys().(*syscall.Stat_t).Nlink == 0 {
			return nil, ErrSocketGone
		}
	}
	return conn, err
}

// withShortPath lends a name that fits a socket address, of about 100 bytes.
func (s *Socket) withShortPath(use func(path string) error) error {
	if runtime.GOOS == "linux" {
		return use(fmt.Sprintf("/proc/self/fd/%d/%s", s.dir.Fd(), s.name))
	}
	temp, err := os.MkdirTemp("/tmp", "trainyard")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(temp) }()
	if err := os.Symlink(s.dir.Name(), temp+"/link"); err != nil {
		return err
	}
	return use(temp + "/link/" + s.name)
}
