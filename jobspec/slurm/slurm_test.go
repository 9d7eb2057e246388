package slurm_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/jobspec/reading"
	"github.com/trainyard/trainyard/jobspec/reading/readingtest"
	"github.com/trainyard/trainyard/jobspec/slurm"
)

type list = []string

func script(directives ...string) string {
	return "#!/bin/bash\n#SBATCH " + strings.Join(directives, "\n#SBATCH ") + "\ntrue\n"
}

func FuzzRead(f *testing.F) {
	readingtest.Fuzz(f, reading.Slurm, slurm.Read, script("-x a,n[01-03]b[1,2] -d afterok:1_2?after:3+5?singleton", "--export=ALL,A=1 --image docker:a -N1-4:2 --gres=gpu:a:1,tmp:2"))
}

func TestScripts(t *testing.T) {
	onSite := reading.Options{Site: readingtest.Site()}
	cases := []readingtest.Case{
		{Name: "per node", File: readingtest.Fixture(t, "slurm/gres.sbatch"), Options: reading.Options{FileName: "jobs/gres.sbatch"}, Has: list{
			`"name":"gres.sbatch"`, `"replicas":2,"gpus":4,"cpus":8,"memory":"8Gi","tasks":4`, `"output":"%x-%j.log"`,
			`"given":{"cpus-per-task":"2","mem":"8192","nodes":"2","ntasks-per-node":"4"}`,
		}, Warns: list{"line 8: --mail-type is ignored"}},
		{Name: "an array", File: readingtest.Fixture(t, "slurm/array.sbatch"), Has: list{
			`"array":"0-7:2%2"`, `"output":"slurm-%A_%a.out","append_output":true`, `"warning":{"signal":"USR1","before":"1m30s","to":"script"}`}},
		{Name: "components", File: readingtest.Fixture(t, "slurm/het.sbatch"), Has: list{`{"roles":["het0"],"cpus_per_task":2`, `{"name":"het1","replicas":2,"gpus":2,"cpus":2,"tasks":2}`}},
		{Name: "an option of one component", File: script("-N 1", "hetjob", "-N 2 --exclusive"), Warns: list{"line 4: --exclusive counts for all components"}},
		{Name: "a component without a limit", File: script("-t UNLIMITED", "hetjob", "-t 5"), Lacks: list{"max_duration"}, Warns: list{"line 4: --time differs"}},
		{Name: "a replaced option leaves no trace", File: script("--gpus-per-node=a100:2", "--gres=gpu:v100:1"), Has: list{`"gpus":1,"gpu_types":["V100"]`},
			Lacks: list{`"given"`}, Warns: list{"line 2: --gpus-per-node is replaced by --gres"}},
		{Name: "tasks counted in two ways", File: script("--ntasks-per-node=4 --gres=gpu:4", "--ntasks-per-gpu=2"), Warns: list{"line 3: --ntasks-per-gpu does not hold"}},
		{Name: "whole nodes", File: readingtest.Fixture(t, "slurm/exclusive.sbatch"), Has: list{`"whole":["memory","cpus"]`, `"restarts":3`}},
		{Name: "after a command", File: readingtest.Fixture(t, "slurm/late.sbatch"), Lacks: list{`"gpus"`}, Warns: list{"line 4: #SBATCH --gpus=4 is ignored"}},
		{Name: "a comment inside a word", File: script(`-J a#b`, `-o "c#d"\ e`), Has: list{`"name":"a"`, `"output":"c#d e"`}},
		{Name: "the last wins", File: script("-c 2", "-c 3"), Has: list{`"cpus":3`}, Warns: list{"line 2: --cpus-per-task 2 is replaced by the one on line 3"}},
		{Name: "the command line wins", File: script("-N 2 --mem-per-cpu=1G"), Options: reading.Options{Args: list{"-N3", "--mem", "2G"}}, Has: list{`"replicas":3,"cpus":1,"memory":"2Gi"`}},
		{Name: "a real cluster", File: script("-p cluster -A lab --gres=gpu:v100-32:2,scratch:10G"), Options: onSite,
			Has: list{`"pool":"cluster"`, `"gpu_types":["v100-32"]`, `"site":{"account":"lab","gres":"scratch:10G"}`}},
		{Name: "other GPUs", File: script("-A lab", "--gpus=l40s:1"), Options: onSite, Lacks: list{"gpu_types"}, Warns: list{"line 2: --account lab has an effect only", "line 3: the pool local has no l40s"}},
		{Name: "a site's options", File: script("--image=docker:a/b:1 --module gpu", "--ntask-per-node=2"), Has: list{`"image":"a/b:1"`},
			Warns: list{"line 2: --module is ignored", "did you mean --ntasks-per-node?"}},
		{Name: "excluded nodes", File: script("-x a,n[08-10,3]x"), Has: list{`"exclude_nodes":["a","n08x","n09x","n10x","n3x"]`}},
		{Name: "all of", File: script("-d afterok:1:2_7,after:3+5,aftercorr:4,singleton"), Has: list{
			`[{"array":1,"after":"success"},{"array":2,"indexes":"7","after":"success"},{"array":3,"after":"start","delay":"5m"},{"array":4,"indexes":"same","after":"success"},{"singleton":true}]`}},
		{Name: "any of", File: script("-d afternotok:1?afterany:2"), Has: list{`[{"array":1,"after":"failure","alternative":1},{"array":2,"after":"end","alternative":2}]`}},
		{Name: "both", File: script("-d afterok:1,afterok:2?afterok:3"), Refused: "line 2: --dependency"},
		{Name: "an unclear prefix", File: script("--nt=2"), Refused: "could be"},
		{Name: "a stray word", File: script("--job-name = a"), Refused: "line 2: #SBATCH has a, which is no option"},
		{Name: "a no-break space", File: script("-N\u00a02"), Refused: "no-break"},
		{Name: "too few GPUs", File: script("-N 4", "--gpus=2"), Refused: "line 3: --gpus is the job's total"},
		{Name: "too few nodes", File: script("-N 1 -n 4 --ntasks-per-node=2"), Refused: "need 2"},
		{Name: "a host bomb", File: script("-x n" + strings.Repeat("[1-9]", 30)), Refused: "up to 4096 nodes"},
		{Name: "no time", File: script("-t 2h"), Refused: "line 2: --time is 2h"},
		{Name: "no limit", File: script("-t UNLIMITED"), Lacks: list{"max_duration"}},
	}
	for written, want := range map[string]string{"90": "1h30m", "1:01": "2m", "1:00:01": "1h1m", "2-3": "51h", "1-0:30": "24h30m", "1-0:0:59": "24h1m"} {
		cases = append(cases, readingtest.Case{Name: written, File: script("-t " + written), Has: list{`"max_duration":"` + want + `"`}})
	}
	readingtest.Run(t, slurm.Read, cases)
}

func TestACommandLineEndsAtItsScript(t *testing.T) {
	settings, rest, err := slurm.ParseArgs(list{"-HWn2", "--parsable", "job.sh", "-n", "3"})
	want := []reading.Setting{{Name: "--hold"}, {Name: "--wait"}, {Name: "--ntasks", Value: "2"}, {Name: "--parsable"}}
	if err != nil || !slices.Equal(settings, want) || !slices.Equal(rest, list{"job.sh", "-n", "3"}) {
		t.Errorf("got %v, %v, %v", settings, rest, err)
	}
}
