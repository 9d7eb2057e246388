package jobspec

import (
	"maps"
	"slices"
	"strings"
)

// Batch makes Command a batch script. It runs once, on the first instance, by
// its #! line or else by bash, and reaches the other instances itself. The job
// ends when it does.
type Batch struct {
	Dialect Dialect `json:"dialect"`
	// Args are the script's own arguments.
	Args []string `json:"args,omitempty"`
	// CPUsPerTask is 1 by default. A role's tasks say how many an instance has.
	CPUsPerTask int `json:"cpus_per_task,omitempty"`
	// Given holds the sizing options that were written, by their long names, since
	// some variables exist only then. Sizes are in MiB.
	Given map[string]string `json:"given,omitempty"`
	// Components are the parts of a heterogeneous job, in order. Others have none.
	Components []Component `json:"components,omitempty"`
	// Whole lists what each instance takes all of on its node, in place of its role's amount.
	Whole []Resource `json:"whole,omitempty"`

	// Output and Error are files, with the dialect's % patterns. Without Error,
	// both streams go to Output; without Output, to the job's log alone.
	Output       string `json:"output,omitempty" example:"slurm-%j.out"`
	Error        string `json:"error,omitempty"`
	AppendOutput bool   `json:"append_output,omitempty"`
	AppendError  bool   `json:"append_error,omitempty"`
	// Input is a file for the script's standard input.
	Input string `json:"input,omitempty"`

	// SubmitDir, SubmitHost and SubmitUser are as the client states them, and prove nothing.
	SubmitDir  string `json:"submit_dir,omitempty"`
	SubmitHost string `json:"submit_host,omitempty"`
	SubmitUser string `json:"submit_user,omitempty"`
	// InPlace runs the script in SubmitDir, which the job must be able to see, and not in a folder of its own.
	InPlace bool `json:"in_place,omitempty"`
	// WorkDir is where the script starts: absolute, or from the submitted folder.
	WorkDir string `json:"work_dir,omitempty"`
	// LoginShell asks for the environment that this shell has after a login.
	LoginShell string `json:"login_shell,omitempty"`

	// Warning is sent before max_duration is reached.
	Warning *Warning `json:"warning,omitempty"`

	// Queue is the queue or partition as the script names it; several have commas between them.
	Queue string `json:"queue,omitempty"`
	// Site holds options that only a real cluster of this dialect can honour, by their names in SiteOptions.
	Site map[string]string `json:"site,omitempty"`
} // @name BatchScript

// Dialect is the workload manager that a script was written for.
type Dialect string // @name BatchDialect

// The dialects.
const (
	LSF   Dialect = "lsf"
	Slurm Dialect = "slurm"
)

// SiteOptions returns what Batch.Site may hold. They are handed to a cluster under
// Trainyard's own account, so none names a file, a command or a user. LSF's
// "select" is the content of -R select[…].
func (d Dialect) SiteOptions() []string {
	if d == LSF {
		return []string{"P", "G", "g", "m", "app", "sla", "U", "alloc_flags", "select"}
	}
	return []string{"account", "qos", "constraint", "prefer", "reservation", "licenses", "nodelist", "wckey", "comment", "gres", "switches", "network"}
}

// Component is one part of a heterogeneous job.
type Component struct {
	Roles       []string          `json:"roles"`
	CPUsPerTask int               `json:"cpus_per_task,omitempty"`
	Given       map[string]string `json:"given,omitempty"`
	Queue       string            `json:"queue,omitempty"`
} // @name BatchComponent

// Resource is something that a node has an amount of.
type Resource string // @name NodeResource

// The resources.
const (
	ResourceCPUs   Resource = "cpus"
	ResourceMemory Resource = "memory"
	ResourceGPUs   Resource = "gpus"
)

// Warning is a signal that tells a script that its time is nearly up.
type Warning struct {
	// Signal is one of Signals.
	Signal string   `json:"signal" example:"USR1"`
	Before Duration `json:"before,omitempty" swaggertype:"string" example:"1m"`
	To     Audience `json:"to,omitempty"`
} // @name BatchWarning

// Audience says which processes get a warning.
type Audience string // @name WarningAudience

// The audiences.
const (
	ToAll    Audience = "all"    // every process; the default
	ToScript Audience = "script" // the script's own shell alone
	ToTasks  Audience = "tasks"  // what srun started, and not the script
)

// Signals are the names that a warning may have, by Linux's numbers.
var Signals = []string{
	1: "HUP", 2: "INT", 3: "QUIT", 6: "ABRT", 9: "KILL", 10: "USR1", 12: "USR2", 14: "ALRM", 15: "TERM",
	18: "CONT", 19: "STOP", 20: "TSTP", 23: "URG", 24: "XCPU", 28: "WINCH",
}

// Slots returns how many tasks each of the role's instances has room for.
func (r Role) Slots() int {
	if r.Tasks > 0 {
		return r.Tasks
	}
	return max(1, r.GPUs.Ceil())
}

// Takes reports whether a job's instances take all that their nodes have of something.
func (s Spec) Takes(resource Resource) bool {
	return s.Batch != nil && slices.Contains(s.Batch.Whole, resource)
}

func (p *Problems) checkBatch(s Spec) {
	b := s.Batch
	if b == nil {
		return
	}
	checkChoice(p, "batch.dialect", b.Dialect, LSF, Slurm)
	if len(s.Args) > 0 || slices.ContainsFunc(s.Roles, func(r Role) bool { return r.Command != "" || len(r.Args)+len(r.ImageArgs) > 0 }) {
		p.Add("batch", "takes its script from the job's command: leave out args, and the roles' own commands")
	} else if strings.TrimSpace(s.Command) == "" && s.Image != "" {
		p.Add("command", "is required, since it is the batch script")
	}
	if s.Vertex != nil {
		p.Add("vertex", "cannot be given with batch")
	}
	if p.checkCount("batch.args", len(b.Args), MaxArgs) {
		for i, arg := range b.Args {
			p.checkArgument(indexPath("batch.args", i), arg, MaxArgBytes)
		}
	}
	checkRange(p, "batch.cpus_per_task", b.CPUsPerTask, 0, MaxTasks)
	p.checkOptions("batch.given", b.Given)
	p.checkOptions("batch.site", b.Site)
	for _, name := range slices.Sorted(maps.Keys(b.Site)) {
		checkChoice(p, keyPath("batch.site", name), name, b.Dialect.SiteOptions()...)
	}
	p.checkComponents(s)
	for i, resource := range b.Whole {
		checkChoice(p, indexPath("batch.whole", i), resource, ResourceCPUs, ResourceMemory, ResourceGPUs)
	}
	for _, text := range [][2]string{
		{"output", b.Output}, {"error", b.Error}, {"input", b.Input}, {"submit_dir", b.SubmitDir}, {"submit_host", b.SubmitHost},
		{"submit_user", b.SubmitUser}, {"work_dir", b.WorkDir}, {"login_shell", b.LoginShell}, {"queue", b.Queue},
	} {
		p.CheckLine("batch."+text[0], text[1], maxPathLength)
	}
	if b.SubmitDir != "" && !strings.HasPrefix(b.SubmitDir, "/") {
		p.Add("batch.submit_dir", "must be an absolute path")
	}
	if b.InPlace && (b.SubmitDir == "" || s.Code != "" || s.CodeSource != "") {
		p.Add("batch.in_place", "needs batch.submit_dir, and cannot be given with code or code_source")
	}
	if w := b.Warning; w != nil {
		checkChoice(p, "batch.warning.signal", w.Signal, slices.DeleteFunc(slices.Clone(Signals), func(name string) bool { return name == "" })...)
		checkRange(p, "batch.warning.before", w.Before, 0, maxDuration)
		if w.To != "" {
			checkChoice(p, "batch.warning.to", w.To, ToAll, ToScript, ToTasks)
		}
	}
}

func (p *Problems) checkComponents(s Spec) {
	if !p.checkCount("batch.components", len(s.Batch.Components), MaxRoles) {
		return
	}
	for i, component := range s.Batch.Components {
		path := indexPath("batch.components", i)
		checkRange(p, path+".cpus_per_task", component.CPUsPerTask, 0, MaxTasks)
		p.checkOptions(path+".given", component.Given)
		p.CheckLine(path+".queue", component.Queue, maxPathLength)
		unknown := func(name string) bool {
			return !slices.ContainsFunc(s.Roles, func(role Role) bool { return role.Name == name })
		}
		if len(component.Roles) == 0 || slices.ContainsFunc(component.Roles, unknown) {
			p.Add(path+".roles", "must name roles of the job")
		}
	}
}

func (p *Problems) checkOptions(field string, options map[string]string) {
	if p.checkCount(field, len(options), maxSelectors) {
		for _, name := range slices.Sorted(maps.Keys(options)) {
			p.CheckLine(keyPath(field, name), name+options[name], maxPathLength)
		}
	}
}
