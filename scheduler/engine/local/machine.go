package local

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/runner/sandbox"
	"github.com/trainyard/trainyard/scheduler/engine"
)

// What a simulated node declares.
const (
	simulatedCPUs      = 128
	simulatedMemory    = jobspec.TiB
	simulatedGPUType   = "simulated"
	simulatedGPUMemory = 80 * jobspec.GiB
	// maxSimulatedNodes bounds a slip of the finger, above the largest real clusters.
	maxSimulatedNodes = 10000
)

// machine knows the pool's nodes: this one, or simulated ones.
type machine struct {
	declared []engine.Node
	host     engine.Node
	// smi is the path of nvidia-smi, and empty without one.
	smi string
	// querying is set while an nvidia-smi runs, which may be for ever.
	querying atomic.Bool

	mu sync.Mutex
	// gpus is found once, so that device indexes keep their meaning.
	gpus    []gpu
	failing bool
}

func newMachine(simulate string) (*machine, error) {
	if simulate != "" {
		declared, err := simulatedNodes(simulate)
		return &machine{declared: declared}, err
	}
	memory, err := totalMemory()
	if err != nil {
		return nil, fmt.Errorf("find the machine's memory: %w", err)
	}
	name, _ := os.Hostname() // it is only a label
	m := &machine{host: engine.Node{Name: cmp.Or(name, "localhost"), CPUs: jobspec.Decimal(runtime.NumCPU()) * jobspec.One, Memory: jobspec.Size(memory)}}
	if path, err := exec.LookPath("nvidia-smi"); err == nil {
		m.smi = path
	}
	return m, nil
}

func simulatedNodes(shape string) ([]engine.Node, error) {
	left, right, _ := strings.Cut(strings.ToLower(shape), "x")
	count, countErr := strconv.Atoi(left)
	gpus, gpusErr := strconv.Atoi(right)
	if countErr != nil || gpusErr != nil || count < 1 || count > maxSimulatedNodes || gpus < 0 || gpus > engine.MaxGPUsPerNode {
		return nil, fmt.Errorf("--simulate %q: write NODESxGPUS, such as 4x8, with 1 to %d nodes of 0 to %d GPUs", shape, maxSimulatedNodes, engine.MaxGPUsPerNode)
	}
	nodes := make([]engine.Node, count)
	for i := range nodes {
		nodes[i] = engine.Node{
			Name: "n" + strconv.Itoa(i+1), CPUs: simulatedCPUs * jobspec.One, Memory: simulatedMemory,
			GPUs: slices.Repeat([]engine.GPU{{Type: simulatedGPUType, Memory: simulatedGPUMemory}}, gpus),
		}
	}
	return nodes, nil
}

func (m *machine) simulated() bool { return m.declared != nil }

func (m *machine) nodes() []engine.Node {
	if m.simulated() {
		return slices.Clone(m.declared)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	node := m.host
	for _, g := range m.gpus {
		node.GPUs = append(node.GPUs, g.GPU)
	}
	return []engine.Node{node}
}

// grant is an instance's share of the devices.
type grant struct {
	// visible is the value of CUDA_VISIBLE_DEVICES.
	visible string
	uuids   []string
	files   []string
}

// Device files that go with any GPU, and those of the network cards.
var (
	driverFiles  = []string{"/dev/nvidiactl", "/dev/nvidia-uvm", "/dev/nvidia-uvm-tools", "/dev/gdrdrv", "/dev/dxg"}
	networkFiles = []string{"/dev/infiniband"}
)

func (m *machine) grant(devices []int, isolation sandbox.Kind) (grant, error) {
	var indexes []string
	if m.simulated() || len(devices) == 0 {
		for _, device := range devices {
			indexes = append(indexes, strconv.Itoa(device))
		}
		return grant{visible: strings.Join(indexes, ","), files: networkFiles}, nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	g := grant{files: slices.Concat(driverFiles, networkFiles)}
	var own []string
	for _, device := range devices {
		if device < 0 || device >= len(m.gpus) {
			return grant{}, fmt.Errorf("this machine has no GPU %d", device)
		}
		found := m.gpus[device]
		indexes, g.uuids = append(indexes, found.index), append(g.uuids, found.uuid)
		if found.file != "" {
			own = append(own, found.file)
		}
	}
	if isolation != sandbox.None && len(own) == len(devices) {
		// CUDA numbers only the devices that it can open, so the machine's indexes would miss.
		g.visible, g.files = strings.Join(g.uuids, ","), append(g.files, own...)
		return g, nil
	}
	all, _ := filepath.Glob("/dev/nvidia[0-9]*") // the pattern is valid
	g.visible, g.files = strings.Join(indexes, ","), append(g.files, all...)
	return g, nil
}
