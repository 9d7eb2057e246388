package vertex

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/jobspec/reading"
)

// machine is a machine type's size, with the GPUs that are built into it.
type machine struct {
	cpus  int
	gb    float64
	gpus  int
	model string
}

// gbPerCPU is for the families whose names end in their vCPUs.
var gbPerCPU = map[string]float64{
	"n1-standard": 3.75, "n1-highmem": 6.5, "n1-highcpu": 0.9, "n2-standard": 4, "n2-highmem": 8, "n2-highcpu": 1,
	"e2-standard": 4, "e2-highmem": 8, "e2-highcpu": 1, "c2-standard": 4, "n4-standard": 4, "n4-highmem": 8, "n4-highcpu": 2,
	"m1-ultramem": 24.025, "m1-megamem": 1433.6 / 96, "g2-standard": 4, "g4-standard": 3.75,
}

// perGPU is for the families whose names end in their GPUs, as in a2-highgpu-4g.
var perGPU = map[string]machine{
	"a2-highgpu": {12, 85, 1, "NVIDIA_TESLA_A100"}, "a2-megagpu": {6, 85, 1, "NVIDIA_TESLA_A100"}, "a2-ultragpu": {12, 170, 1, "NVIDIA_A100_80GB"},
	"a3-highgpu": {26, 234, 1, "NVIDIA_H100_80GB"}, "a3-megagpu": {26, 234, 1, "NVIDIA_H100_MEGA_80GB"}, "a3-ultragpu": {28, 369, 1, "NVIDIA_H200_141GB"},
	"a4-highgpu": {28, 496, 1, "NVIDIA_B200"}, "a4x-highgpu": {35, 221, 1, "NVIDIA_GB200"},
}

func machineNamed(name string) (m machine, known bool) {
	at := strings.LastIndex(name, "-")
	family := name[:max(0, at)]
	digits, ofGPUs := strings.CutSuffix(name[at+1:], "g")
	count, err := strconv.ParseUint(digits, 10, 12)
	if err != nil || count == 0 {
		return machine{}, false
	}
	n := int(count)
	if ofGPUs {
		m, known = perGPU[family]
		return machine{m.cpus * n, m.gb * float64(n), n, m.model}, known
	}
	gb, known := gbPerCPU[family]
	m = machine{cpus: n, gb: gb * float64(n)}
	switch family {
	case "g2-standard":
		m.gpus, m.model = cmp.Or(map[int]int{24: 2, 48: 4, 96: 8}[n], 1), "NVIDIA_L4"
	case "g4-standard":
		m.gpus, m.model = max(1, n/48), "NVIDIA_RTX_PRO_6000"
	}
	return m, known
}

func readMachine(r *reading.Reader, at int, role *jobspec.Role, o *object, poolLine int) {
	defer o.close()
	name, model, count := o.setting("machineType"), o.setting("acceleratorType"), o.setting("acceleratorCount")
	if model.Value == "ACCELERATOR_TYPE_UNSPECIFIED" {
		model = reading.Setting{}
	}
	if strings.Contains(name.Value, "tpu") || strings.HasPrefix(model.Value, "TPU") {
		r.Refuse(cmp.Or(model.Line, name.Line), cmp.Or(model.Name, name.Name), "asks for a TPU, and jobs here run on CPUs and GPUs: choose such a machine type")
		return
	}
	m, known := machineNamed(name.Value)
	switch {
	case !name.Given():
		r.Warn(poolLine, "the pool has no machineType, so its replicas get the default CPUs and memory")
	case strings.ContainsAny(name.Value, "${"):
		r.RefuseValue(name, "a machine type such as n1-standard-8")
	case !known:
		r.Warn(name.Line, "%s %s is not known: what its name does not tell is left at the default; --cpus and --memory set it", name.Name, jobspec.Excerpt(name.Value))
	}
	gpus := r.Count(count, 0)
	switch {
	case m.gpus > 0 && gpus > 0 && gpus != m.gpus:
		r.Warn(count.Line, "%s is %d, and %s has %d GPUs built in: each replica gets %[2]d", count.Name, gpus, jobspec.Excerpt(name.Value), m.gpus)
	case m.gpus == 0 && gpus == 0 && model.Given():
		r.Warn(model.Line, "%s is ignored without an acceleratorCount of 1 or more", model.Name)
	}
	role.CPUs, role.GPUs = jobspec.Decimal(m.cpus)*jobspec.One, jobspec.Decimal(cmp.Or(gpus, m.gpus))*jobspec.One
	role.Memory = jobspec.Size(m.gb*1024) * jobspec.MiB
	if wanted := cmp.Or(model.Value, m.model); wanted != "" {
		r.WantGPUs(at, cmp.Or(model.Line, name.Line), wanted)
	}
	r.At(reading.RoleField(at, "cpus"), name.Line)
	r.At(reading.RoleField(at, "memory"), name.Line)
	r.At(reading.RoleField(at, "gpus"), cmp.Or(count.Line, name.Line))
}
