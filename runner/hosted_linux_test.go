package runner

import (
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/trainyard/trainyard/runner/wire"
	"github.com/trainyard/trainyard/runner/wire/wiretest"
)

// overTLS returns the settings of a hosted runner that reaches the bed by HTTPS.
func (b *bed) overTLS() Boot {
	server := httptest.NewUnstartedServer(&b.server)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	b.t.Cleanup(server.Close)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return Boot{URL: server.URL, CA: string(authority), Folders: Folders{Dir: b.t.TempDir(), Output: filepath.Join(b.output, "made")}}
}

func (b *bed) runHosted(boot Boot, job wire.Assignment, env ...string) wiretest.State {
	b.t.Helper()
	r := b.expect(1, job)[0]
	boot.Token = r.Token
	if p := b.launchWith(b.t.TempDir(), boot, env...); p.wait(b.t) != 0 {
		b.t.Fatalf("the runner failed: %s", &p.complaint)
	}
	return r.AwaitEnd(b.t)
}

func TestAHostedRunnerFollowsItsImageAndItsCluster(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	boot := b.overTLS()
	boot.Entrypoint, boot.Cmd, boot.WorkingDir = []string{"echo", "entry"}, []string{"cmd"}, "/usr"
	boot.ClusterGPUs, boot.Env, boot.Folders.Remove = true, map[string]string{"BOTH": "pool"}, true
	for want, job := range map[string]wire.Assignment{
		"entry cmd": {},
		"entry a b": {ImageArgs: []string{"a", "b"}},
		"own":       {Args: []string{"echo", "own"}},
		"/usr image pool 2,3 127.0.0.1 made": {
			Command: `echo $(pwd) $IMAGE $BOTH $CUDA_VISIBLE_DEVICES $MASTER_ADDR $(cd $TRAINYARD_OUTPUT_DIR && basename $PWD)`,
			Env:     map[string]string{"CUDA_VISIBLE_DEVICES": "0"},
		},
		"refused": {Command: `(exec 3</proc/$PPID/mem) 2>/dev/null || echo refused`},
	} {
		if got := b.runHosted(boot, job, "IMAGE=image", "BOTH=image", "CUDA_VISIBLE_DEVICES=2,3").Text(); !slices.Equal(got, []string{want}) {
			t.Errorf("got %q, want %q", got, want)
		}
		if _, err := os.Stat(boot.Folders.Dir); err == nil {
			t.Error("the runner left its folder behind")
		}
	}
}

func TestAHostedRunnerSaysWherePeersReachIt(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	base := b.overTLS()
	for _, c := range []struct{ address, device, host, want string }{
		{device: "lo", want: "127.0.0.1 127.0.0.1"},
		{device: "127.0.0.0/8", host: "n1", want: "n1 127.0.0.1"},
		{address: "127.0.0.9", want: "127.0.0.9 127.0.0.9"},
	} {
		boot := base
		boot.Address, boot.Interface, boot.Host = c.address, c.device, c.host
		if ready := b.runHosted(boot, wire.Assignment{Command: "true"}).Ready; ready.Host+" "+ready.Address != c.want {
			t.Errorf("%+v: got %+v", c, ready)
		}
	}
	base.Interface = "ib9"
	if exit := b.runHosted(base, wire.Assignment{Command: "true"}).Exit; exit.Error != "this node has no address on ib9" {
		t.Errorf("got %+v", exit)
	}
}

func TestTheGangIsNamedInTheHostsFileOrElseByAddress(t *testing.T) {
	gang := []wire.Peer{{Endpoint: wire.Endpoint{Host: "worker-0", Address: "10.0.0.5"}}}
	file := filepath.Join(t.TempDir(), "hosts")
	if host := nameGang(file, gang)[0].Host; host != "10.0.0.5" {
		t.Errorf("without a file, got %s", host)
	}
	check(t, os.WriteFile(file, []byte("127.0.0.1 localhost"), 0o600))
	host := nameGang(file, gang)[0].Host
	if text, _ := os.ReadFile(file); host != "worker-0" || string(text) != "127.0.0.1 localhost\n10.0.0.5 worker-0\n" {
		t.Errorf("got %s and %q", host, text)
	}
}

func TestARunnerThatNeverReachesItsServerSaysWhy(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	good := b.overTLS()
	other := httptest.NewServer(http.NotFoundHandler())
	defer other.Close()
	for want, change := range map[string]func(*Boot){
		"":                       func(boot *Boot) { boot.Probe = true },
		"is no Trainyard server": func(boot *Boot) { boot.Probe, boot.URL = true, other.URL },
		"unknown authority":      func(boot *Boot) { boot.CA = "" },
		"answered 404":           func(boot *Boot) { boot.URL, boot.FirstContact = other.URL, time.Millisecond },
	} {
		boot := good
		change(&boot)
		p := b.launchWith(t.TempDir(), boot)
		if code := p.wait(t); (code == 0) != (want == "") || !strings.Contains(p.complaint.String(), want) {
			t.Errorf("got %d and %q, want %q", code, &p.complaint, want)
		}
	}
}

func TestClusterGPUsAreSampledAsTheVariableNamesThem(t *testing.T) {
	for listed, want := range map[string]bool{"0,1": true, "": false, "NoDevFiles": false} {
		folder := t.TempDir()
		check(t, os.WriteFile(filepath.Join(folder, "nvidia-smi"), nil, 0o700))
		boot := Boot{ClusterGPUs: true, Env: map[string]string{"PATH": folder, visibleDevices: listed}}
		if boot.findClusterGPUs(); boot.samplesGPUs() != want || want && strings.Join(boot.GPUs, ",") != listed {
			t.Errorf("%q: got %+v", listed, boot)
		}
	}
}

func TestTheFirstInstanceReportsTheOutputFoldersSize(t *testing.T) {
	t.Parallel()
	b := newBed(t)
	job := wire.Assignment{Command: `cd $TRAINYARD_OUTPUT_DIR; mkdir d; printf abc >a; printf de >d/b; ln -s /usr link`}
	if got := b.runHosted(b.overTLS(), job).Output; got == nil || *got != (wire.OutputSize{Bytes: 5, Files: 2}) {
		t.Errorf("got %+v", got)
	}
}
