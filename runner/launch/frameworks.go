package launch

import (
	"os"
	"slices"
	"strconv"
	"strings"
)

// These add to a call what the launcher cannot find out here, and hand over to the real program.

func mentions(args []string, options ...string) bool {
	return slices.ContainsFunc(args, func(arg string) bool {
		name, _, _ := strings.Cut(arg, "=")
		return slices.Contains(options, name)
	})
}

func (g *Gang) horovodrun(args []string) (int, error) {
	// With it, Horovod asks IBM's CSM for the hosts.
	if _, onLSF := os.LookupEnv("LSB_JOBID"); onLSF {
		_ = os.Unsetenv("LSB_JOBID")
		if !mentions(args, "-np", "--num-proc") {
			args = append([]string{"-np", strconv.Itoa(len(g.spread(g.all(), g.trainers)))}, args...)
		}
	}
	if !mentions(args, "-H", "--hosts", "-hostfile", "--hostfile", "--host-discovery-script") {
		args = append([]string{"--hostfile", g.file(trainersFile)}, args...)
	}
	// Horovod hands every variable to every host. UUIDs mean that the sandbox keeps the devices apart.
	if strings.HasPrefix(os.Getenv(visibleDevices), "GPU-") {
		_ = os.Unsetenv(visibleDevices)
	}
	if !mentions(args, "--output-filename") {
		markPassingOn()
	}
	return become("horovodrun", args)
}

func (g *Gang) deepspeed(args []string) (int, error) {
	var added []string
	// Inside a step, each node starts its own part.
	if len(g.Nodes) > 1 && os.Getenv("SLURM_STEP_ID")+os.Getenv("LSF_PM_TASKID") == "" && !mentions(args, "-H", "--hostfile", "--no_ssh") {
		added = []string{"--hostfile", g.file(trainersFile)}
		if first := g.spread(g.all(), g.trainers)[0]; !mentions(args, "--master_addr", "-i", "--include", "-e", "--exclude") {
			added = append(added, "--master_addr", g.Nodes[first].Host)
		}
	}
	if port := os.Getenv("MASTER_PORT"); port != "" && !mentions(args, "--master_port") {
		added = append(added, "--master_port", port)
	}
	return become("deepspeed", append(added, args...))
}
