package dlc_test

import (
	"testing"

	"github.com/trainyard/trainyard/jobspec/dlc"
	"github.com/trainyard/trainyard/jobspec/reading"
	"github.com/trainyard/trainyard/jobspec/reading/readingtest"
)

type list = []string

func FuzzRead(f *testing.F) { readingtest.Fuzz(f, reading.DLC, dlc.Read) }

func TestFiles(t *testing.T) {
	readingtest.Run(t, dlc.Read, []readingtest.Case{
		{Name: "a master", File: readingtest.Fixture(t, "dlc/pytorch.dlc"), Has: list{
			`"command":"python train.py --tags a=1,b=2 # kept","image":"example/trainer:3","pip":["numpy>=1.26,<3","tqdm"],"framework":"pytorch"`,
			`"env":{"DEVICES":"0,1","EPOCHS":"3"}`, `"memory":"16Gi","shared_memory":"2Gi"`, `"success":"primary"`,
		}, Warns: list{"line 12: worker_shared_memory has no unit", "line 18: workspace_id is ignored"}},
		{Name: "parameter servers", File: readingtest.Fixture(t, "dlc/tensorflow.dlc"), Has: list{
			`"command":"python train.py"`, `"code_ref":"0123abc"`, `"datasets":[{"name":"d-one"},{"name":"d-two"}]`, `"framework":"tensorflow"`,
		}, Lacks: list{"max_duration"}, Warns: list{"line 6: ps_spec is ignored"}},
		{Name: "a role that is absent", File: "workers=1\ncommand=a\nps_cpu=2", Warns: list{"line 3: ps_cpu is ignored: the job has no ps"}},
		{Name: "a second line", File: "command=a \\\n  --b c", Refused: "line 2: --b c is no key=value"},
		{Name: "curly quotes", File: "workers=1\ncommand=“a”", Refused: "line 2: command has the curly quote"},
		{Name: "no number", File: "command=a\nworkers=two", Refused: "line 2: workers is two"},
	})
}
