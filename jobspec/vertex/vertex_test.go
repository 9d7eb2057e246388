package vertex_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/jobspec/reading"
	"github.com/trainyard/trainyard/jobspec/reading/readingtest"
	"github.com/trainyard/trainyard/jobspec/vertex"
)

type list = []string

const mistaken = `# two pools
workerPoolSpecs:
  workerPoolSpec:
    # the primary
    replicaCount: 1
    containerSpec: {imageUri: a}
  workerPoolSpec:
    replicaCount: 2
    containerSpec: {imageUri: a}
`

func FuzzRead(f *testing.F) { readingtest.Fuzz(f, reading.Vertex, vertex.Read, mistaken) }

func pool(machine, container string) string {
	return "workerPoolSpecs:\n- replicaCount: 1\n  machineSpec: {" + machine + "}\n  containerSpec: {imageUri: a, " + container + "}\n"
}

func TestFiles(t *testing.T) {
	const small = "machineType: n1-standard-4"
	onSite := reading.Options{Site: readingtest.Site()}
	readingtest.Run(t, vertex.Read, []readingtest.Case{
		{Name: "positions", File: readingtest.Fixture(t, "vertex/pools.yaml"), Has: list{
			`"tags":["team=vision"]`, `{"name":"chief","replicas":1,"gpus":2,"gpu_types":["T4"],"cpus":8,"memory":"30Gi"`,
			`{"name":"worker","replicas":2,"gpus":2,"gpu_types":["A100"],"cpus":24,"memory":"170Gi"`,
			`{"name":"evaluator","replicas":1,"cpus":2,"memory":"16Gi","image":"example/evaluator:1","image_args":["--once"]}`,
			`"args":["python","train.py","--rate","1.10","--seed","010","","a  b","$HOME","no"]`, `"FILES":"$(ROOT)/x $$(ROOT) $(NONE) ${ROOT}"`,
			`"preemptible":true`, `"success":"primary"`, `"output_base":"gs://results/run-1"`, `\"replicaCount\":2`,
		}, Lacks: list{`"ps"`, "restarts"}, Warns: list{"line 22: bootDiskSizeGb is ignored", "line 23: scratchGb is ignored: Vertex AI has no such field", "line 38: network is ignored"}},
		{Name: "mappings", File: readingtest.Fixture(t, "vertex/package.json"), Options: onSite, Has: list{
			`"args":["python3","-m","trainer.main","--data=/gcs/results/in","--other=gs://results-old/in","tab\there"]`,
			`"pip":["/gcs/results/dist/trainer-2.tar.gz"]`, `"gpu_types":["A100","H100"]`, `"buckets":["gs://results"]`,
		}, Warns: list{"line 10: gs://results is mapped", "line 12: gs://results is mapped", "line 12: gs://results-old stays as written"}},
		{Name: "a study", File: readingtest.Fixture(t, "vertex/study.yaml"), Warns: list{"line 1: studySpec is not run", "line 4: the pool has no replicaCount"}},
		{Name: "a pipeline", File: "trainingTaskInputs:\n  " + strings.ReplaceAll(pool(small, ""), "\n", "\n  ") + "scheduling: {timeout: {seconds: 60}}", Has: list{`"max_duration":"1m"`}},
		{Name: "a typo", File: pool(small+", aceleratorCount: 2", ""), Warns: list{"line 3: aceleratorCount is ignored: Vertex AI has no such field in this place; did you mean acceleratorCount?"}},
		{Name: "a model that the pool has", File: pool("machineType: a2-ultragpu-1g", ""), Options: onSite, Has: list{`"gpu_types":["NVIDIA_A100_80GB"]`}},
		{Name: "a model by its driver's name", File: pool("machineType: a2-highgpu-1g", ""), Options: onSite, Has: list{`"gpu_types":["A100"]`}},
		{Name: "an unknown machine", File: pool("machineType: z9-standard-6", ""), Has: list{`"cpus":6}`}, Warns: list{"line 3: machineType z9-standard-6 is not known"}},
		{Name: "no image and no command", File: pool(small, "args: [a]"), Options: reading.Options{IgnoreImage: true}, Refused: "line 4: roles[0].command is required without the image"},
		{Name: "no image", File: pool(small, "command: run"), Options: reading.Options{IgnoreImage: true}, Lacks: list{`"image"`}, Warns: list{"line 4: the image a is ignored"}},
		{Name: "a TPU", File: pool("machineType: cloud-tpu", ""), Refused: "line 3: machineType asks for a TPU"},
		{Name: "two primaries", File: strings.Replace(pool(small, ""), ": 1", ": 2", 1), Refused: "line 2: replicaCount must be 1"},
		{Name: "a template", File: strings.Replace(pool(small, ""), ": 1", ": ${N}", 1), Refused: "envsubst"},
		{Name: "no primary", File: "workerPoolSpecs: [{}]", Refused: "cannot be empty"},
		{Name: "both spellings", File: pool(small+", machine_type: a", ""), Refused: "given twice"},
		{Name: "curly quotes", File: pool("machineType: “n1-standard-4”", ""), Refused: "line 3: the text starts with a curly quote"},
		{Name: "a no-break space", File: "workerPoolSpecs:\n- replicaCount:\u00a01\n", Refused: "line 2: a no-break space"},
		{Name: "a count with a point", File: pool(small+", acceleratorCount: 2.0", ""), Has: list{`"gpus":2,`}},
	})
}

func TestTheClassicMistakeIsRefusedWithAFileThatWorks(t *testing.T) {
	const pool = `{"replicaCount": %d, "containerSpec": {"imageUri": "a"}}`
	for file, line := range map[string]int{
		mistaken: 7,
		fmt.Sprintf(`{"jobSpec": {"workerPoolSpecs": {"workerPoolSpec": `+pool+",\n"+`"workerPoolSpec": `+pool+`}}}`, 1, 2): 2,
		fmt.Sprintf("workerPoolSpec: "+pool+"\n\nworkerPoolSpec: "+pool, 1, 2):                                              3,
	} {
		_, err := vertex.Read([]byte(file), reading.Options{})
		correction, ok := errors.AsType[*reading.Correction](err)
		if !ok || correction.Problems[0].Line != line {
			t.Fatalf("got %v, want a correction at line %d", err, line)
		}
		result, err := vertex.Read([]byte(correction.File), reading.Options{})
		if err != nil || result.Totals.Instances != 3 || strings.Count(correction.File, "#") != strings.Count(file, "#") {
			t.Errorf("got %d instances and %v from\n%s", result.Totals.Instances, err, correction.File)
		}
	}
}
