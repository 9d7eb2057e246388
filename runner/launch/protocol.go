package launch

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/trainyard/trainyard/internal/tunnel"
	"github.com/trainyard/trainyard/logs"
	"github.com/trainyard/trainyard/runner/wire"
)

// Runners speak SSH to each other. Both ends prove the one key pair that follows
// from the attempt's key. A task's channel is that of package tunnel, with a Task ahead of its input.
const (
	// CopyChannel takes lines for the script's output file, to the first runner. Its extra data is the stream.
	CopyChannel = "copy@trainyard"
	// ChangesChannel gives what has changed in the working folder. Its extra data is a Peer: the one who asks.
	ChangesChannel = "changes@trainyard"
	// FetchRequest has a runner take a Peer's changes. A refusal holds the reason.
	FetchRequest = "fetch@trainyard"

	// maxTaskBytes is above all the arguments and variables that a kernel takes.
	maxTaskBytes = 32 << 20
)

// Peer is the payload that names a node.
type Peer struct{ Node uint32 }

// Task is a program to run on a node. Its Env holds changes to the node's own variables.
type Task struct {
	wire.Task
	Unset []string
	// Root is the caller's Gang.Root.
	Root string
	// Filed says into which stream of the node's log each of the task's two goes. Nil is back to the caller.
	Filed [2]*logs.Stream
	// Label starts each line.
	Label string
	// Devices narrows the node's GPUs, by their position, unless nil.
	Devices []int
	// Sweep kills what the task leaves behind.
	Sweep bool
}

func (t *Task) writeTo(w io.Writer) error {
	data, err := json.Marshal(t)
	if err == nil {
		_, err = w.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(data))), data...))
	}
	return err
}

// ReadTask reads the start of a task's channel.
func ReadTask(r io.Reader) (task Task, err error) {
	var size uint32
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return task, err
	}
	data, err := io.ReadAll(io.LimitReader(r, int64(min(size, maxTaskBytes))))
	if err == nil {
		err = json.Unmarshal(data, &task)
	}
	if err == nil && len(task.Args) == 0 {
		err = errors.New("a task without a program")
	}
	return task, err
}

func (g *Gang) signer() ssh.Signer {
	seed := sha256.Sum256(g.Key)
	signer, _ := ssh.NewSignerFromKey(ed25519.NewKeyFromSeed(seed[:])) // it knows the type
	return signer
}

// Admit takes a connection from one who has the attempt's key, and closes any other.
func (g *Gang) Admit(socket net.Conn) (<-chan ssh.NewChannel, <-chan *ssh.Request, error) {
	signer := g.signer()
	config := &ssh.ServerConfig{MaxAuthTries: 2, PublicKeyCallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
		if !slices.Equal(key.Marshal(), signer.PublicKey().Marshal()) {
			return nil, errors.New("not this attempt's key")
		}
		return nil, nil
	}}
	config.AddHostKey(signer)
	watchdog := time.AfterFunc(tunnel.Patience, func() { _ = socket.Close() })
	defer watchdog.Stop()
	_, channels, requests, err := ssh.NewServerConn(socket, config)
	return channels, requests, err
}

// Dial connects to a node's runner. TCP's keep-alive finds a node that has gone; SSH's
// would also end the tasks of a launcher that is only suspended.
func (g *Gang) Dial(node int) (*ssh.Client, error) {
	address, signer := g.Nodes[node].Address, g.signer()
	socket, err := net.DialTimeout("tcp", address, tunnel.Patience)
	if err != nil {
		return nil, fmt.Errorf("cannot reach its runner: %w", err)
	}
	watchdog := time.AfterFunc(tunnel.Patience, func() { _ = socket.Close() })
	defer watchdog.Stop()
	conn, channels, requests, err := ssh.NewClientConn(socket, address, &ssh.ClientConfig{
		Auth: []ssh.AuthMethod{ssh.PublicKeys(signer)}, HostKeyCallback: ssh.FixedHostKey(signer.PublicKey()),
	})
	if err != nil {
		return nil, fmt.Errorf("cannot talk to its runner at %s: %w", address, err)
	}
	return ssh.NewClient(conn, channels, requests), nil
}

// fetch has the runner at conn take the changes of a node's working folder.
func fetch(conn ssh.Conn, node int) error {
	done, reason, err := conn.SendRequest(FetchRequest, true, ssh.Marshal(Peer{uint32(node)}))
	if err == nil && !done {
		err = errors.New(string(reason))
	}
	if err != nil {
		return fmt.Errorf("copy the files that the job has written: %w", err)
	}
	return nil
}
