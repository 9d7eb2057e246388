package reading

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/trainyard/trainyard/jobspec"
)

// What LSF's and Slurm's scripts have in common.

// maxCount is beyond any cluster's tasks, and keeps products of counts from overflowing.
const maxCount = 1 << 24

// Setting is one option of a script or of a command line.
type Setting struct {
	// Name is the option's long name, with its dashes.
	Name  string
	Value string
	// Line is 0 on the command line.
	Line int
}

// Given reports whether the setting was written anywhere.
func (s Setting) Given() bool { return s.Name != "" }

// Settings holds the last of each option, until a reader takes it.
type Settings map[string]Setting

// Put keeps a setting, and warns of a different one in the file that it replaces.
func (r *Reader) Put(settings Settings, s Setting) {
	if r.Claim != nil && r.Claim(s) {
		return
	}
	if old := settings[s.Name]; old.Line > 0 && s.Line > 0 && old.Value != s.Value {
		r.Warn(old.Line, "%s %s is replaced by the one on line %d", s.Name, jobspec.Excerpt(old.Value), s.Line)
	}
	settings[s.Name] = s
}

// Take returns a setting, which is zero if it was not given. What is never taken is not honoured.
func (s Settings) Take(name string) Setting {
	setting := s[name]
	delete(s, name)
	return setting
}

// Later returns the one that counts of two options that contradict each other.
func (r *Reader) Later(a, b Setting) Setting {
	if !b.Given() || a.Given() && b.Line > 0 && (a.Line == 0 || a.Line > b.Line) {
		a, b = b, a
	}
	if a.Line > 0 && b.Line > 0 {
		r.Warn(a.Line, "%s is replaced by %s on line %d", a.Name, b.Name, b.Line)
	}
	return b
}

// WarnOfRest names each setting that was not taken, with what advice has for it.
func (r *Reader) WarnOfRest(settings Settings, advice func(name string) string) {
	rest := make([]Setting, 0, len(settings))
	for _, s := range settings {
		rest = append(rest, s)
	}
	slices.SortFunc(rest, func(a, b Setting) int { return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Name, b.Name)) })
	for _, s := range rest {
		r.Warn(s.Line, "%s is ignored: %s", jobspec.Excerpt(s.Name), cmp.Or(advice(s.Name), "it has no meaning here"))
	}
}

// Advice for the options that both dialects have.
const (
	AdviceMail        = "`trainyard notify` sends mail and webhooks about jobs"
	AdviceHold        = "the job is queued at once, and starts when there is room"
	AdviceInteractive = "`--follow` shows a job's output, and `trainyard job exec` opens a shell in it"
	AdvicePriority    = "`--priority` orders jobs, from 1 to 9"
)

// Count reads a whole number of at least least. It is 0 for a setting that is absent or refused.
func (r *Reader) Count(s Setting, least int) int {
	if !s.Given() {
		return 0
	}
	count, err := strconv.Atoi(strings.TrimSuffix(strings.TrimSpace(s.Value), ".0"))
	if err != nil || count < least || count > maxCount {
		r.RefuseValue(s, fmt.Sprintf("a whole number from %d to %d", least, maxCount))
		return 0
	}
	return count
}

// RefuseValue says what a setting's value must be.
func (r *Reader) RefuseValue(s Setting, form string) {
	hint := ""
	if strings.ContainsAny(s.Value, "${") {
		hint = "; variables are not expanded here, so fill them in first, as with envsubst"
	}
	r.Refuse(s.Line, s.Name, "is %s, and must be %s%s", jobspec.Excerpt(s.Value), form, hint)
}

// NewScript returns a reader whose job runs the text as a batch script.
func NewScript(dialect jobspec.Dialect, text string, options Options) *Reader {
	r := New(Format(dialect), options)
	r.Spec = jobspec.Spec{Command: text, Framework: jobspec.MPI, Success: jobspec.SuccessPrimary, Batch: &jobspec.Batch{Dialect: dialect}}
	curly := false
	for i, line := range strings.Split(text, "\n") {
		switch code := strings.TrimSpace(line); {
		case strings.HasPrefix(code, "#/") && i == 0, strings.HasPrefix(code, "!#") && i == 0:
			r.Warn(1, "the first line does not start with #!, so bash runs the script")
		case strings.HasPrefix(line, "#PBS "), strings.HasPrefix(line, "#SBATCH") && dialect != jobspec.Slurm, strings.HasPrefix(line, "#BSUB") && dialect != jobspec.LSF:
			r.Warn(i+1, "%s is ignored, since the file is read as %s", jobspec.Excerpt(strings.Fields(line)[0]), r.Format.Title())
		case !curly && !strings.HasPrefix(code, "#") && strings.ContainsAny(code, "“”‘"):
			r.Warn(i+1, "the shell takes curly quotes for plain text, and not for quotes")
			curly = true
		}
	}
	return r
}

// SetPath keeps a file or folder that a directive names.
func (r *Reader) SetPath(field string, into *string, s Setting) {
	if !s.Given() {
		return
	}
	*into = s.Value
	if r.At("batch."+field, s.Line); s.Line > 0 && (strings.Contains(s.Value, "$") || strings.HasPrefix(s.Value, "~")) {
		r.Warn(s.Line, "%s is taken as written: a directive expands neither variables nor ~", s.Name)
	}
}

// ForSite keeps an option that only a real cluster of the script's kind can honour.
func (r *Reader) ForSite(key string, s Setting) {
	if !s.Given() {
		return
	}
	batch := r.Spec.Batch
	if batch.Site == nil {
		batch.Site = map[string]string{}
	}
	batch.Site[key] = s.Value
	if r.At("batch.site."+key, s.Line); r.Target().Engine != string(batch.Dialect) {
		r.Warn(s.Line, "%s %s has an effect only on a pool that %s runs", s.Name, jobspec.Excerpt(s.Value), map[Format]string{LSF: "LSF", Slurm: "Slurm"}[r.Format])
	}
}

// Export sets the variables of a list such as "all,A,B=1".
func (r *Reader) Export(s Setting, items []string) {
	r.At("env", s.Line)
	r.exported = true
	all, except := false, []string{}
	for _, item := range items {
		name, value, set := strings.Cut(strings.TrimSpace(item), "=")
		if !set && r.LookupEnv != nil {
			value, set = r.LookupEnv(name)
		}
		switch word := strings.ToLower(name); {
		case word == "all" && r.Inherit != nil:
			all = true
		case word == "all":
			r.Warn(s.Line, "%s %s passes on none of your shell's variables, since others may read the job: list those that it needs, or give them with -e NAME", s.Name, name)
		case word == "none" || word == "nil" || word == "":
		case word[0] == '~':
			except = append(except, name[1:])
		case !set:
			r.Warn(s.Line, "%s names %s, which is not set where the job is submitted", s.Name, jobspec.Excerpt(name))
		default:
			if r.Spec.Env == nil {
				r.Spec.Env = map[string]string{}
			}
			r.Spec.Env[name] = value
			except = append(except, name)
		}
	}
	if all {
		r.inherit(except)
	}
}

func (r *Reader) inherit(except []string) {
	if r.Inherit != nil {
		variables := map[string]string{}
		maps.Copy(variables, r.Inherit(except))
		maps.Copy(variables, r.Spec.Env)
		r.Spec.Env = variables
	}
}

// Signal returns the name of a signal that is given by name or number.
func (r *Reader) Signal(s Setting, text string) string {
	name := strings.TrimPrefix(strings.ToUpper(text), "SIG")
	if number, err := strconv.Atoi(name); err == nil && number > 0 && number < len(jobspec.Signals) {
		name = jobspec.Signals[number]
	}
	if name == "" || !slices.Contains(jobspec.Signals, name) {
		r.RefuseValue(s, "a signal such as USR1, TERM or 10")
	}
	return name
}

// Requeues is how often a script that may be run again is, after a failure that a retry can mend.
const Requeues = 3

// Host is what a script gets on one node.
type Host struct {
	Tasks, CPUs, GPUs int
	Memory            jobspec.Size
}

// AddHosts adds a role for each run of equal hosts, and returns the roles' indexes.
func (r *Reader) AddHosts(name string, hosts []Host) (roles []int) {
	for i, host := range hosts {
		if i > 0 && host == hosts[i-1] {
			r.Spec.Roles[len(r.Spec.Roles)-1].Replicas++
			continue
		}
		role := jobspec.Role{
			Name: name, Replicas: 1, Tasks: host.Tasks, Memory: host.Memory,
			CPUs: jobspec.Decimal(host.CPUs) * jobspec.One, GPUs: jobspec.Decimal(host.GPUs) * jobspec.One,
		}
		if len(roles) > 0 {
			role.Name += "-" + string(rune('a'+len(roles)))
		}
		roles, r.Spec.Roles = append(roles, len(r.Spec.Roles)), append(r.Spec.Roles, role)
	}
	return roles
}

// HostsFor returns how many of the pool's nodes some tasks need, where a script leaves that open.
func (r *Reader) HostsFor(tasks, cpusEach, gpusEach int) int {
	pool, perHost := r.Target(), tasks
	if pool.NodeCPUs > 0 {
		perHost = min(perHost, pool.NodeCPUs/max(1, cpusEach))
	}
	if pool.NodeGPUs > 0 && gpusEach > 0 {
		perHost = min(perHost, pool.NodeGPUs/gpusEach)
	}
	return Ceil(tasks, max(1, perHost))
}

// CheckHosts refuses more hosts than a job may have.
func (r *Reader) CheckHosts(s Setting, hosts int) bool {
	if hosts > jobspec.MaxInstances {
		r.Refuse(s.Line, s.Name, "comes to %d hosts, and the limit is %d", hosts, jobspec.MaxInstances)
	}
	return hosts <= jobspec.MaxInstances
}

// Ceil divides, and rounds up.
func Ceil(a, b int) int { return (a + b - 1) / b }

// Share returns host i's part of a total that is spread evenly, the first hosts taking what is over.
func Share(total, hosts, i int) int { return (total + hosts - 1 - i) / hosts }

// Times multiplies a size, up to one that no spec admits.
func Times(size jobspec.Size, count int) jobspec.Size {
	const tooMuch = 1 << 60
	if count > 0 && size > tooMuch/jobspec.Size(count) {
		return tooMuch
	}
	return size * jobspec.Size(count)
}
