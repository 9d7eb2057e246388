// Package launch lets a script that runs once reach its job's other instances.
//
// It holds the stand-ins for srun, blaunch, ssh and their like, which are this
// binary under other names, and what they share with the runners. A stand-in
// connects straight to the runner of each instance, so a step outlives the server.
package launch

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/runner/invoke"
)

const (
	// DirVariable names the folder with an instance's stand-ins, host files and Gang.
	DirVariable = "TRAINYARD_LAUNCH"
	// LogVariable names the pipes that lead into the job's log: standard output's, a comma, and standard error's.
	LogVariable = "TRAINYARD_LOG_PIPES"

	gangFile = "gang.json"
	// activateScript is for "source activate NAME".
	activateScript = "conda activate \"$@\"\n"
)

// Node is an instance, as launchers know it.
type Node struct {
	Instance string
	// Host is its name in host lists, and no other node's.
	Host string
	// Address is its runner's, with the port.
	Address           string
	Slots, CPUs, GPUs int
	// Component is its part of a heterogeneous job.
	Component int
}

// Gang is what an instance's stand-ins know.
type Gang struct {
	Nodes []Node
	Self  int
	// Key opens this attempt's runners, and nothing else.
	Key []byte
	// Root holds the instance's own folders, where their paths differ from its peers'.
	Root string
	// Base has a digest of each variable that the instance starts with. Only what
	// differs from it travels, so a task sees the rest as its own instance has it.
	Base map[string]string
	// Apart says that each instance has a working folder of its own.
	Apart bool
	Batch *jobspec.Batch
	Facts jobspec.FileFacts
	// TasksDir is set on real Slurm, where the only stand-in is a way into the cluster's srun. See realsrun.go.
	TasksDir string `json:",omitempty"`
	// Dir is the folder of DirVariable.
	Dir string `json:"-"`
}

// NameApart renames nodes that share a host name, as those of one machine do without namespaces.
func NameApart(nodes []Node) {
	seen := map[string]bool{}
	alias := netip.AddrFrom4([4]byte{127, 0, 1, 1})
	for i := range nodes {
		node := &nodes[i]
		if !seen[node.Host] {
			seen[node.Host] = true
			continue
		}
		node.Host = node.Instance
		if address, err := netip.ParseAddrPort(node.Address); err == nil && address.Addr().IsLoopback() {
			alias = alias.Next()
			node.Host = alias.String()
		}
	}
}

func digest(value string) string {
	sum := sha256.Sum256([]byte(value))
	return hex.EncodeToString(sum[:12])
}

func (g *Gang) file(name string) string { return filepath.Join(g.Dir, name) }

func (g *Gang) standIn(name string) string { return filepath.Join(g.Dir, "bin", name) }

func (g *Gang) dialect() jobspec.Dialect {
	if g.Batch == nil {
		return ""
	}
	return g.Batch.Dialect
}

// Install fills g.Dir for the program at a path. env is what the instance starts with.
func (g *Gang) Install(program string, env map[string]string) error {
	g.Base = make(map[string]string, len(env))
	for name, value := range env {
		g.Base[name] = digest(value)
	}
	settings, err := json.Marshal(g)
	if err = cmp.Or(err, os.MkdirAll(g.standIn(""), 0o700), os.Mkdir(g.file(stepsFolder), 0o700)); err != nil {
		return err
	}
	files := g.hostFiles()
	files[gangFile], files["bin/activate"] = string(settings), activateScript
	for name, text := range files {
		err = cmp.Or(err, os.WriteFile(g.file(name), []byte(text), 0o600))
	}
	for _, name := range invoke.StandIns {
		// Libraries take these as a sign of the workload manager.
		if only := standIns[name].dialect; only == "" || only == g.dialect() {
			err = cmp.Or(err, os.Symlink(program, g.standIn(name)))
		}
	}
	return err
}

func load() (*Gang, error) {
	g := &Gang{Dir: cmp.Or(os.Getenv(DirVariable), filepath.Dir(filepath.Dir(os.Args[0])))}
	data, err := os.ReadFile(g.file(gangFile))
	if errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("this is Trainyard's stand-in, which works only inside a batch script or an MPI job, with $%s set", DirVariable)
	}
	return g, cmp.Or(err, json.Unmarshal(data, g))
}

// find returns the node that has a name, or -1.
func (g *Gang) find(name string) int {
	if at := slices.IndexFunc(g.Nodes, func(n Node) bool { return n.Host == name }); at >= 0 {
		return at
	}
	if own, _ := os.Hostname(); name == own || name == "localhost" || name == "127.0.0.1" {
		return g.Self
	}
	return slices.IndexFunc(g.Nodes, func(n Node) bool {
		short, _, _ := strings.Cut(n.Host, ".")
		_, notAddress := netip.ParseAddr(n.Host)
		address, _ := netip.ParseAddrPort(n.Address)
		return name == n.Instance || name == short && notAddress != nil || name == address.Addr().String()
	})
}

func (g *Gang) findAll(names []string) ([]int, error) {
	nodes := make([]int, len(names))
	for i, name := range names {
		if nodes[i] = g.find(name); nodes[i] < 0 {
			return nil, fmt.Errorf("%q is not one of the job's hosts, which are %s", name, compressHosts(g.hosts(g.all())))
		}
	}
	return nodes, nil
}

func (g *Gang) all() []int { return upTo(len(g.Nodes)) }

func (g *Gang) hosts(nodes []int) []string {
	return each(nodes, func(node int) string { return g.Nodes[node].Host })
}

// spread lists each node as often as count says.
func (g *Gang) spread(nodes []int, count func(Node) int) (placed []int) {
	for _, node := range nodes {
		placed = append(placed, slices.Repeat([]int{node}, count(g.Nodes[node]))...)
	}
	return placed
}

func slots(n Node) int { return n.Slots }

// trainers is a rank for each GPU, or in a job without any for each slot.
func (g *Gang) trainers(n Node) int {
	if slices.ContainsFunc(g.Nodes, func(n Node) bool { return n.GPUs > 0 }) {
		return n.GPUs
	}
	return n.Slots
}

func each[T, U any](list []T, convert func(T) U) []U {
	converted := make([]U, len(list))
	for i, item := range list {
		converted[i] = convert(item)
	}
	return converted
}
