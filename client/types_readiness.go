package client

import (
	"fmt"
	"slices"
	"time"

	"github.com/trainyard/trainyard/jobspec"
)

// The results of a finding, and of a whole check.
const (
	ResultPass       = "pass"
	ResultWarn       = "warn"
	ResultFail       = "fail"
	ResultNotChecked = "not_checked"
)

// CheckSettings say how a pool's readiness is checked.
type CheckSettings struct {
	// Workspace holds the check's jobs; by default, the first that may use the pool.
	Workspace string `json:"workspace,omitempty"`
	// Image and PythonEnv are those of the jobs, and where PyTorch and Git are looked for.
	Image     string `json:"image,omitempty"`
	PythonEnv string `json:"python_env,omitempty"`
	// GitURL is a repository that jobs must reach.
	GitURL string `json:"git_url,omitempty"`
	// GPUsPerNode is how many each node must have; by default, nodes are compared.
	GPUsPerNode int `json:"gpus_per_node,omitempty"`
	// Accelerator declares devices other than NVIDIA's. They are not checked, unless by
	// AcceleratorCommand: shell text that exits with 0 if they are well.
	Accelerator        string `json:"accelerator,omitempty" example:"Ascend"`
	AcceleratorCommand string `json:"accelerator_command,omitempty"`
	// Skip has metadata, all-reduce, or the names of storage that the pool does not have.
	Skip []string `json:"skip,omitempty"`
	// Cordon closes a node that fails.
	Cordon bool `json:"cordon,omitempty"`
	// Wait is how long a node's job may take to start; 3m by default.
	Wait jobspec.Duration `json:"wait,omitempty" swaggertype:"string" example:"3m"`
}

// NewCheck asks for a readiness check.
type NewCheck struct {
	// Nodes is empty for the whole pool.
	Nodes []string `json:"nodes,omitempty"`
	// Settings take the place of the pool's, for this check.
	Settings *CheckSettings `json:"settings,omitempty"`
}

// Check is one readiness check of a pool.
type Check struct {
	ID     int64    `json:"id"`
	Pool   string   `json:"pool"`
	Nodes  []string `json:"nodes,omitempty"`
	Author string   `json:"author"`
	// Progress says what it does, until it has ended.
	Progress string `json:"progress,omitempty"`
	// Result is set at the end: fail if anything failed, else not_checked if a node's job never ran,
	// else warn if anything warned, or was neither checked nor skipped, else pass.
	Result    string     `json:"result,omitempty"`
	CreatedAt time.Time  `json:"created_at"`
	EndedAt   *time.Time `json:"ended_at" extensions:"x-nullable"`
	CheckReport
}

// CheckReport is what a check has found. A list of checks leaves it out.
type CheckReport struct {
	Findings []Finding  `json:"findings,omitempty"`
	Links    []NodeLink `json:"links,omitempty"`
	// Sampled says that each node has tried only some of the others.
	Sampled  bool     `json:"sampled,omitempty"`
	Cordoned []string `json:"cordoned,omitempty"`
}

// NodeLink is the way from one node to another.
type NodeLink struct {
	From string `json:"from_node"`
	To   string `json:"to_node"`
	// Latency is a round trip in milliseconds, and Bandwidth that of one TCP stream in MB/s.
	Latency   float64 `json:"latency_ms,omitempty"`
	Bandwidth int64   `json:"bandwidth_mb_s,omitempty"`
	Error     string  `json:"error,omitempty"`
}

// Figures is the link in a cell of the matrix.
func (l NodeLink) Figures() string {
	switch {
	case l.From == "":
		return "-"
	case l.Error != "":
		return "cut"
	}
	return fmt.Sprintf("%.2f ms, %d MB/s", l.Latency, l.Bandwidth)
}

// MaxMatrixNodes is the most that a matrix has room for.
const MaxMatrixNodes = 16

// LinkMatrix has a row for each node that sends. A link that was not tried is zero.
type LinkMatrix struct {
	Nodes []string
	Rows  [][]NodeLink
	// Omitted counts the nodes that found no room.
	Omitted int
}

// Matrix arranges the links. If there are too many nodes, those of cut links go first.
func (r CheckReport) Matrix() (m LinkMatrix) {
	known := map[string]bool{}
	for _, cut := range []bool{true, false} {
		for _, link := range r.Links {
			for _, node := range []string{link.From, link.To} {
				if !known[node] && (link.Error != "") == cut {
					known[node], m.Nodes = true, append(m.Nodes, node)
				}
			}
		}
	}
	m.Omitted = max(0, len(m.Nodes)-MaxMatrixNodes)
	m.Nodes = slices.Sorted(slices.Values(m.Nodes[:len(m.Nodes)-m.Omitted]))
	for range m.Nodes {
		m.Rows = append(m.Rows, make([]NodeLink, len(m.Nodes)))
	}
	for _, link := range r.Links {
		if from, to := slices.Index(m.Nodes, link.From), slices.Index(m.Nodes, link.To); from >= 0 && to >= 0 {
			m.Rows[from][to] = link
		}
	}
	return m
}

// With returns the findings that have one of the results.
func (r CheckReport) With(results ...string) []Finding {
	return slices.DeleteFunc(slices.Clone(r.Findings), func(f Finding) bool { return !slices.Contains(results, f.Result) })
}

// Tally counts the findings in words.
func (r CheckReport) Tally() string {
	return fmt.Sprintf("%d failed, %d warned, %d not checked, %d passed",
		len(r.With(ResultFail)), len(r.With(ResultWarn)), len(r.With(ResultNotChecked)), len(r.With(ResultPass)))
}

// Readiness is a pool's settings for checks, and its latest checks, newest first.
type Readiness struct {
	Settings CheckSettings `json:"settings"`
	Checks   []Check       `json:"checks"`
}
