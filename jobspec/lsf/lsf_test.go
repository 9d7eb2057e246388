package lsf_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/jobspec/lsf"
	"github.com/trainyard/trainyard/jobspec/reading"
	"github.com/trainyard/trainyard/jobspec/reading/readingtest"
)

type list = []string

func script(directives ...string) string {
	return "#BSUB " + strings.Join(directives, "\n#BSUB ") + "\ntrue\n"
}

func FuzzRead(f *testing.F) {
	readingtest.Fuzz(f, reading.LSF, lsf.Read, script(`-env "all,A='1,2'" -x -r \`, `-R "{span[hosts=1]} || {x}" -w 'numdone(4,*)||started(a[*])'`))
}

func TestScripts(t *testing.T) {
	onSite := reading.Options{Site: readingtest.Site()}
	readingtest.Run(t, lsf.Read, []readingtest.Case{
		{Name: "a short last host", File: readingtest.Fixture(t, "lsf/tiled.lsf"), Options: onSite, Has: list{
			`"pool":"cluster"`, `{"name":"worker","replicas":2,"gpus":2,"cpus":4,"tasks":4},{"name":"worker-b","replicas":1,"gpus":2,"cpus":2,"tasks":2}`,
			`"output":"tiles.%J","append_output":true`, `"login_shell":"/bin/bash"`, `"success":"primary"`,
		}},
		{Name: "amounts per task", File: readingtest.Fixture(t, "lsf/per-task.lsf"), Has: list{
			`"name":"sweep"`, `"array":"1-6:2%2"`, `"gpus":4,"gpu_types":["V100"],"cpus":6,"memory":"16Gi"`, `"output":"run#%J_%I.out"`,
			`"warning":{"signal":"USR1","before":"5m","to":"all"}`,
		}, Lacks: list{"append"}, Warns: list{"line 4: -R affinity[cpubind=numa] is ignored", "line 5: -gpu num=1 is replaced by the one on line 6", "line 6: -gpu mps=yes"}},
		{Name: "directives after a command", File: readingtest.Fixture(t, "lsf/late.lsf"), Has: list{
			`"image":"example/tools:2"`, `"memory":"30Gi"`, `"select":"(mem>30) && (bigmem)"`,
			`"depends_on":[{"name":"prepare","after":"success","alternative":1},{"array":17,"after":"end","alternative":1},` +
				`{"name":"prepare","after":"success","alternative":2},{"name":"18","after":"failure","alternative":2}]`,
		}, Warns: list{"line 1: the first line", "line 4: -R rusage[ngpus_excl_p] is per host", "line 4: -R select mem>30", "30 GiB per host",
			"line 5: -R select bigmem", "line 6: -M is ignored", "line 8: -B is ignored", "line 8: -u is ignored"}},
		{Name: "whole nodes", File: readingtest.Fixture(t, "lsf/nodes.lsf"), Has: list{`"whole":["cpus","memory","gpus"]`, `"site":{"P":"climate","alloc_flags":"gpumps"}`},
			Warns: list{"line 2: -P climate has an effect only on a pool that LSF runs", "line 6"}},
		{Name: "the command line wins", File: script("-n 2 -J a -oo x", "-R span[ptile=2]"), Options: reading.Options{Args: list{"-n", "4", "-J", "b", "-o", "y", "-R", "span[ptile=1]"}},
			Has: list{`"name":"b"`, `"replicas":4`, `"output":"y","append_output":true`}},
		{Name: "no span fills the pool's nodes", File: script("-n 20 -gpu num=1/task"), Options: onSite, Has: list{`"replicas":2,"gpus":7`, `"replicas":1,"gpus":6`}},
		{Name: "an unknown queue", File: script("-q night"), Options: onSite, Lacks: list{`"pool"`}, Warns: list{"line 1: the queue night stands for no pool"}},
		{Name: "a pool's name is a queue", File: script(`-q "night local"`), Options: onSite, Has: list{`"pool":"local"`}},
		{Name: "variables", File: script(`-env "all, ~A, B='1,2', C, D"`), Has: list{`"env":{"B":"1,2","C":"c"}`}, Warns: list{"passes on none", "names D"},
			Options: reading.Options{LookupEnv: func(name string) (string, bool) { return "c", name == "C" }}},
		{Name: "indexes", File: script(`-w "done(a[*]) && ended(7[2,3]) && started(b*)"`), Has: list{
			`[{"name":"a","indexes":"same","after":"success"},{"array":7,"indexes":"2,3","after":"end"},{"name":"b*","after":"start"}]`}},
		{Name: "groups of cores", File: script(`-n 2 -R "affinity[core(2)*4]"`), Has: list{`"cpus":16`}},
		{Name: "a span with whole nodes", File: script("-nnodes 2", "-R span[ptile=4]"), Warns: list{"line 2: -R span is ignored with -nnodes"}},
		{Name: "a folder for each job", File: script("-cwd /scratch/%J"), Warns: list{"line 1: -cwd is taken as written, and %J"}},
		{Name: "GPUs in two ways", File: script("-gpu num=1"), Options: reading.Options{Args: list{"-R", "rusage[ngpus_physical=2/host]"}}, Warns: list{"is replaced by -gpu"}},
		{Name: "a continued line", File: "#BSUB -n 2 \\\n#  -J long\n", Has: list{`"name":"long"`}},
		{Name: "near misses", File: script("-n 2 -frob 3") + " #BSUB -n 4\n#SBATCH -n 8\n", Has: list{`"tasks":2`}, Warns: list{"line 1: -frob", "line 3: #BSUB -n 4", "line 4: #SBATCH"}},
		{Name: "seconds", File: script("-J a", "-W 1:00:00"), Refused: "line 2: -W is 1:00:00, and must be MINUTES or HOURS:MINUTES"},
		{Name: "a variable", File: script("-n $N"), Refused: "variables are not expanded"},
		{Name: "curly quotes", File: script("-n 2", "-R “span[hosts=1]”"), Refused: "line 2: #BSUB has the curly quote"},
		{Name: "a long dash", File: script("–n 2"), Refused: "line 1: #BSUB has the dash"},
		{Name: "an open quote", File: script(`-J "a`), Refused: "not closed"},
		{Name: "a compound", File: script(`-R "2*{span[ptile=1]} + 4*{span[ptile=4]}"`), Refused: "compound"},
		{Name: "not", File: script(`-w "!done(1)"`), Refused: "line 1: -w has a !"},
		{Name: "deep", File: script("-w " + strings.Repeat("(", 50000)), Refused: "nested more than"},
		{Name: "explosive", File: script("-w " + strings.Repeat("(1||2)&&", 64) + "3"), Refused: "more than 1000 conditions"},
		{Name: "too many hosts", File: script("-n 16000000 -R span[ptile=1]"), Refused: "the limit is 4096"},
		{Name: "a wrong array", File: script("-n 1", "-J a[5-1]"), Refused: "line 2: array has the range 5-1"},
	})
}

func TestACommandLineEndsAtItsCommand(t *testing.T) {
	settings, rest, err := lsf.ParseArgs(list{"-K", "-n", "2", "python", "-n", "3"})
	if err != nil || !slices.Equal(settings, []reading.Setting{{Name: "-K"}, {Name: "-n", Value: "2"}}) || !slices.Equal(rest, list{"python", "-n", "3"}) {
		t.Errorf("got %v, %v, %v", settings, rest, err)
	}
}
