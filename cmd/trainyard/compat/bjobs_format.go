package compat

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/cmd/trainyard/cli"
)

// badField is bjobs's status for a field that it does not know.
const badField = 99

func lsfTime(t *time.Time) string {
	if t == nil {
		return ""
	}
	return t.Local().Format("Jan _2 15:04")
}

// lsfValues returns every field of -o. Those that the job lacks are empty.
func (c *call) lsfValues(job client.Job) map[string]string {
	batch, index, code, pending, ending := batchOf(job), 0, "", "", ""
	if job.Array != nil {
		index = job.Array.Index
	}
	switch lsfState(job) {
	case "PEND":
		pending = c.why(job)
	case "EXIT":
		if exitCode(job) != 0 {
			code = strconv.Itoa(exitCode(job))
		}
		if ending = map[string]string{"time_limit": "TERM_RUNLIMIT: ", "host_memory": "TERM_MEMLIMIT: "}[causeOf(job)] + c.why(job); job.State == client.Stopped {
			ending = "TERM_OWNER: job killed by owner"
		}
	}
	return map[string]string{
		"jobid": fmt.Sprint(sharedID(job)), "jobindex": strconv.Itoa(index), "stat": lsfState(job), "user": c.userOf(job), "queue": queueOf(job),
		"job_name": lsfName(job), "proj_name": cmp.Or(batch.Site["P"], "default"), "from_host": batch.SubmitHost, "sub_cwd": batch.SubmitDir,
		"exec_host": strings.Join(nodesOf(job), ":"), "first_host": append(nodesOf(job), "")[0], "nexec_host": strconv.Itoa(len(nodesOf(job))),
		"slots": strconv.Itoa(slotsOf(job)), "output_file": batch.Output, "error_file": batch.Error,
		"submit_time": lsfTime(&job.CreatedAt), "start_time": lsfTime(job.StartedAt), "finish_time": lsfTime(job.FinishedAt),
		"run_time": fmt.Sprintf("%d second(s)", int64(c.runTime(job).Seconds())), "exit_code": code, "exit_reason": ending, "pend_reason": pending,
	}
}

type lsfColumn struct {
	name  string
	width int
	right bool
}

type lsfLayout struct {
	columns   []lsfColumn
	delimiter string
}

// parseLSFFormat reads such as "jobid:8 stat:-5 delimiter=','".
func (c *call) parseLSFFormat(text string) (layout lsfLayout, err error) {
	layout.delimiter = " "
	if match := regexp.MustCompile(`delimiter=(?:'([^']*)'|"([^"]*)"|(\S+))`).FindStringSubmatch(text); match != nil {
		layout.delimiter, text = strings.Join(match[1:], ""), strings.Replace(text, match[0], "", 1)
	}
	known := c.lsfValues(client.Job{})
	for word := range strings.FieldsSeq(text) {
		name, size, _ := strings.Cut(strings.ToLower(word), ":")
		name = cmp.Or(map[string]string{"id": "jobid", "name": "job_name", "project": "proj_name", "proj": "proj_name"}[name], name)
		width, err := strconv.ParseUint(cmp.Or(strings.TrimPrefix(size, "-"), "0"), 10, 12)
		if _, ok := known[name]; !ok || err != nil {
			return layout, c.fail(badField, "<%s> in the format string is not a valid field name.\nTrainyard's bjobs has: %s",
				strings.ToUpper(word), strings.Join(slices.Sorted(maps.Keys(known)), " "))
		}
		layout.columns = append(layout.columns, lsfColumn{name, int(width), strings.HasPrefix(size, "-")})
	}
	return layout, nil
}

func (c *call) lsfColumns(layout lsfLayout, jobs []client.Job) []string {
	line := func(value func(name string) string) string {
		var cells []string
		for _, column := range layout.columns {
			cells = append(cells, fit(cli.OneLine(cmp.Or(value(column.name), "-")), column.width, column.right))
		}
		return strings.Join(cells, layout.delimiter)
	}
	lines := []string{line(strings.ToUpper)}
	for _, job := range jobs {
		values := c.lsfValues(job)
		lines = append(lines, line(func(name string) string { return values[name] }))
	}
	return lines
}

func (c *call) lsfJSON(layout lsfLayout, jobs []client.Job, unknown []string) string {
	records := []map[string]string{}
	for _, job := range jobs {
		record, values := map[string]string{}, c.lsfValues(job)
		for _, column := range layout.columns {
			record[strings.ToUpper(column.name)] = values[column.name]
		}
		records = append(records, record)
	}
	for _, id := range unknown {
		records = append(records, map[string]string{"JOBID": id, "ERROR": "Job <" + id + "> is not found"})
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(map[string]any{"COMMAND": "bjobs", "JOBS": len(records), "RECORDS": records}) // strings always encode
	return strings.TrimSpace(text.String())
}

func (c *call) lsfTable(jobs []client.Job, wide, reasons bool) []string {
	const layout, hostWidth, nameWidth, userWidth = "%-7s %-7s %-5s %-10s %-11s %-11s %-10s %s", 11, 10, 7
	lines := []string{"JOBID   USER    STAT  QUEUE      FROM_HOST   EXEC_HOST   JOB_NAME   SUBMIT_TIME"}
	for _, job := range jobs {
		v := c.lsfValues(job)
		for name, value := range v {
			v[name] = cli.OneLine(value)
		}
		v["from_host"] = cmp.Or(v["from_host"], "-")
		var further []string
		if wide {
			v["exec_host"] = cmp.Or(v["exec_host"], "-")
		} else {
			hosts := strings.Split(v["exec_host"], ":")
			v["exec_host"], further = fit(hosts[0], hostWidth, false), hosts[1:]
			v["user"], v["queue"], v["from_host"] = fit(v["user"], userWidth, false), fit(v["queue"], nameWidth, false), fit(v["from_host"], hostWidth, false)
			if name := []rune(v["job_name"]); len(name) > nameWidth {
				v["job_name"] = "*" + string(name[len(name)-nameWidth+1:])
			}
		}
		lines = append(lines, fmt.Sprintf(layout, v["jobid"], v["user"], v["stat"], v["queue"], v["from_host"], v["exec_host"], v["job_name"], v["submit_time"]))
		for _, host := range further {
			lines = append(lines, strings.Repeat(" ", strings.Index(lines[0], "EXEC_HOST"))+host)
		}
		if reasons && v["pend_reason"] != "" {
			lines = append(lines, " "+v["pend_reason"]+";")
		}
	}
	return lines
}

func (c *call) lsfParagraphs(jobs []client.Job) (lines []string) {
	for i, job := range jobs {
		if i > 0 {
			lines = append(lines, strings.Repeat("-", 78))
		}
		v := c.lsfValues(job)
		add := func(at *time.Time, format string, args ...any) {
			if at != nil {
				lines = append(lines, at.Local().Format("Mon Jan _2 15:04:05: ")+cli.OneLine(fmt.Sprintf(format, args...)))
			}
		}
		lines = append(lines, "", cli.OneLine(fmt.Sprintf("Job <%s>, Job Name <%s>, User <%s>, Project <%s>, Status <%s>, Queue <%s>, Command <%s>",
			lsfID(job), v["job_name"], v["user"], v["proj_name"], v["stat"], v["queue"], cmp.Or(firstCommand(job.Spec.Command), strings.Join(job.Spec.Args, " ")))))
		add(&job.CreatedAt, "Submitted from host <%s>, CWD <%s>, %s Task(s);", v["from_host"], v["sub_cwd"], v["slots"])
		if job.State != client.Queued {
			add(job.StartedAt, "Started on <%s>;", strings.Join(nodesOf(job), "> <"))
		}
		switch {
		case v["pend_reason"] != "":
			lines = append(lines, " PENDING REASONS:", " "+cli.OneLine(v["pend_reason"])+";")
		case job.State == client.Succeeded:
			add(job.FinishedAt, "Done successfully.")
		case v["exit_code"] != "":
			add(job.FinishedAt, "Exited with exit code %s.", v["exit_code"])
		default:
			add(job.FinishedAt, "Exited.")
		}
		if v["exit_reason"] != "" {
			add(job.FinishedAt, "Completed <exit>; %s.", strings.TrimSuffix(v["exit_reason"], "."))
		}
	}
	return lines
}
