package compat

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/cmd/trainyard/cli"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/jobspec/reading"
	"github.com/trainyard/trainyard/runner/launch"
)

// What squeue prints for a value that a job lacks.
const notAvailable, null = "N/A", "(null)"

// row is a job, or the waiting jobs of an array.
type row struct {
	client.Job
	call    *call
	indexes []int
}

func (c *call) rows(jobs []client.Job, apart bool) (rows []row) {
	waiting := map[int64]int{}
	for _, job := range jobs {
		r := row{Job: job, call: c}
		if job.Array != nil {
			r.indexes = []int{job.Array.Index}
		}
		if job.Array != nil && job.State == client.Queued && !apart {
			if at, seen := waiting[job.Array.ID]; seen {
				rows[at].indexes = append(rows[at].indexes, job.Array.Index)
				continue
			}
			waiting[job.Array.ID] = len(rows)
		}
		rows = append(rows, r)
	}
	return rows
}

// tasks writes the row's indexes, such as 2,4-5%1.
func (r row) tasks() string {
	var items []string
	for i := 0; i < len(r.indexes); i++ {
		first := i
		for i+1 < len(r.indexes) && r.indexes[i+1] == r.indexes[i]+1 {
			i++
		}
		if items = append(items, strconv.Itoa(r.indexes[first])); i > first {
			items[len(items)-1] += "-" + strconv.Itoa(r.indexes[i])
		}
	}
	if _, limit, capped := strings.Cut(r.Spec.Array, "%"); capped && len(r.indexes) > 1 {
		return strings.Join(items, ",") + "%" + limit
	}
	return cmp.Or(strings.Join(items, ","), notAvailable)
}

func (r row) id() string {
	switch len(r.indexes) {
	case 0:
		return fmt.Sprint(r.ID)
	case 1:
		return fmt.Sprintf("%d_%s", r.Array.ID, r.tasks())
	}
	return fmt.Sprintf("%d_[%s]", r.Array.ID, r.tasks())
}

func (r row) reason() string {
	if r.Waiting != nil {
		return cmp.Or(map[string]string{
			"dependency": "Dependency", "priority": "Priority", "array": "JobArrayTaskLimit", "quota": "AssocGrpGRES",
			"maintenance": "ReqNodeNotAvail", "impossible": "BadConstraints",
		}[r.Waiting.Reason], "Resources")
	}
	return cmp.Or(map[string]string{
		"FAILED": "NonZeroExitCode", "TIMEOUT": "TimeLimit", "NODE_FAIL": "NodeDown", "OUT_OF_MEMORY": "OutOfMemory",
	}[slurmState(r.Job)], "None")
}

func (r row) nodes() string {
	return launch.Hostlist(slices.Compact(slices.Sorted(slices.Values(nodesOf(r.Job)))))
}

func (r row) nodesOrReason() string {
	if r.State == client.Queued || r.State == client.Failed {
		return "(" + r.reason() + ")"
	}
	return r.nodes()
}

// limit writes what is left of the run limit after a time.
func (r row) limit(used time.Duration) string {
	if r.Spec.MaxDuration == 0 {
		return "UNLIMITED"
	}
	return slurmDuration(max(0, time.Duration(r.Spec.MaxDuration)-used.Truncate(time.Second)))
}

func (r row) start() *time.Time {
	if r.Waiting != nil {
		return r.Waiting.EstimatedStart
	}
	return r.StartedAt
}

func (r row) end() *time.Time {
	if start := r.start(); r.FinishedAt == nil && start != nil && r.Spec.MaxDuration > 0 {
		return new(start.Add(time.Duration(r.Spec.MaxDuration)))
	}
	return r.FinishedAt
}

func (r row) firstRole() jobspec.Role { return r.Spec.WithDefaults().Roles[0] }

func (r row) gpus() string {
	if gpus := r.firstRole().GPUs; gpus > 0 {
		return "gres:gpu:" + gpus.String()
	}
	return notAvailable
}

func (r row) cpus() string {
	if cpus := reading.TotalsOf(r.Spec).CPUs; cpus != nil {
		return cpus.String()
	}
	return notAvailable
}

func (r row) memory() string {
	const mebibyte = 1 << 20
	size, unit := int64(r.firstRole().Memory)/mebibyte, "M"
	if size == 0 {
		return "0"
	} else if size%1024 == 0 {
		size, unit = size/1024, "G"
	}
	return fmt.Sprint(size, unit)
}

func slurmDuration(d time.Duration) string {
	seconds := int64(d.Seconds())
	switch days, hours, minutes := seconds/86400, seconds/3600%24, seconds/60%60; {
	case days > 0:
		return fmt.Sprintf("%d-%02d:%02d:%02d", days, hours, minutes, seconds%60)
	case hours > 0:
		return fmt.Sprintf("%d:%02d:%02d", hours, minutes, seconds%60)
	default:
		return fmt.Sprintf("%d:%02d", minutes, seconds%60)
	}
}

func slurmTime(t *time.Time) string {
	if t == nil {
		return notAvailable
	}
	return t.Local().Format("2006-01-02T15:04:05")
}

// field has a letter for -o and a name for -O.
type field struct {
	letter, name, title string
	value               func(row) string
}

func squeueFields() []field {
	site := func(name string) func(row) string {
		return func(r row) string { return cmp.Or(batchOf(r.Job).Site[name], null) }
	}
	return []field{
		{"i", "jobarrayid", "JOBID", row.id},
		{"A", "jobid", "JOBID", func(r row) string { return fmt.Sprint(r.ID) }},
		{"F", "arrayjobid", "ARRAY_JOB_ID", func(r row) string { return fmt.Sprint(sharedID(r.Job)) }},
		{"K", "arraytaskid", "ARRAY_TASK_ID", row.tasks},
		{"j", "name", "NAME", func(r row) string { return r.Name }},
		{"u", "username", "USER", func(r row) string { return r.call.userOf(r.Job) }},
		{"P", "partition", "PARTITION", func(r row) string { return queueOf(r.Job) }},
		{"t", "statecompact", "ST", func(r row) string { return slurmStates[slurmState(r.Job)] }},
		{"T", "state", "STATE", func(r row) string { return slurmState(r.Job) }},
		{"r", "reason", "REASON", row.reason},
		{"R", "reasonlist", "NODELIST(REASON)", row.nodesOrReason},
		{"N", "nodelist", "NODELIST", row.nodes},
		{"Y", "schednodes", "SCHEDNODES", func(row) string { return null }}, // nodes are chosen at the start
		{"B", "batchhost", "EXEC_HOST", func(r row) string { return append(nodesOf(r.Job), "n/a")[0] }},
		{"D", "numnodes", "NODES", func(r row) string { return strconv.Itoa(reading.TotalsOf(r.Spec).Instances) }},
		{"C", "numcpus", "CPUS", row.cpus},
		{"b", "tres-per-node", "TRES_PER_NODE", row.gpus},
		{"m", "minmemory", "MIN_MEMORY", row.memory},
		{"M", "timeused", "TIME", func(r row) string { return slurmDuration(r.call.runTime(r.Job)) }},
		{"l", "timelimit", "TIME_LIMIT", func(r row) string { return r.limit(0) }},
		{"L", "timeleft", "TIME_LEFT", func(r row) string { return r.limit(r.call.runTime(r.Job)) }},
		{"V", "submittime", "SUBMIT_TIME", func(r row) string { return slurmTime(&r.CreatedAt) }},
		{"S", "starttime", "START_TIME", func(r row) string { return slurmTime(r.start()) }},
		{"e", "endtime", "END_TIME", func(r row) string { return slurmTime(r.end()) }},
		{"Q", "prioritylong", "PRIORITY", func(r row) string { return strconv.Itoa(r.Spec.Priority) }},
		{"Z", "workdir", "WORK_DIR", func(r row) string { return cmp.Or(batchOf(r.Job).SubmitDir, null) }},
		{"a", "account", "ACCOUNT", site("account")},
		{"q", "qos", "QOS", site("qos")},
		{"k", "comment", "COMMENT", site("comment")},
	}
}

func fieldLetters() (letters string) {
	for _, f := range squeueFields() {
		letters += "%" + f.letter + " "
	}
	return strings.TrimSpace(letters)
}

// column is a field, if any, and the text after it.
type column struct {
	field  *field
	width  int
	right  bool
	suffix string
}

// parseFormat reads -O's names if there are any, and else -o's layout.
func parseFormat(layout, fieldNames string) (columns []column, err error) {
	const namedWidth = 20
	fields := squeueFields()
	add := func(text, key, dot, width, suffix string) error {
		at := slices.IndexFunc(fields, func(f field) bool { return f.letter == key && fieldNames == "" || f.name == strings.ToLower(key) })
		if at < 0 {
			return fmt.Errorf("the field %s is not supported; these are, by -o: %s", text, fieldLetters())
		}
		size, _ := strconv.Atoi(width) // none is 0
		columns = append(columns, column{&fields[at], size, dot != "", suffix})
		return nil
	}
	if fieldNames != "" {
		named := regexp.MustCompile(`(?s)^([^:]*)(:?)(\.?)(\d{0,4})(.*)$`)
		for item := range strings.SplitSeq(fieldNames, ",") {
			parts := named.FindStringSubmatch(item)
			if parts[2] == "" {
				parts[4] = strconv.Itoa(namedWidth)
			}
			if err := add(parts[1], parts[1], parts[3], parts[4], parts[5]); err != nil {
				return nil, err
			}
		}
		return columns, nil
	}
	prefix, _, _ := strings.Cut(layout, "%")
	columns = []column{{suffix: prefix}}
	if strings.EqualFold(layout, "%all") {
		return nil, add(layout, "", "", "", "")
	}
	for _, parts := range regexp.MustCompile(`%(\.?)(\d{0,4})([^%]?)([^%]*)`).FindAllStringSubmatch(layout, -1) {
		if err := add("%"+parts[3], parts[3], parts[1], parts[2], parts[4]); err != nil {
			return nil, err
		}
	}
	return columns, nil
}

func render(columns []column, value func(*field) string) string {
	var line strings.Builder
	for _, c := range columns {
		if c.field != nil {
			line.WriteString(fit(cli.OneLine(value(c.field)), c.width, c.right))
		}
		line.WriteString(c.suffix)
	}
	return line.String()
}
