package testbed

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const (
	// DockerLAN is where containers reach a test's listeners.
	DockerLAN = "10.77.0.1"
	// DockerImage has BusyBox, and is on both hosts.
	DockerImage = "localhost/busybox:dev"
)

// DockerHosts has each host's address.
var DockerHosts = map[string]string{"gpu1": "10.77.0.11", "gpu2": "10.77.0.12"}

// Docker is two servers, each with a network and a daemon of its own.
type Docker struct{ *Bed }

// EnterDocker is Enter for the Docker bed.
func EnterDocker(t *testing.T) *Docker {
	t.Helper()
	if bed := Enter(t, "docker"); bed != nil {
		return &Docker{bed}
	}
	return nil
}

// Socket returns the path of a host's socket.
func (d *Docker) Socket(host string) string { return filepath.Join(d.Dir, "state", host+".sock") }

// PEM returns ca.crt, tls.crt or tls.key, which open port 2376 of both hosts.
func (d *Docker) PEM(t testing.TB, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(d.Dir, "state", name))
	check(t, err)
	return string(text)
}

// SharedFolder returns a new folder that both hosts and the test see at the same path.
func (d *Docker) SharedFolder(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp(filepath.Join(d.Dir, "state", "shared"), "")
	check(t, err)
	check(t, os.Chmod(dir, 0o755))
	return dir
}

// Settings are those of a pool with gpu1 by socket and gpu2 by TLS, each with 8 declared GPUs.
func (d *Docker) Settings(t testing.TB) map[string]any {
	t.Helper()
	outputs := d.SharedFolder(t)
	return map[string]any{
		"hosts":  []string{"gpu1=unix://" + d.Socket("gpu1"), "gpu2=tcp://" + DockerHosts["gpu2"]},
		"tls_ca": d.PEM(t, "ca.crt"), "tls_cert": d.PEM(t, "tls.crt"), "tls_key": d.PEM(t, "tls.key"),
		"default_image": DockerImage, "simulate_gpus": 8, "output_path": outputs, "server_output_path": outputs,
	}
}

// CLI runs the docker command on a host, and returns its trimmed output.
func (d *Docker) CLI(t testing.TB, host string, args ...string) string {
	t.Helper()
	return strings.TrimSpace(d.Run(t, "on", append([]string{host, "docker"}, args...)...))
}

// Build builds an image on a host, from a Dockerfile's text and the files in dir.
func (d *Docker) Build(t testing.TB, host, name, dir, dockerfile string) {
	t.Helper()
	check(t, os.WriteFile(filepath.Join(dir, "Dockerfile"), []byte(dockerfile), 0o644))
	d.CLI(t, host, "build", "--quiet", "--tag", name, dir)
}

// CopyPrograms copies this machine's programs, and the libraries that they need, to the same paths below root.
func CopyPrograms(t testing.TB, root string, programs ...string) {
	t.Helper()
	libraries, _ := exec.Command("ldd", programs...).Output() // it fails if one of them is static
	files := programs
	for _, match := range regexp.MustCompile(`(/\S+) \(0x`).FindAllStringSubmatch(string(libraries), -1) {
		files = append(files, match[1])
	}
	for _, file := range files {
		content, err := os.ReadFile(file)
		check(t, err)
		check(t, os.MkdirAll(filepath.Join(root, filepath.Dir(file)), 0o755))
		check(t, os.WriteFile(filepath.Join(root, file), content, 0o755))
	}
}
