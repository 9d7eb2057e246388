package e2e

import (
	"encoding/json"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/e2e/testbed"
	"github.com/trainyard/trainyard/runner/probe"
	"github.com/trainyard/trainyard/scheduler/engine/sshlogin/sshtest"
)

// dockerPoolIsChecked breaks the bed's hosts for real, on addresses and folders that no other case uses.
func dockerPoolIsChecked(t *testing.T, bed *testbed.Docker) {
	on := func(host, script string) string {
		return bed.Run(t, "on", host, "sh", "-c", "PATH=$PATH:/usr/sbin; set -e; "+script)
	}
	folder := func() string {
		dir := bed.SharedFolder(t)
		check(t, os.Chmod(dir, 0o777))
		return dir
	}
	on("gpu1", "ip address add 10.78.0.11/24 dev eth0")
	on("gpu2", "ip address add 10.78.0.12/24 dev eth0")
	server, outputs, apart, frozen := startServerForDocker(t), folder(), folder(), folder()
	admin := server.admin
	server.addDockerPool(bed, "lab", map[string]any{"interface": "10.78.0.0/24", "user": "4242:4242", "output_path": outputs, "server_output_path": outputs})
	for name, path := range map[string]string{"apart": apart, "frozen": frozen} {
		_, err := admin.CreateStorage(t.Context(), client.NewStorage{Name: name, Kind: client.HostPath, MountPath: path})
		check(t, err)
	}
	const cut = " INPUT -d 10.78.0.12 -p tcp --syn -j REJECT"
	block := binary(t) + " pool block-metadata --uid 4242"
	on("gpu2", "iptables -w -I"+cut+"; mount -t tmpfs tmpfs "+apart)
	on("gpu1", "mount --bind -o ro "+frozen+" "+frozen+"; "+block+"; "+block)

	c := admin.checkPool("fail", "lab", "--cordon")
	c.expectFailures("metadata on gpu2", "peers on gpu2", "storage apart: shared on gpu2", "storage frozen on gpu1")
	c.expect("metadata", "gpu1", "pass", "read back")
	c.expect("metadata", "gpu2", "fail", "trainyard pool block-metadata --uid 4242")
	c.expect("peers", "gpu2", "fail", "From gpu1 to gpu2")
	c.expect("storage frozen", "gpu1", "fail", "read-only file system")
	c.expect("storage frozen: reboot", "gpu1", "warn", "/etc/fstab")
	c.expect("cordon", "", "warn", "none was cordoned")
	if rows := c.Matrix().Rows; len(rows) != 2 || rows[0][1].Error == "" || rows[1][0].Bandwidth == 0 {
		t.Errorf("the links are %+v", c.Links)
	}

	standInIsBlocked(t, bed, on)
	on("gpu1", "mount -o remount,bind,rw "+frozen+"; echo '"+frozen+" "+frozen+" none bind' >>/etc/fstab")
	on("gpu2", "iptables -w -D"+cut+"; umount "+apart)
	c = admin.checkPool("fail", "lab", "--cordon")
	c.expectFailures("metadata on gpu2")
	c.expect("metadata", "gpu2", "fail", "not as Trainyard writes it")
	c.expect("storage frozen: reboot", "gpu1", "pass", "at boot")
	if !slices.Equal(c.Cordoned, []string{"gpu2"}) {
		t.Errorf("it has cordoned %q", c.Cordoned)
	}
	if resume := startProgram(t, admin.command("pool", "resume", "lab")); resume.wait() != 1 || !strings.Contains(resume.output(), "metadata on gpu2") {
		t.Errorf("resuming said:\n%s", resume.output())
	}
	on("gpu2", block)
	admin.cli("pool", "resume", "lab", "--skip-check")

	// The quick check finds a full disk on the node that jobs go to first.
	spec := onDocker("lab", shell("echo ran", 1))
	full := admin.submit(spec).awaitState(client.Succeeded).Instances[0].Node
	on(full, "mount -t tmpfs -o size=1m tmpfs "+outputs)
	spec.CheckNodes = true
	if end := admin.submit(spec).awaitState(client.Succeeded); end.Attempt != 2 || end.Instances[0].Node == full {
		t.Errorf("attempt %d ran on %+v", end.Attempt, end.Instances)
	}
}

// standInIsBlocked tries the rules on an address of the bed's own, in place of a metadata address.
func standInIsBlocked(t *testing.T, bed *testbed.Docker, on func(host, script string) string) {
	const standIn = "10.77.0.99"
	bed.Run(t, "exec", "ip", "address", "add", standIn+"/32", "dev", "lo")
	listener, err := net.Listen("tcp", standIn+":8169")
	check(t, err)
	defer func() { _ = listener.Close() }()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = io.WriteString(conn, "credentials")
			_ = conn.Close()
		}
	}()
	ask := func(options, seconds string) string {
		return on("gpu2", "docker run --rm "+options+" "+testbed.DockerImage+" nc -w "+seconds+" "+standIn+" 8169 2>&1 || true")
	}
	if got := ask("", "60"); got != "credentials" {
		t.Fatalf("without the rules, a container got %q", got)
	}
	script := filepath.Join(bed.SharedFolder(t), "block.sh")
	check(t, os.WriteFile(script, []byte(probe.BlockScript([]string{standIn + "/32"}, "4242")), 0o644))
	on("gpu2", "sh "+script)
	for _, options := range []string{"", "--network host --user 4242"} {
		if got := ask(options, "1"); !strings.Contains(got, "timed out") {
			t.Errorf("with %q, a container got %q", options, got)
		}
	}
	if got := ask("--network host", "60"); got != "credentials" {
		t.Errorf("the host's own root got %q", got)
	}
}

func wrongKeyFailsOnlyItsNode(t *testing.T, bed *testbed.Docker) {
	ssh, server := sshtest.Start(t, sshtest.Options{}), startServerForDocker(t)
	settings := bed.Settings(t)
	settings["hosts"] = []string{"gpu1=ssh://" + ssh.Target() + bed.Socket("gpu1"), "gpu2=tcp://" + testbed.DockerHosts["gpu2"]}
	settings["ssh_key"], settings["ssh_host_keys"] = sshtest.NewKey(t, "ed25519").Private, ssh.HostKeys
	body, err := json.Marshal(map[string]any{"name": "lab", "engine": "docker", "settings": settings})
	check(t, err)
	server.admin.call("POST", "/api/v1/pools", string(body)).expect(201)
	eventually(t, "gpu2", func() bool {
		return slices.ContainsFunc(server.nodesOf("lab"), func(node client.Node) bool { return node.Unavailable == "" })
	})
	c := server.admin.checkPool("fail", "lab", "--skip", "metadata") // and with no quota on it
	c.expectFailures("connection on gpu1", "node on gpu1")
	c.expect("connection", "gpu1", "fail", "authorized_keys")
	c.expect("job", "gpu2", "pass", "")
}
