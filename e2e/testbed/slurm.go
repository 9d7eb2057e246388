package testbed

import (
	"bytes"
	_ "embed"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/internal/testenv"
)

//go:embed slurm.sh
var slurmScript string

// The ports of Slurm beds lie below those that runners reserve and the ephemeral ones.
const (
	slurmPorts      = 8
	firstSlurmPort  = 12000
	slurmPortBlocks = 900
)

// Slurm is a real cluster on loopback: the nodes n1 to n4, each with 16 CPUs,
// 64000 MiB and 8 declared GPUs, in the partition gpu.
type Slurm struct {
	// Dir holds its configuration and logs, and every user may enter it.
	Dir string
	// Env has the NAME=value that points Slurm's commands at this cluster.
	Env      []string
	settings []string
}

// StartSlurm starts a cluster that ends with the test. Several can run at once.
// Each of conf is a further line of slurm.conf.
func StartSlurm(t testing.TB, conf ...string) *Slurm {
	t.Helper()
	testenv.Need(t, os.Getenv("TRAINYARD_TEST_ENGINES") == "1", "set TRAINYARD_TEST_ENGINES=1 to test against real Slurm")
	testenv.Need(t, os.Geteuid() == 0, "the Slurm test bed needs root")
	testenv.Program(t, "sbatch")
	// Not t.TempDir: munge wants a short path that every user can reach.
	dir, err := os.MkdirTemp("/tmp", "slurm")
	if err == nil {
		err = os.Chmod(dir, 0o755)
	}
	if err != nil {
		t.Fatal(err)
	}
	s := &Slurm{Dir: dir, Env: []string{"SLURM_CONF=" + filepath.Join(dir, "slurm.conf")}, settings: []string{
		"CLUSTER_PROFILE=fast", fmt.Sprint("CLUSTER_PORT=", claimSlurmPorts(t)), "CLUSTER_CONF=" + strings.Join(conf, "\n"),
	}}
	t.Cleanup(func() {
		s.script(t, "down")
		_ = os.RemoveAll(dir)
	})
	s.script(t, "up")
	return s
}

// claimSlurmPorts returns the first of a block of free ports. A UDP socket on
// it keeps other beds off the block until the test ends.
func claimSlurmPorts(t testing.TB) int {
	free := func(first int) bool {
		for port := first; port < first+slurmPorts; port++ {
			listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
			if err != nil {
				return false
			}
			_ = listener.Close()
		}
		return true
	}
	for range slurmPortBlocks {
		first := firstSlurmPort + slurmPorts*rand.N(slurmPortBlocks)
		if claim, err := net.ListenPacket("udp", fmt.Sprint("127.0.0.1:", first)); err == nil {
			t.Cleanup(func() { _ = claim.Close() })
			if free(first) {
				return first
			}
		}
	}
	t.Fatal("no ports are free for Slurm")
	return 0
}

func (s *Slurm) script(t testing.TB, verb string) {
	t.Helper()
	cmd := exec.Command("bash", "-c", slurmScript, "slurm.sh", verb, s.Dir)
	cmd.Env = append(os.Environ(), s.settings...)
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("slurm.sh %s: %v\n%s", verb, err, output)
	}
}

// StopController stops slurmctld. Running jobs go on.
func (s *Slurm) StopController(t testing.TB) { t.Helper(); s.script(t, "stop_controller") }

// StartController starts slurmctld again, from the state that it saved.
func (s *Slurm) StartController(t testing.TB) { t.Helper(); s.script(t, "up") }

// Command returns one of Slurm's commands, aimed at this cluster.
func (s *Slurm) Command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Env, cmd.Dir = append(os.Environ(), s.Env...), s.Dir
	return cmd
}

// Run runs a command that must succeed, and returns its trimmed standard output.
func (s *Slurm) Run(t testing.TB, name string, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := s.Command(name, args...)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s", name, args, err, &stderr)
	}
	return strings.TrimSpace(string(output))
}
