package vertex

import (
	"cmp"
	"slices"
	"strings"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/jobspec/reading"
)

// readPool adds the role that a pool's position stands for, unless the pool is empty.
func readPool(r *reading.Reader, position int, f field) {
	o := open(r, f)
	count := o.setting("replicaCount")
	replicas := r.Count(count, 0)
	switch empty := len(o.fields) == 0 && !count.Given() || count.Value == "0"; {
	case empty && position == 0:
		r.Refuse(f.Line, "the first pool", "is the primary, and cannot be empty")
		return
	case empty:
		if len(o.fields) > 0 {
			r.Warn(count.Line, "%s is 0, so the pool and its settings are left out", count.Name)
		}
		return
	case position >= len(jobspec.VertexRoles):
		r.Refuse(f.Line, f.Name, "has more than four pools: the primary, workers, parameter servers and evaluators")
		return
	case !count.Given():
		r.Warn(f.Line, "the pool has no replicaCount, so it gets one replica")
	case position == 0 && replicas > 1:
		r.Refuse(count.Line, count.Name, "must be 1 in the first pool, which is the primary: put the other %d in a second pool", replicas-1)
	}
	defer o.close()
	at := len(r.Spec.Roles)
	role := jobspec.Role{Name: jobspec.VertexRoles[position], Replicas: max(1, replicas)}
	r.At(reading.RoleField(at, ""), f.Line)
	r.At(reading.RoleField(at, "replicas"), count.Line)
	readMachine(r, at, &role, o.child("machineSpec"), f.Line)
	o.child("diskSpec").close()

	container, python := o.take("containerSpec"), o.take("pythonPackageSpec")
	if container.given() == python.given() {
		r.Refuse(f.Line, "the pool", "must have either containerSpec or pythonPackageSpec")
		return
	}
	program := open(r, cmp.Or(container, python))
	defer program.close()
	var image reading.Setting
	var command []string
	if container.given() {
		image, command = program.setting("imageUri"), arguments(r, program.settings("command"))
	} else {
		image, command = program.setting("executorImageUri"), readPackages(r, program, python)
	}
	role.Image, role.Env = image.Value, readVariables(r, program.list("env"))
	if args := arguments(r, program.settings("args")); len(command) > 0 {
		role.Args = append(command, args...)
	} else {
		role.ImageArgs = args
	}
	r.At(reading.RoleField(at, "image"), image.Line)
	r.At(reading.RoleField(at, "args"), cmp.Or(container, python).Line)
	if strings.ContainsAny(image.Value, "${") && !r.IgnoreImage {
		r.Warn(image.Line, "%s has a variable, which is not expanded: fill it in first, as with envsubst", image.Name)
	}
	if strings.Contains(image.Value, "/training/reductionserver") && position > 0 {
		if r.IgnoreImage {
			r.Warn(image.Line, "the pool of Reduction Servers is left out with its image: NCCL reduces among the workers")
			return
		}
		r.Warn(image.Line, "Reduction Server works only on Google Cloud: write {} for this pool, and NCCL reduces among the workers")
	}
	r.Spec.Roles = append(r.Spec.Roles, role)
}

func arguments(r *reading.Reader, list []reading.Setting) (args []string) {
	for _, s := range list {
		args = append(args, onStorage(r, s))
	}
	return args
}

// readPackages has the job install a pool's packages, and returns the command that runs its module.
func readPackages(r *reading.Reader, o *object, f field) []string {
	earlier := len(r.Spec.Pip)
	for _, s := range o.settings("packageUris") {
		switch item := onStorage(r, s); {
		case r.Site != nil && strings.HasPrefix(item, "gs://"):
			r.Warn(s.Line, "%s is not installed, since pip cannot fetch it: bring the module with --code, or the package with --pip", jobspec.Excerpt(item))
		case len(r.Spec.Pip) > jobspec.MaxArgs: // far over the limit, which is reported
		case !slices.Contains(r.Spec.Pip, item):
			if r.Spec.Pip = append(r.Spec.Pip, item); earlier > 0 {
				r.Warn(s.Line, "%s is installed in every pool, and not in this one alone", jobspec.Excerpt(item))
			}
			r.At("pip", s.Line)
		}
	}
	module := o.setting("pythonModule")
	if module.Value == "" {
		r.Refuse(f.Line, "pythonModule", "is required in %s", f.Name)
	}
	return []string{"python3", "-m", module.Value}
}

func readVariables(r *reading.Reader, list []field) (env map[string]string) {
	for _, f := range list {
		o := open(r, f)
		name, value := o.setting("name"), o.setting("value")
		o.close()
		if _, twice := env[name.Value]; twice {
			r.Warn(name.Line, "%s is set twice, and the last counts", jobspec.Excerpt(name.Value))
		}
		if name.Value == "" {
			r.Refuse(f.Line, "env", "must be a list whose items each have a name and a value")
			continue
		}
		if env == nil {
			env = map[string]string{}
		}
		env[name.Value] = onStorage(r, value) // the runner fills in $(NAME)
	}
	return env
}

// onStorage returns a value with each URI that an admin has mapped to storage
// turned into its path. All else stays byte for byte.
func onStorage(r *reading.Reader, s reading.Setting) string {
	text := s.Value
	if r.Site == nil {
		return text
	}
	for _, prefix := range r.Site.Buckets {
		folder := reading.BucketFolder(prefix)
		changed := replacePrefix(text, prefix, folder)
		if changed != text {
			r.Warn(s.Line, "%s is mapped to storage, so the job is given %s in its place", prefix, folder)
		}
		if text = changed; replacePrefix(text, folder, "") != text && !slices.Contains(r.Spec.Vertex.Buckets, prefix) {
			r.Spec.Vertex.Buckets = append(r.Spec.Vertex.Buckets, prefix)
			r.At("vertex.buckets", s.Line)
		}
	}
	for _, start := range []string{"gs://", "/gcs/"} {
		_, after, found := strings.Cut(text, start)
		bucket, _, _ := strings.Cut(after, "/")
		if found && !slices.ContainsFunc(r.Site.Buckets, func(prefix string) bool { return strings.HasPrefix("gs://"+after, prefix) && start == "/gcs/" }) {
			r.Warn(s.Line, "%s stays as written: no storage of this workspace is mapped to it, which an admin can do", jobspec.Excerpt(start+bucket))
		}
	}
	return text
}

// replacePrefix replaces a path wherever it ends at a slash, or where a name cannot go on.
func replacePrefix(text, prefix, with string) string {
	parts := strings.Split(text, prefix)
	var out strings.Builder
	out.WriteString(parts[0])
	for _, after := range parts[1:] {
		if after == "" || strings.ContainsAny(after[:1], "/ \t\n\"',;)") {
			out.WriteString(with + after)
		} else {
			out.WriteString(prefix + after)
		}
	}
	return out.String()
}
