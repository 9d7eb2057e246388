package e2e

import (
	"fmt"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/scheduler/engine/sshlogin/sshtest"
)

func TestGitOverSSH(t *testing.T) {
	t.Parallel()
	repo := serveRepository(t)
	tip := repo.commit("file", "over ssh")
	host := sshtest.Start(t, sshtest.Options{KeyOptions: fmt.Sprintf(`restrict,command="git upload-pack '%s'"`, repo.dir)})
	other := sshtest.NewKey(t, "ed25519")
	ann := startServer(t).member("ann", "vision", "developer")
	run := func(name, key, knownHost string) job {
		ann.createAsset(client.CodeSources, client.AssetFields{
			Name: name, URL: new("ssh://" + host.Target() + "/repo"),
			DeployKey: &key, KnownHosts: new(fmt.Sprintf("[127.0.0.1]:%d %s", host.Port, knownHost)),
		})
		return ann.submit(fromGit(name, "", `cat file; grep -rl 'PRIVATE[ ]KEY' . "$TMPDIR" ~ || echo no key`, 1))
	}
	right := run("right", host.Key, host.HostKeys)
	if ended := right.awaitState(client.Succeeded); ended.Commit != tip {
		t.Errorf("the job records %q, want %s", ended.Commit, tip)
	}
	right.expectTexts("worker-0", "over ssh", "no key")
	right.expectUntold("PRIVATE KEY")
	run("wrong-key", other.Private, host.HostKeys).expectFailedStart("Permission denied")
	run("wrong-host", host.Key, other.Public).expectFailedStart("Host key verification failed")
}
