package docker

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/moby/moby/api/types/container"

	"github.com/trainyard/trainyard/scheduler/engine"
	shared "github.com/trainyard/trainyard/scheduler/engine/container"
)

func TestHostsAreRead(t *testing.T) {
	got, err := parseHosts([]string{"ssh://me@gpu1", " b=ssh://me@gpu1:2222/run/d.sock ", "tcp://[fd00::1]", "unix:///run/a=b.sock"})
	want := []address{
		{name: "gpu1", scheme: "ssh", host: "gpu1:22", user: "me", socket: defaultSocket},
		{name: "b", scheme: "ssh", host: "gpu1:2222", user: "me", socket: "/run/d.sock"},
		{name: "fd00::1", scheme: "tcp", host: "[fd00::1]:2376"},
		{name: "docker", scheme: "unix", socket: "/run/a=b.sock"},
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	if own, err := ownDocker("unix:///run/user/1/docker.sock"); err != nil || own[0].socket != "/run/user/1/docker.sock" {
		t.Errorf("got %+v, %v", own, err)
	}
	if _, err := ownDocker("tcp://gpu1:2375"); err == nil {
		t.Error("a DOCKER_HOST on another machine was taken without settings")
	}
}

func TestWrongSettingsAreNamed(t *testing.T) {
	hosts := func(hosts ...string) Settings { return Settings{Hosts: hosts} }
	for _, c := range []struct {
		settings     Settings
		field, words string
	}{
		{hosts("gpu1"), "hosts", "write ssh://"},
		{hosts("unix://run/docker.sock"), "hosts", "unix:///PATH"},
		{hosts("unix:///a", "ssh://gpu1"), "hosts", "number 2"},
		{hosts("ssh://me:hunter2@gpu1"), "hosts", "passwords are not used"},
		{hosts("a=unix:///a", "b=unix:///a"), "hosts", "twice"},
		{hosts("unix:///a", "unix:///b"), "hosts", "NAME="},
		{hosts("tcp://gpu1:2375"), "tls_cert", "only with TLS"},
		{hosts("ssh://me@gpu1"), "ssh_key", ""},
		{Settings{Hosts: []string{"tcp://gpu1"}, TLSCA: "/etc/ca.pem"}, "tls_ca", "not its file's name"},
		{Settings{RegistryLogins: "alice:hunter2"}, "registry_logins", "HOST USER PASSWORD"},
		{Settings{GangNetwork: "container:other"}, "gang_network", "joins the servers"},
		{Settings{User: "alice"}, "user", "1000:1000"},
		{Settings{SimulateGPUs: -1}, "simulate_gpus", "from 0"},
		{Settings{Settings: shared.Settings{RDMADevices: []string{"/dev/../etc"}}}, "rdma_devices", "/dev/infiniband"},
	} {
		wrong := c.settings.Check()
		if message := wrong[c.field]; message == "" || !strings.Contains(message, c.words) || strings.Contains(message, "hunter2") {
			t.Errorf("%s: got %q", c.field, wrong)
		}
	}
	if wrong := Kind.NewSettings().Check(); len(wrong) > 0 {
		t.Errorf("the defaults: %q", wrong)
	}
}

func TestALoginGoesToItsOwnRegistry(t *testing.T) {
	logins, err := (&Settings{RegistryLogins: "\ufeffhttps://index.docker.io/v1/ a b\r\n\nGHCR.io _json_key {\"a\": 1}"}).logins()
	if err != nil || len(logins) != 2 || logins["docker.io"].Password != "b" || logins["ghcr.io"].Password != `{"a": 1}` {
		t.Errorf("got %+v, %v", logins, err)
	}
}

func TestALoopbackServerNeedsTheHostsNetwork(t *testing.T) {
	p := &pool{site: engine.Site{RunnerURL: "http://127.0.0.1:8080"}}
	if err := p.checkRunnerURL(""); err == nil || !strings.Contains(err.Error(), "--runner-url") {
		t.Errorf("got %v", err)
	}
	check(t, p.checkRunnerURL(hostNetwork))
}

func TestRDMAComesWithLockedMemory(t *testing.T) {
	host := confined(hostNetwork)
	allowRDMA(host, shared.Settings{RDMADevices: []string{"/dev/infiniband"}})
	if len(host.Devices) != 1 || *host.Ulimits[0] != (container.Ulimit{Name: "memlock", Soft: -1, Hard: -1}) || host.Privileged {
		t.Errorf("got %+v", host)
	}
}

func TestGPUsKeepTheirPlaces(t *testing.T) {
	const a, b = "GPU-a, NVIDIA GB10, [N/A], [N/A]\n", "GPU-b, Tesla T4, 15360, 9000\r\n"
	picture := firstGPUPicture(0)
	if picture.update(nil, errors.New("no driver")); !strings.Contains(picture.trouble, "no driver") {
		t.Errorf("got %+v", picture)
	}
	picture.update(parseGPUs("WARNING: infoROM is corrupted\n"+a+b, nil), nil)
	if picture.update(nil, errors.New("busy")); picture.trouble != "" || len(picture.devices) != 2 || !picture.devices[1].Foreign {
		t.Fatalf("got %+v", picture)
	}
	picture.update(parseGPUs(b, []held{{gpus: []string{"GPU-b"}}}), nil)
	if !strings.Contains(picture.trouble, "GPU 0") || picture.devices[1].uuid != "GPU-b" || picture.devices[1].Foreign {
		t.Errorf("got %+v", picture)
	}
}
