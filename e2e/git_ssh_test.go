package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	account "os/user"
	"path/filepath"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/internal/testenv"
)

const sshd = "/usr/sbin/sshd"

func newSSHKey(t *testing.T) (file, private, public string) {
	file = filepath.Join(t.TempDir(), "key")
	check(t, exec.Command(testenv.Program(t, "ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", file).Run())
	read := func(name string) string {
		data, err := os.ReadFile(name)
		check(t, err)
		return string(data)
	}
	return file, read(file), read(file + ".pub")
}

// serveOverSSH puts OpenSSH on loopback, where one key may read one repository and do nothing else.
func serveOverSSH(t *testing.T, repo repository, hostKeyFile, publicKey string) (port int) {
	if os.Geteuid() == 0 {
		check(t, os.MkdirAll("/run/sshd", 0o755)) // as root it insists on this empty folder
	}
	authorized := filepath.Join(t.TempDir(), "authorized_keys")
	check(t, os.WriteFile(authorized, fmt.Appendf(nil, `restrict,command="git upload-pack '%s'" %s`, repo.dir, publicKey), 0o600))
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	check(t, err)
	ended := make(chan struct{})
	t.Cleanup(func() { _ = listener.Close(); <-ended })
	go func() {
		defer close(ended)
		for connection, err := listener.AcceptTCP(); err == nil; connection, err = listener.AcceptTCP() {
			if socket, err := connection.File(); err == nil {
				cmd := exec.CommandContext(t.Context(), sshd, "-i", "-f", "/dev/null", "-h", hostKeyFile, "-o", "AuthorizedKeysFile="+authorized,
					"-o", "StrictModes=no", "-o", "AuthenticationMethods=publickey")
				cmd.Stdin, cmd.Stdout = socket, socket
				_ = cmd.Run() // it fails whenever it refuses a key
				_ = socket.Close()
			}
			_ = connection.Close()
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port
}

func TestGitOverSSH(t *testing.T) {
	t.Parallel()
	testenv.Program(t, sshd)
	me, err := account.Current()
	check(t, err)
	hostKeyFile, _, hostKey := newSSHKey(t)
	_, deployKey, deployPublic := newSSHKey(t)
	_, otherKey, otherPublic := newSSHKey(t)
	repo := serveRepository(t)
	tip, port := repo.commit("file", "over ssh"), serveOverSSH(t, repo, hostKeyFile, deployPublic)
	ann := startServer(t).member("ann", "vision", "developer")
	run := func(name, key, knownHost string) job {
		ann.createAsset(client.CodeSources, client.AssetFields{
			Name: name, URL: new(fmt.Sprintf("ssh://%s@127.0.0.1:%d/repo", me.Username, port)),
			DeployKey: &key, KnownHosts: new(fmt.Sprintf("[127.0.0.1]:%d %s", port, knownHost)),
		})
		return ann.submit(fromGit(name, "", `cat file; grep -rl 'PRIVATE[ ]KEY' . "$TMPDIR" ~ || echo no key`, 1))
	}
	right := run("right", deployKey, hostKey)
	if ended := right.awaitState(client.Succeeded); ended.Commit != tip {
		t.Errorf("the job records %q, want %s", ended.Commit, tip)
	}
	right.expectTexts("worker-0", "over ssh", "no key")
	right.expectUntold("PRIVATE KEY")
	run("wrong-key", otherKey, hostKey).expectFailedStart("Permission denied")
	run("wrong-host", deployKey, otherPublic).expectFailedStart("Host key verification failed")
}
