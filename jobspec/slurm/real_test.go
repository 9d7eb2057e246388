package slurm_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/e2e/testbed"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/jobspec/reading"
	"github.com/trainyard/trainyard/jobspec/reading/readingtest"
	"github.com/trainyard/trainyard/jobspec/slurm"
)

// report has a job write what it was given, for each component of a heterogeneous one.
const report = `{
scontrol -d show job "${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}"
} >%[1]s.$$ && mv %[1]s.$$ %[1]s
`

type allocation struct{ nodes, tasks, cpus, gpus int }

func sumOf(label, text string) (sum int) {
	for _, match := range regexp.MustCompile(label+`(\d+)`).FindAllStringSubmatch(text, -1) {
		n, _ := strconv.Atoi(match[1])
		sum += n
	}
	return sum
}

func TestRealSlurmAllocatesWhatWeCount(t *testing.T) {
	const nodeCPUs, nodeGPUs = 16, 8
	bed := testbed.StartSlurm(t)
	site := &reading.Site{DefaultPool: "bed", Pools: []reading.Pool{{Name: "bed", NodeCPUs: nodeCPUs, NodeGPUs: nodeGPUs}}}
	paths, _ := filepath.Glob("../jobfile/testdata/slurm/*")
	if len(paths) == 0 {
		t.Fatal("there are no fixtures")
	}
	for _, path := range paths {
		name := filepath.Base(path)
		text := readingtest.Fixture(t, "slurm/"+name)
		result, err := slurm.Read([]byte(text), reading.Options{Site: site})
		if err != nil {
			t.Fatal(name, err)
		}
		var ours allocation
		for _, role := range result.Spec.Roles {
			if result.Spec.Takes(jobspec.ResourceCPUs) {
				role.CPUs = nodeCPUs * jobspec.One
			}
			ours = allocation{ours.nodes + role.Replicas, ours.tasks + role.Replicas*role.Tasks,
				ours.cpus + role.Replicas*role.CPUs.Ceil(), ours.gpus + role.Replicas*role.GPUs.Ceil()}
		}
		// One at a time: on a busy cluster Slurm spreads what would fit on one node.
		file := filepath.Join(bed.Dir, name+".report")
		directives := text[:strings.LastIndex(strings.TrimSpace(text), "\n")+1]
		sbatch := bed.Command("sbatch")
		sbatch.Stdin = strings.NewReader(directives + fmt.Sprintf(report, file))
		if output, err := sbatch.CombinedOutput(); err != nil {
			t.Errorf("%s: %v\n%s", name, err, output)
			continue
		}
		bed.Run(t, "timeout", "300", "sh", "-c", `while [ -n "$(squeue -h)" ]; do sleep 0.1; done`)
		data, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		given := string(data)
		theirs := allocation{sumOf("NumNodes=", given), sumOf("NumTasks=", given), sumOf("NumCPUs=", given), sumOf("JOB_GRES=gpu:", given)}
		if ours != theirs {
			t.Errorf("%s: we count %+v, and Slurm gives %+v", name, ours, theirs)
		}
	}
}
