package docker

import (
	"debug/elf"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/trainyard/trainyard/e2e/testbed"
	"github.com/trainyard/trainyard/internal/testenv"
	"github.com/trainyard/trainyard/runner/wire/wiretest"
	"github.com/trainyard/trainyard/scheduler/engine"
	"github.com/trainyard/trainyard/scheduler/engine/enginetest"
	"github.com/trainyard/trainyard/scheduler/engine/sshlogin/sshtest"
)

func TestOnRealDocker(t *testing.T) {
	bed := testbed.EnterDocker(t)
	if bed == nil {
		return
	}
	program, err := self()
	check(t, err)
	binary, err := elf.Open(program.Path)
	check(t, err)
	testenv.Need(t, binary.Section(".interp") == nil, "set CGO_ENABLED=0, since this test's binary is the runner in containers")
	check(t, binary.Close())
	// In a bed that is kept, this run's ids must be new.
	lastID.Store(time.Now().UnixMilli())

	// It comes first, and so also puts the runner and the network on both hosts for the others.
	t.Run("a gang spans hosts that are reached by SSH and TLS", func(t *testing.T) { gangSpansHosts(t, bed) })
	for name, test := range map[string]func(*testing.T, *testbed.Docker){
		"conformance":                           conformance,
		"a host is away":                        hostIsAway,
		"a gang uses the admin's network":       gangOnOverlay,
		"workspaces are kept apart":             workspacesAreApart,
		"an image's own settings":               imageSettings,
		"limits":                                limits,
		"GPUs":                                  gpusAreFound,
		"pulls":                                 pulls,
		"mounts":                                mounts,
		"a folder is replaced after its check":  mountsArePinned,
		"leftovers":                             leftovers,
		"the connection test explains failures": connectionTest,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, bed)
		})
	}
}

func conformance(t *testing.T, bed *testbed.Docker) {
	enginetest.Run(t, func(t *testing.T) enginetest.Bed {
		settings, address := settingsFor(t, bed), testbed.DockerLAN+":0"
		settings.Hosts = settings.Hosts[:1]
		// Each mount costs two more containers.
		if !strings.Contains(t.Name(), "outputs") && !strings.Contains(t.Name(), "overlap") {
			settings.OutputPath, settings.ServerOutputPath = "", ""
		}
		return enginetest.Bed{
			Open: func(t *testing.T) (engine.Engine, net.Listener, func()) {
				listener := listen(t, address)
				address = listener.Addr().String()
				e, abandon := open(t, siteAt("conformance", listener), settings)
				t.Cleanup(abandon)
				awaitAvailable(t, e)
				return e, listener, abandon
			},
			KillRunner: func(t *testing.T, attemptID int64, instance string) {
				bed.CLI(t, "gpu1", "kill", containerOf(t, bed, "conformance", "gpu1", attemptID, instance))
			},
			Processes: func(t *testing.T) []string {
				return strings.Split(bed.Run(t, "on", "gpu1", "ps", "-ww", "-eo", "args"), "\n")
			},
		}
	})
}

// talk has rank 0 print what rank 1 sends it, and whether its own name leads anywhere but to itself.
const talk = `if [ $RANK = 0 ]; then nc -l -p $MASTER_PORT -e sh -c 'head -n 1 >&2'; hostname -i | cut -d. -f1-3
else until echo "from $(hostname)" | nc $MASTER_ADDR $MASTER_PORT; do sleep .1; done; fi`

func gangSpansHosts(t *testing.T, bed *testbed.Docker) {
	ssh := sshtest.Start(t, sshtest.Options{})
	r := newRig(t, bed, func(s *Settings) {
		s.Hosts[0], s.SSHKey, s.SSHHostKeys = "gpu1=ssh://"+ssh.Target()+bed.Socket("gpu1"), ssh.Key, ssh.HostKeys
	})
	for _, user := range []string{"", "1000:1000"} {
		r.settings.User = user
		if user != "" {
			r.settings.OutputPath = "" // root has made its folders
		}
		expectTalk(t, r, "10.77.0", "gpu1", "gpu2")
	}
	r.settings.User = ""
	expectTalk(t, r, "172.", "gpu1", "gpu1")
	r.expect(r.plan("echo up", "gpu2"), "up")
}

func expectTalk(t *testing.T, r *rig, network string, nodes ...string) {
	t.Helper()
	j := r.plan(talk, nodes...)
	held := r.finish(j)
	lines := slices.Sorted(slices.Values(j.runners[0].State().Text()))
	if len(lines) != 2 || !strings.HasPrefix(lines[0], network) || lines[1] != "from worker-1" {
		t.Errorf("on %v, rank 0 printed %q; fault %+v, ended %q", nodes, lines, held.Fault, held.Ended)
	}
}

func gangOnOverlay(t *testing.T, bed *testbed.Docker) {
	bed.CLI(t, "gpu1", "swarm", "init", "--advertise-addr", testbed.DockerHosts["gpu1"])
	t.Cleanup(func() {
		bed.CLI(t, "gpu2", "swarm", "leave", "--force")
		bed.CLI(t, "gpu1", "swarm", "leave", "--force")
	})
	bed.CLI(t, "gpu2", "swarm", "join", "--token", bed.CLI(t, "gpu1", "swarm", "join-token", "-q", "worker"), testbed.DockerHosts["gpu1"])
	bed.CLI(t, "gpu1", "network", "create", "--driver", "overlay", "--attachable", "--subnet", "10.88.0.0/24", "gangs")
	r := newRig(t, bed, func(s *Settings) { s.GangNetwork, s.OutputPath, s.ServerOutputPath = "gangs", "", "" })
	expectTalk(t, r, "10.88.0", "gpu1", "gpu2")
}

func withoutOutputs(s *Settings) { s.OutputPath, s.ServerOutputPath = "", "" }

func workspacesAreApart(t *testing.T, bed *testbed.Docker) {
	r := newRig(t, bed, withoutOutputs)
	listening := r.plan(`nc -ll -p 7000 -e echo open & until nc 127.0.0.1 7000 2>/dev/null; do :; done; wait`, "gpu2")
	check(t, r.Start(t.Context(), listening.Attempt))
	address := listening.runners[0].AwaitLine(t, "open").Ready.Address
	r.expect(r.plan("nc "+address+" 7000", "gpu2"), "open")
	stranger := r.plan("nc -w 1 "+address+" 7000 2>/dev/null || echo closed", "gpu2")
	stranger.Job.WorkspaceID = 2
	r.expect(stranger, "closed")

	bed.CLI(t, "gpu2", "rm", "--force", containerOf(t, bed, "rig", "gpu2", listening.ID, "worker-0"))
	r.await(listening, "the removal to be noticed", func(held engine.Held) bool { return held.Ended["worker-0"] != "" })
}

func hostIsAway(t *testing.T, bed *testbed.Docker) {
	listener := listen(t, "127.0.0.1:0")
	way := startRelay(listener, "tcp", testbed.DockerHosts["gpu2"]+":2376", unfiltered)
	r := newRig(t, bed, func(s *Settings) { withoutOutputs(s); s.Hosts[1] = "gpu2=tcp://" + listener.Addr().String() })
	far := r.plan("echo up; sleep 600", "gpu2")
	check(t, r.Start(t.Context(), far.Attempt))
	far.runners[0].AwaitLine(t, "up")

	way.setDown(true)
	wiretest.Eventually(t, "gpu2 to be away", func() bool { return slices.Equal(r.Away(t.Context()), []string{"gpu2"}) })
	if held := r.await(far, "the job", func(engine.Held) bool { return true }); len(held.Ended) > 0 || held.Fault != nil {
		t.Errorf("a job on a host that is away has ended: %+v", held)
	}
	if nodes, err := r.Nodes(t.Context()); err != nil || !strings.Contains(nodes[1].Unavailable, "cannot reach Docker on gpu2") || nodes[1].CPUs == 0 {
		t.Errorf("nodes %+v, %v", nodes, err)
	}

	// A server that starts now has never seen the host.
	r.abandon()
	r.Engine, r.abandon = open(t, r.site, r.settings)
	near := r.plan("echo near", "gpu1")
	r.expect(near, "near")
	check(t, r.Stop(t.Context(), near.ID))
	check(t, r.StopOn(t.Context(), near.ID, []string{"gpu1"}))
	if r.Stop(t.Context(), far.ID) == nil || r.StopOn(t.Context(), far.ID, []string{"gpu2"}) == nil {
		t.Error("Stop confirmed what it cannot know")
	}
	waiting := r.plan("echo back", "gpu2")
	check(t, r.Start(t.Context(), waiting.Attempt))
	r.await(waiting, "the reason", func(held engine.Held) bool {
		return held.Pending != nil && !held.Pending.Busy && strings.HasPrefix(held.Pending.Message, "Waiting for Docker on gpu2")
	})

	way.setDown(false)
	r.expect(waiting, "back")
	if held := r.await(far, "the job again", func(engine.Held) bool { return true }); len(held.Ended) > 0 {
		t.Errorf("it has ended: %+v", held)
	}
	for _, j := range []*job{far, waiting} {
		check(t, r.Stop(t.Context(), j.ID))
	}
}

func leftovers(t *testing.T, bed *testbed.Docker) {
	r := newRig(t, bed, func(s *Settings) { s.Hosts = s.Hosts[1:] })
	r.abandon()
	r.site.Mark = "leftovers"
	r.Engine, r.abandon = open(t, r.site, r.settings)
	j := r.plan("echo up", "gpu2")
	r.expect(j, "up")
	mine := labelPool + "=leftovers"
	bed.CLI(t, "gpu2", "create", "--label", mine, testbed.DockerImage)
	bed.CLI(t, "gpu2", "volume", "create", "--label", mine)
	bed.Build(t, "gpu2", "localhost/former", t.TempDir(), "FROM scratch\nLABEL "+mine+" "+labelRunner+"=0")
	others := bed.CLI(t, "gpu2", "create", testbed.DockerImage)
	count := func() (counts [4]int) {
		for i, list := range [][]string{{"ps", "-a"}, {"network", "ls"}, {"volume", "ls"}, {"images"}} {
			counts[i] = len(strings.Fields(bed.CLI(t, "gpu2", append(list, "-q", "-f", "label="+mine)...)))
		}
		return counts
	}
	h := r.hosts[0]
	check(t, h.sweep(t.Context(), 0))
	if got := count(); got != [4]int{1, 1, 2, 1} {
		t.Errorf("beside a job there are %v containers, networks, volumes and images", got)
	}
	check(t, r.Stop(t.Context(), j.ID))
	check(t, h.sweep(t.Context(), 0))
	if got := count(); got != [4]int{0, 0, 1, 1} {
		t.Errorf("only the runner's volume and image should be left, of %v", got)
	}
	bed.CLI(t, "gpu2", "rm", others)

	_, runner, err := h.build()
	check(t, err)
	bed.CLI(t, "gpu2", "volume", "rm", runner.volume())
	r.expect(r.plan("echo pruned", "gpu2"), "pruned")
}

func connectionTest(t *testing.T, bed *testbed.Docker) {
	ssh := sshtest.Start(t, sshtest.Options{})
	overSSH := func(key, hostKeys string) func(*Settings) {
		return func(s *Settings) {
			s.Hosts, s.SSHKey, s.SSHHostKeys = []string{"ssh://" + ssh.Target() + bed.Socket("gpu1")}, key, hostKeys
		}
	}
	private := "/run/only-here"
	bed.Run(t, "on", "gpu1", "mkdir", "-p", private)
	bed.Run(t, "on", "gpu2", "mkdir", "-p", private)
	for _, c := range []struct {
		change       func(*Settings)
		check, words string
	}{
		{func(s *Settings) { s.Interface = "10.77.0.0/24" }, "", ""},
		{func(s *Settings) { s.Hosts = []string{"unix://" + filepath.Join(bed.Dir, "none")} }, "connection", "no such file"},
		{func(s *Settings) { s.Hosts, s.TLSCA = s.Hosts[1:], "" }, "connection", "tls_ca"},
		{overSSH(ssh.Key, "SHA256:"+strings.Repeat("A", 43)), "connection", "ssh_host_keys"},
		{overSSH(sshtest.NewKey(t, "ed25519").Private, ssh.HostKeys), "connection", "authorized_keys"},
		{func(s *Settings) { s.OutputPath, s.ServerOutputPath, s.HostNetwork = private, "", true }, "outputs", "that gpu1 made"},
	} {
		var failures []engine.Finding
		passed := map[string]bool{}
		for _, finding := range newRig(t, bed, c.change).Test(t.Context()) {
			if passed[finding.Check] = finding.Result == engine.Pass; finding.Result == engine.Fail {
				failures = append(failures, finding)
			}
		}
		if c.check == "" {
			if len(failures) > 0 || !passed["network"] || !passed["interface"] || !passed["outputs on the server"] {
				t.Errorf("a good pool: %+v, %v", failures, passed)
			}
		} else if len(failures) != 1 || failures[0].Check != c.check || !strings.Contains(failures[0].Detail+failures[0].Remedy, c.words) {
			t.Errorf("want %s to fail with %q, got %+v", c.check, c.words, failures)
		}
	}
}
