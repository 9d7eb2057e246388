package jobspec_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/trainyard/trainyard/jobspec"
)

const minimal = "name: a\ncommand: b\n"

const everyKey = `name: resnet
command: |
  cd src

  torchrun train.py # all ranks
image: "pytorch/pytorch:2.10"
code: abc
python_env: /opt/conda
framework: tensorflow
pool: local
priority: 5
preemptible: true
visibility: workspace
env:
  EPOCHS: "2"
roles:
  - name: worker
    replicas: 2
    gpus: 8
    cpus: 0.5
    memory: 64Gi
  - name: ps
    replicas: 1
    args:
      - sleep
      - "600"
success: primary
max_duration: 2h
restarts: 3
restart_on: any
hang_timeout: 10m
`

func mustParse(t *testing.T, text string) jobspec.Spec {
	t.Helper()
	spec, err := jobspec.Parse([]byte(text))
	if err != nil {
		t.Fatalf("%v\nin\n%.500s", err, text)
	}
	return spec
}

func TestEveryKeyIsReadAndWrittenBack(t *testing.T) {
	want := jobspec.Spec{
		Name: "resnet", Command: "cd src\n\ntorchrun train.py # all ranks\n", Image: "pytorch/pytorch:2.10", Code: "abc",
		PythonEnv: "/opt/conda", Framework: jobspec.TensorFlow, Pool: "local", Priority: 5, Preemptible: true,
		Visibility: jobspec.Shared, Env: map[string]string{"EPOCHS": "2"},
		Roles: []jobspec.Role{
			{Name: "worker", Replicas: 2, GPUs: 8 * jobspec.One, CPUs: 500, Memory: 64 * jobspec.GiB},
			{Name: "ps", Replicas: 1, Args: []string{"sleep", "600"}},
		},
		Success: jobspec.SuccessPrimary, MaxDuration: jobspec.Duration(2 * time.Hour), Restarts: 3,
		RestartOn: jobspec.RestartOnAny, HangTimeout: jobspec.Duration(10 * time.Minute),
	}
	asJSON, _ := json.MarshalIndent(want, "", "\t")
	for name, text := range map[string]string{
		"YAML":         everyKey,
		"Windows":      "\ufeff" + strings.ReplaceAll(everyKey, "\n", "\r\n"),
		"markers":      "%YAML 1.2\n---\n# a job\n" + everyKey + "...\n",
		"JSON":         string(asJSON),
		"Windows JSON": "\ufeff" + strings.ReplaceAll(string(asJSON), "\n", "\r\n"),
	} {
		if got := mustParse(t, text); !reflect.DeepEqual(got, want) {
			t.Errorf("%s gave %+v", name, got)
		}
	}
	if got := want.YAML(); got != everyKey {
		t.Errorf("it is written as\n%s", got)
	}
}

func TestValuesKeepTheirSourceText(t *testing.T) {
	for _, text := range []string{"1.10", "010", "0x1F", "1e-4", "1_000", "+1", "True", "no", "null", "~", ".inf", ".NaN",
		"2026-01-02", "12:30", "99999999999999999999999", "a  b", "http://h:1/#x", "-1", ""} {
		spec := mustParse(t, "name: a\nimage: b\nenv:\n  A: "+text+"\n  B: x\nargs:\n  - x\n  - "+text+"\n")
		if spec.Env["A"] != text || spec.Args[1] != text {
			t.Errorf("%q became %q and %q", text, spec.Env["A"], spec.Args[1])
		}
	}
	spec := mustParse(t, `{"name": 7, "command": true, "env": {"A": 1.10, "B": "\ud83d\ude00\/\b\f\t\u0085\u2028 \\n"}}`)
	if spec.Name != "7" || spec.Command != "true" || spec.Env["A"] != "1.10" || spec.Env["B"] != "😀/\b\f\t\u0085\u2028 \\n" {
		t.Errorf("JSON gave %#v", spec)
	}
}

func TestTextThatWouldBeMisreadIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"command: rm\t-r\tbuild":                  "line 2: the text has a tab",
		"command: \"a\tb\"":                       "line 2: the text has a tab",
		"args: [x, 1\t2]":                         "line 2: the text has a tab",
		"command: train \\\n  --lr 1":             "YAML joins these lines",
		"command: >\n  train \\\n  --lr 1":        "YAML joins these lines",
		"command: 'train \\\n  --lr 1'":           "YAML joins these lines",
		"command: x\nenv: {TAGS: red,blue}":       "line 3: blue has no colon",
		"command: x\nenv: {TAGS: red,blue, A: 1}": "line 3: blue has no colon",
		"command: x\nmax_duration: 1 30m":         "line 3: max_duration must be a length of time",
	} {
		if _, err := jobspec.Parse([]byte("name: a\n" + text + "\n")); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q gave %v, want %q", text, err, want)
		}
	}
	for text, want := range map[string]string{
		"command:\ta b\t# c\td":              "a b",
		"command: a\t\nmax_duration: 1h 30m": "a",
		"command: 'a\tb'":                    "a\tb",
		"command: \"a\"\t# c":                "a",
		"command: | # c\n  a\tb \\\n  c":     "a\tb \\\nc\n",
		"command: >\n  a \\\n    b":          "a \\\n  b\n",
		"command: \"a \\\n  b\"":             "a b",
		"command: a\nenv: {A: , B:\t1, C: }": "a",
		"command: a\nenv:\n  ? A\n  : 1":     "a",
	} {
		if got := mustParse(t, "name: a\n"+text+"\n").Command; got != want {
			t.Errorf("%q gave %q, want %q", text, got, want)
		}
	}
}

func TestAnchorsAndMergeKeys(t *testing.T) {
	spec := mustParse(t, minimal+`
env: &shared {A: 1.10, B: 2}
roles:
  - &big {name: master, gpus: 8, env: *shared}
  - name: worker
    <<: [{gpus: 4}, *big]
    env:
      <<: *shared
      B: !!str 3
`)
	want := jobspec.Role{Name: "worker", GPUs: 4 * jobspec.One, Env: map[string]string{"A": "1.10", "B": "3"}}
	if !reflect.DeepEqual(spec.Roles[1], want) || spec.Roles[0].Env["B"] != "2" {
		t.Errorf("got %+v", spec.Roles)
	}
}

func TestEveryProblemIsReportedAtOnce(t *testing.T) {
	_, err := jobspec.Parse([]byte(`comand: train
priority: 0
gpus: 1
framework: torch
env: {A: 1, A: 2}
roles:
  - name: Worker
    replicas: 2.7
    memory: 64
    gpu: 1
  - replicas: 0
    gpus: 1.5
    pool: big
  - 3
preemptible: maybe
args: ls
zzz: 1
`))
	want := []string{
		"name is required",
		"command is required",
		"line 1: comand is not a known key: did you mean command?",
		"line 2: priority must be at least 1",
		"line 3: gpus is not a known key: gpus belongs to a role",
		"line 4: framework must be one of pytorch, tensorflow, mpi, xgboost, jax, custom: did you mean pytorch?",
		"line 5: env.A is given twice, first on line 5",
		"line 7: roles[0].name must be up to 58 lower-case",
		"line 8: roles[0].replicas must be a whole number",
		"line 9: roles[0].memory must be a size with a unit",
		"line 10: roles[0].gpu is not a known key: did you mean gpus?",
		"line 11: roles[1].replicas must be at least 1",
		"line 12: roles[1].gpus must be a whole number",
		"line 13: roles[1].pool is not a known key: pool belongs to the job",
		"line 14: roles[2] must be a set of keys and values",
		"line 15: preemptible must be true or false",
		"line 16: args must be a list",
		"line 17: zzz is not a known key: the keys are name, tags, command,",
	}
	problems, _ := errors.AsType[jobspec.Problems](err)
	if len(problems) != len(want) {
		t.Fatalf("got %d problems, want %d: %v", len(problems), len(want), err)
	}
	for i, problem := range problems {
		if !strings.HasPrefix(problem.String(), want[i]) {
			t.Errorf("got %q, want %q", problem, want[i])
		}
	}
}

func TestJSONProblemsHaveLines(t *testing.T) {
	_, err := jobspec.Parse([]byte("{\n\"name\": \"a\\u0000\",\n\"name\": \"b\",\n\"image\": \"c\",\n\"\\u001b[2J\": 1}"))
	for _, want := range []string{"line 2: name must be one line", "line 3: name is given twice", `line 5: "\x1b[2J" is not a known key`} {
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%v lacks %q", err, want)
		}
	}
}

func TestDecodeLeavesRoomForFlags(t *testing.T) {
	if spec, err := jobspec.Decode([]byte("pool: big\nenv:\n")); err != nil || spec.Pool != "big" {
		t.Errorf("got %+v, %v", spec, err)
	}
	if _, err := jobspec.Decode([]byte("pol: big\n")); err == nil {
		t.Error("an unknown key passed")
	}
}

func repeat(count int, format string) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i, i+1)
	}
	return text.String()
}

func TestUnreadableInput(t *testing.T) {
	staircase := ""
	for depth := range 100 {
		staircase += strings.Repeat(" ", depth) + "a:\n"
	}
	for name, c := range map[string]struct{ text, want string }{
		"empty":         {"# nothing\n", "empty"},
		"prose":         {"hello there", "keys and values"},
		"a list":        {"[1]", "keys and values"},
		"cut JSON":      {`{"name": "a", `, "not valid"},
		"open quote":    {"name: a\ncommand: \"b\n", "line 2"},
		"two documents": {minimal + "---\n" + minimal, "line 4: a second document"},
		"Latin-1":       {minimal + "pool: caf\xe9", "line 3: the spec is not text"},
		"NUL":           {"name: a\x00", "not text"},
		"a glob":        {"name: a\ncommand: *.sh", "put it in quotes"},
		"a tag":         {"name: a\ncommand: !run x", "put the value in quotes"},
		"own alias":     {"env: &a {A: *a}", "names no anchor"},
		"bad merge":     {"env: {<<: 1}", "<< takes"},
		"oversized":     {minimal + strings.Repeat("#", jobspec.MaxSpecBytes), "larger than 1 MiB"},
		"alias bomb":    {"a0: &a0 x\n" + repeat(99, "a%[2]d: &a%[2]d [*a%[1]d, *a%[1]d, *a%[1]d]\n"), "aliases expand"},
		"merge bomb":    {"a0: &a0 {x: 1}\n" + repeat(99, "a%[2]d: &a%[2]d {<<: [*a%[1]d, *a%[1]d]}\n"), "aliases expand"},
		"brackets":      {"a: " + strings.Repeat("[", 50_000), "nested"},
		"more brackets": {strings.Repeat("[", 1_000_000), "too many"},
		"deep JSON":     {strings.Repeat(`{"a":`, 999) + "1" + strings.Repeat("}", 999), "nested"},
		"dashes":        {strings.Repeat("- ", 50_000), "nested"},
		"indentation":   {staircase, "nested"},
		"a long key":    {strings.Repeat("k", 500_000) + ":\n" + repeat(5000, " k%d: %d\n"), "a key is longer"},
		"tabs":          {`a: "` + strings.Repeat("\t", 90_000) + `x"`, "too many"},
		"blank lines":   {"a: >\n" + strings.Repeat(" \n", 90_000), "too many"},
		"many keys":     {repeat(10_000, "k%d: %d\n"), "too many"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := jobspec.Parse([]byte(c.text))
			if _, ok := errors.AsType[*jobspec.SyntaxError](err); !ok || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %T %v, want %q", err, err, c.want)
			}
		})
	}
}

func TestARefusalStaysShort(t *testing.T) {
	_, err := jobspec.Parse([]byte("{" + repeat(40_000, `"k%d": %d,`) + `"` + strings.Repeat("x", 100_000) + `": 1}`))
	if problems, _ := errors.AsType[jobspec.Problems](err); len(problems) != 101 || len(err.Error()) > 50_000 {
		t.Errorf("got %d problems in %d bytes", len(problems), len(fmt.Sprint(err)))
	}
}

func TestNearest(t *testing.T) {
	valid := []string{"name", "command", "gpus", "cpus", "max_duration", "env"}
	for word, want := range map[string]string{
		"nmae": "name", "GPUS": "gpus", "cpu": "cpus", "maxDuration": "max_duration", "environment": "env", "banana": "", "": "",
	} {
		if got := jobspec.Nearest(word, valid); got != want {
			t.Errorf("%q gave %q, want %q", word, got, want)
		}
	}
}
