// Package vertex reads Vertex AI's custom jobs, in YAML or JSON.
package vertex

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/jobspec/reading"
)

// retries is how often Vertex AI runs a job again after a failure that is not its code's.
const retries = 3

// wrappers hold a CustomJobSpec, or another wrapper.
var wrappers = []string{"customJob", "jobSpec", "trainingTaskInputs", "trialJobSpec"}

// Recognizes reports whether a document is one of Vertex AI's.
func Recognizes(root *jobspec.Node) bool {
	for key := range root.Entries() {
		name := fold(key.Name)
		if name == poolsKey || name == poolKey || name == "studyspec" || slices.ContainsFunc(wrappers, func(wrapper string) bool { return fold(wrapper) == name }) {
			return true
		}
	}
	return false
}

// Read turns a CustomJobSpec, or what wraps one, into a spec.
func Read(data []byte, options reading.Options) (reading.Result, error) {
	root, err := jobspec.ReadTree(data)
	if err != nil {
		return reading.Result{}, err
	}
	if err := checkPoolList(data, root); err != nil {
		return reading.Result{}, err
	}
	r := reading.New(reading.Vertex, options)
	r.Spec = jobspec.Spec{Success: jobspec.SuccessPrimary, Restarts: retries, Vertex: &jobspec.Vertex{}}
	readWrapper(r, field{jobspec.Key{Name: "the file", Line: root.Line()}, root})
	return r.Finish()
}

func readWrapper(r *reading.Reader, f field) {
	o := open(r, f)
	defer o.close()
	if name := o.setting("displayName"); name.Given() {
		r.Spec.Name = name.Value
		r.At("name", name.Line)
	}
	if labels := o.take("labels"); labels.given() {
		r.At("tags", labels.Line)
		open(r, labels) // for its checks
		for key, value := range labels.value.Entries() {
			r.Spec.Tags = append(r.Spec.Tags, strings.TrimSuffix(key.Name+"="+o.scalar(field{key, value}).Value, "="))
		}
	}
	if study := o.take("studySpec"); study.given() {
		r.Warn(study.Line, "%s is not run: the job is one trial, without the study's parameters; an array runs a sweep", study.Name)
	}
	for _, name := range wrappers {
		if inner := o.take(name); inner.given() {
			readWrapper(r, inner)
			return
		}
	}
	readJob(r, o, f)
}

func readJob(r *reading.Reader, o *object, f field) {
	pools := o.list("workerPoolSpecs")
	if len(pools) == 0 {
		r.Refuse(f.Line, "workerPoolSpecs", "is required, with at least one pool")
	}
	for position, pool := range pools {
		readPool(r, position, pool)
	}
	r.ShareProgram()
	readScheduling(r, o.child("scheduling"))
	output := o.child("baseOutputDirectory")
	if base := output.setting("outputUriPrefix"); base.Given() {
		r.Spec.Vertex.OutputBase = strings.TrimRight(onStorage(r, base), "/")
		r.At("vertex.output_base", base.Line)
	}
	output.close()
	if text := asJSON(plain("", f.value), ""); len(text) <= jobspec.MaxVertexJobBytes {
		r.Spec.Vertex.Job = text
	} else {
		r.Warn(f.Line, "the job is too long to be repeated in CLUSTER_SPEC and TF_CONFIG, whose \"job\" stays empty")
	}
}

func readScheduling(r *reading.Reader, o *object) {
	defer o.close()
	r.Spec.MaxDuration = readTimeout(r, o)
	if off, _ := o.on("disableRetries"); off {
		r.Spec.Restarts = 0
	}
	if whole, s := o.on("restartJobOnWorkerRestart"); s.Given() && !whole && r.Spec.Restarts > 0 {
		r.Warn(s.Line, "%s is off, but a retry here always starts all replicas again", s.Name)
	}
	switch s := o.setting("strategy"); s.Value {
	case "SPOT", "LOW_COST":
		r.Spec.Preemptible = true
	case "", "STANDARD", "ON_DEMAND", "FLEX_START", "STRATEGY_UNSPECIFIED":
	default:
		r.RefuseValue(s, "STANDARD, SPOT or FLEX_START")
	}
}

// readTimeout reads 86400s, or {seconds: 86400} as the Python client has it.
func readTimeout(r *reading.Reader, o *object) jobspec.Duration {
	f := o.take("timeout")
	if r.At("max_duration", f.Line); f.given() && f.value.IsMapping() {
		parts := open(r, f)
		defer parts.close()
		return jobspec.Duration(r.Count(parts.setting("seconds"), 0)) * jobspec.Duration(time.Second)
	}
	s := o.scalar(f)
	limit, err := jobspec.ParseDuration(cmp.Or(s.Value, "0s"))
	if err != nil {
		r.RefuseValue(s, "seconds with an s after them, such as 86400s")
	}
	return limit
}
