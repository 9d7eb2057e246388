package readiness

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/trainyard/trainyard/internal/prose"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/runner/probe"
)

// From the nodes' answers to findings.

const (
	// Beyond clockWarning the lines of a gang's logs are out of order, and beyond clockFailure tokens and certificates suffer.
	clockWarning = 2 * time.Second
	clockFailure = time.Minute
	// lowRoom is less than an image or a checkpoint may need.
	lowRoom = 10 * jobspec.GiB
	// A node's links are slow if its best has less than this share of the median.
	slowShare = 4
)

func (r *run) judgeNodes() {
	for _, s := range r.present() {
		r.note(jobCheck, s.Name, pass, fmt.Sprintf("Job %d started, and reached the server.", s.jobID), "")
		r.judgeClock(s)
		r.judgeDisks(s)
		r.judgeGPUs(s)
		r.judgeAccelerators(s)
		r.judgeGit(s)
	}
	r.judgeDrivers()
}

func (r *run) judgeClock(s *seat) {
	const remedy = "Run chrony or systemd-timesyncd on the node and the server, against the same time source."
	clock := s.survey.Clock
	offBy, atMost := max(clock.Least, -clock.Most), max(clock.Most, -clock.Least)
	detail := fmt.Sprintf("It is %s ahead of the server's.", offBy.Round(100*time.Millisecond))
	if clock.Most < 0 {
		detail = strings.Replace(detail, "ahead of", "behind", 1)
	}
	switch {
	case clock.Error != "":
		r.note(clockCheck, s.Name, notChecked, clock.Error, "Check again.")
	case offBy > clockFailure:
		r.note(clockCheck, s.Name, fail, detail, remedy)
	case offBy > clockWarning:
		r.note(clockCheck, s.Name, warn, detail, remedy)
	case atMost > 2*clockWarning:
		r.note(clockCheck, s.Name, notChecked, "The server answered too slowly to tell.", "Check again when it is less busy.")
	default:
		r.note(clockCheck, s.Name, pass, fmt.Sprintf("It is within %s of the server's.", (atMost+100*time.Millisecond).Truncate(100*time.Millisecond)), "")
	}
}

func (r *run) judgeDisks(s *seat) {
	result, remedy := pass, ""
	var parts []string
	for _, disk := range s.survey.Disks {
		part := fmt.Sprintf("The %s has %s free.", disk.Name, jobspec.Size(disk.Free).Rounded())
		switch {
		case disk.Error != "":
			result, part, remedy = fail, fmt.Sprintf("The %s cannot be written: %s.", disk.Name, disk.Error), "Free some space, or mount its disk for writing."
		case disk.Free < probe.LeastRoom, jobspec.Size(disk.Free) < lowRoom && result == fail:
			result, remedy = fail, "Free some space: old images, output folders and caches take most."
		case jobspec.Size(disk.Free) < lowRoom:
			result, remedy = warn, "Free some space: old images, output folders and caches take most."
		}
		parts = append(parts, part)
	}
	r.note(diskCheck, s.Name, result, strings.Join(parts, " "), remedy)
}

// judgeGPUCounts finds nodes whose engine lists too few, since a GPU that has fallen off the bus is simply not there.
func (r *run) judgeGPUCounts(nodes []models.Node) {
	const remedy = "Look for the missing ones in nvidia-smi and dmesg on the node; a reboot often brings them back."
	most := map[string]int{}
	for _, node := range nodes {
		most[node.GPUType()] = max(most[node.GPUType()], len(node.GPUs))
	}
	for _, node := range nodes {
		switch have, wanted := len(node.GPUs), r.settings().GPUsPerNode; {
		case node.Unavailable != "":
		case have < wanted:
			r.note(gpuCheck, node.Name, fail, fmt.Sprintf("It has %d of %d GPUs.", have, wanted), remedy)
		case wanted == 0 && have < most[node.GPUType()]:
			r.note(gpuCheck, node.Name, warn, fmt.Sprintf("It has %d GPUs, where others of their type have %d.", have, most[node.GPUType()]), remedy)
		}
	}
}

func (r *run) judgeGPUs(s *seat) {
	report, all := s.survey.GPUs, len(s.GPUs)
	switch fault, used := probe.GPUFault(report, s.gpus), probe.GPUInUse(report); {
	case all == 0:
		r.note(gpuCheck, s.Name, notChecked, "The node has no GPUs that its engine knows of.", "If it should, install their driver. Set gpus_per_node to make this a failure.")
	case r.pool.Simulated:
		r.note(gpuCheck, s.Name, notChecked, "Its GPUs are only declared.", "Check a pool with real ones.")
	case s.gpus == 0:
		r.note(gpuCheck, s.Name, notChecked, "All of its GPUs are in use.", "Drain the node, and check again.")
	case report.Missing:
		r.note(gpuCheck, s.Name, notChecked, "The job has no nvidia-smi.", "Install NVIDIA's driver and container toolkit, or declare the accelerator that the node has.")
	case fault != "":
		r.note(gpuCheck, s.Name, fail, fault+".", "Drain the node, and reset the GPU or reboot. Replace it if the fault comes back.")
	case used != "":
		r.note(gpuCheck, s.Name, warn, used+".", "Find it with nvidia-smi on the node, and end it.")
	case s.gpus < all:
		r.note(gpuCheck, s.Name, notChecked, fmt.Sprintf("%d of %d GPUs are healthy and free. The rest are in use.", s.gpus, all), "Drain the node, and check again.")
	default:
		r.note(gpuCheck, s.Name, pass, fmt.Sprintf("All %d are healthy and free: %s.", all, s.GPUType()), "")
	}
	// On a batch cluster, others' jobs are as they should be.
	if !r.pool.Places && slices.ContainsFunc(s.GPUs, func(gpu models.GPU) bool { return gpu.Foreign }) {
		r.note(gpuCheck, s.Name, warn, "Something outside Trainyard uses some of its GPUs.", "Find it with nvidia-smi on the node, and end it.")
	}
}

func (r *run) judgeDrivers() {
	having := map[string][]string{}
	for _, s := range r.present() {
		if devices := s.survey.GPUs.Devices; len(devices) > 0 {
			having[devices[0].Driver] = append(having[devices[0].Driver], s.Name)
		}
	}
	if len(having) == 0 {
		return
	}
	versions := slices.Sorted(maps.Keys(having))
	slices.Reverse(versions)
	usual := slices.MaxFunc(versions, func(a, b string) int { return len(having[a]) - len(having[b]) })
	if len(versions) == 1 {
		r.note(driverCheck, "", pass, fmt.Sprintf("It is %s on the %s whose GPUs were seen.", usual, prose.Count(len(having[usual]), "node")), "")
	}
	for _, version := range versions {
		for _, node := range having[version] {
			if version != usual {
				r.note(driverCheck, node, warn, fmt.Sprintf("It has %s, and %s has %s.", version, having[usual][0], usual), "Install the same driver on every node.")
			}
		}
	}
}

func (r *run) judgeAccelerators(s *seat) {
	switch name, outcome := r.settings().Accelerator, s.survey.Command; {
	case name == "":
	case r.settings().AcceleratorCommand == "":
		r.note("accelerators", s.Name, notChecked, fmt.Sprintf("Trainyard cannot examine %s devices.", name), "Give an accelerator_command that fails unless they are well.")
	case outcome.Missing:
		r.note("accelerators", s.Name, notChecked, "The job has no shell for the command.", "Name an image that has one.")
	case outcome.Error != "":
		r.note("accelerators", s.Name, fail, fmt.Sprintf("The command for %s failed: %s", name, outcome.Error), "Run it on the node, and mend what it names.")
	default:
		r.note("accelerators", s.Name, pass, strings.TrimSpace(fmt.Sprintf("The command for %s succeeded. %s", name, outcome.Output)), "")
	}
}

// gitRefusals are what git says once it has reached a host that wants to know who asks.
var gitRefusals = []string{"could not read Username", "Authentication failed", "Permission denied", "Host key verification failed", "returned error: 30"}

func (r *run) judgeGit(s *seat) {
	switch url, outcome := r.settings().GitURL, s.survey.Git; {
	case url == "":
	case outcome.Missing:
		r.note(gitCheck, s.Name, fail, "The job has no git.", "Install git on the node, or in the image.")
	case outcome.Error == "":
		r.note(gitCheck, s.Name, pass, "A job can read "+url+".", "")
	case slices.ContainsFunc(gitRefusals, func(words string) bool { return strings.Contains(outcome.Error, words) }):
		r.note(gitCheck, s.Name, warn, "The host answers, but wants credentials or has moved the repository: "+outcome.Error,
			"The check sends no credentials and follows no redirect. Jobs get theirs from a code source.")
	default:
		r.note(gitCheck, s.Name, fail, outcome.Error, "Check the URL, the node's name server, and the firewall or proxy on the way out.")
	}
}
