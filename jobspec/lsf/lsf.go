// Package lsf reads scripts with #BSUB directives.
package lsf

import (
	"strconv"
	"strings"
	"time"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/jobspec/reading"
)

// Read turns a script into a spec. Options.Args beat its directives.
func Read(data []byte, options reading.Options) (reading.Result, error) {
	text, err := reading.Text(data)
	if err != nil {
		return reading.Result{}, err
	}
	r := reading.NewScript(jobspec.LSF, text, options)
	given := optionLine.CommandLine(r)
	job := reading.Settings{}
	var requirements []reading.Setting
	for _, s := range append(directives(r, text), given...) {
		if s.Name == "-R" {
			requirements = append(requirements, s)
		} else {
			r.Put(job, s)
		}
	}
	queue := job.Take("-q")
	r.SetQueues(queue.Line, strings.Fields(queue.Value))
	readRequest(r, job, requirements).addRoles(r)
	readJob(r, job)
	r.WarnOfRest(job, advice)
	return r.Finish()
}

func readJob(r *reading.Reader, job reading.Settings) {
	spec, batch := &r.Spec, r.Spec.Batch
	readName(r, job.Take("-J"))
	limit := job.Take("-W")
	spec.MaxDuration = readMinutes(r, limit)
	r.At("max_duration", limit.Line)

	output, errors := r.Later(job.Take("-o"), job.Take("-oo")), r.Later(job.Take("-e"), job.Take("-eo"))
	batch.AppendOutput, batch.AppendError = output.Name == "-o", errors.Name == "-e"
	r.SetPath("output", &batch.Output, output)
	r.SetPath("error", &batch.Error, errors)
	r.SetPath("input", &batch.Input, r.Later(job.Take("-i"), job.Take("-is")))
	folder := job.Take("-cwd")
	if r.SetPath("work_dir", &batch.WorkDir, folder); strings.Contains(folder.Value, "%") {
		r.Warn(folder.Line, "-cwd is taken as written, and %%J and its like are not filled in: make the folder in the script, with $LSB_JOBID")
	}
	r.SetPath("login_shell", &batch.LoginShell, job.Take("-L"))
	if env := job.Take("-env"); env.Given() {
		r.Export(env, splitVariables(env.Value))
	}
	if r.Later(job.Take("-r"), job.Take("-rn")).Name == "-r" {
		spec.Restarts = reading.Requeues
	}
	readHooks(r, job.Take("-a"))
	readWarning(r, job.Take("-wa"), job.Take("-wt"))
	readDependencies(r, job.Take("-w"))
	job.Take("-ti") // a job whose dependency cannot be met ends at once anyway
	for _, name := range jobspec.LSF.SiteOptions() {
		if name != "select" {
			r.ForSite(name, job.Take("-"+name))
		}
	}
}

// readName reads NAME, or NAME[INDEXES]%CAP for an array.
func readName(r *reading.Reader, s reading.Setting) {
	r.At("name", s.Line)
	r.At("array", s.Line)
	name, array, isArray := strings.Cut(s.Value, "[")
	if r.Spec.Name = name; !isArray {
		return
	}
	indexes, limit, closed := strings.Cut(array, "]")
	if !closed || indexes == "" || limit != "" && limit[0] != '%' {
		r.RefuseValue(s, "a name, or an array such as sweep[1-10,15]%4")
	}
	r.Spec.Array = indexes + limit
}

// readMinutes reads [HOURS:]MINUTES.
func readMinutes(r *reading.Reader, s reading.Setting) jobspec.Duration {
	if !s.Given() {
		return 0
	}
	text, model, scaled := strings.Cut(s.Value, "/")
	if scaled {
		r.Warn(s.Line, "%s is not scaled to the speed of %s", s.Name, jobspec.Excerpt(model))
	}
	hours, minutes, found := strings.Cut(text, ":")
	if !found {
		hours, minutes = "0", text
	}
	h, badHours := strconv.ParseUint(hours, 10, 20)
	m, badMinutes := strconv.ParseUint(minutes, 10, 24)
	if badHours != nil || badMinutes != nil {
		r.RefuseValue(s, "MINUTES or HOURS:MINUTES, without seconds")
		return 0
	}
	return jobspec.Duration(h*60+m) * jobspec.Duration(time.Minute)
}

func readWarning(r *reading.Reader, action, before reading.Setting) {
	if action.Given() != before.Given() {
		r.Warn(max(action.Line, before.Line), "%s is ignored: a warning needs both -wa and -wt", action.Name+before.Name)
	} else if action.Given() {
		r.Spec.Batch.Warning = &jobspec.Warning{Signal: r.Signal(action, action.Value), Before: readMinutes(r, before), To: jobspec.ToAll}
		if r.Spec.MaxDuration == 0 {
			r.Warn(action.Line, "-wa is sent only if the job has a time limit, and the script sets none")
		}
	}
}

// readHooks takes the image from a site's submission hooks.
func readHooks(r *reading.Reader, s reading.Setting) {
	for hook := range strings.FieldsSeq(s.Value) {
		name, image, _ := strings.Cut(strings.TrimSuffix(hook, ")"), "(")
		if strings.HasPrefix(name, "docker") && image != "" {
			r.Spec.Image = image
			r.At("image", s.Line)
		} else {
			r.Warn(s.Line, "-a %s is ignored: it is a hook of your site's", jobspec.Excerpt(hook))
		}
	}
}

// splitVariables splits at commas outside quotes, and takes the quotes off.
func splitVariables(text string) (items []string) {
	var item strings.Builder
	var quote rune
	for _, c := range text {
		switch {
		case c == quote:
			quote = 0
		case quote == 0 && (c == '\'' || c == '"'):
			quote = c
		case quote == 0 && c == ',':
			items = append(items, item.String())
			item.Reset()
		default:
			item.WriteRune(c)
		}
	}
	return append(items, item.String())
}
