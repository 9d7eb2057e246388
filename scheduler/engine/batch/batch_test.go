package batch

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/scheduler/engine"
)

// The engines' own tests cover the rest, on a cluster.

func TestCheckNamesEachWrongSetting(t *testing.T) {
	good := Settings{Users: map[string]string{"ann": "a.smith", "@vision": "vision"}, WorkDir: "/scratch/{user}", OutputPath: "/out/{user}", Options: []string{"-M", "4G"}}
	for _, settings := range []Settings{{}, good} {
		if wrong := settings.Check(); len(wrong) > 0 {
			t.Errorf("%+v: %v", settings, wrong)
		}
	}
	wrong := Settings{
		SSH: "login", SSHKey: "ssh-ed25519 AAAA", User: "-u root", Users: map[string]string{"ann": "a b"}, Account: "a'b", WorkDir: "/a/%j", ScratchDir: "tmp",
		OutputPath: "/out", Env: map[string]string{"A;B": ""}, Options: []string{"script.sh"}, Containers: "docker", Architecture: "sparc", PollInterval: 1,
	}.Check()
	const want = "account architecture containers env options output_path poll_interval scratch_dir ssh ssh_key user users work_dir"
	if got := strings.Join(slices.Sorted(maps.Keys(wrong)), " "); got != want {
		t.Errorf("got %v", wrong)
	}
}

func TestTheRunnerIsForTheNodesProcessor(t *testing.T) {
	for _, c := range []struct{ setting, nodes, want string }{
		{"", "", "amd64"}, {"", "ppc64le", "ppc64le"}, {"", "x86_64 aarch64 aarch64", "arm64"}, {"ppc64le", "x86_64", "ppc64le"}, {"", "riscv64", ""},
	} {
		e := &Engine{settings: Settings{Architecture: c.setting}, site: engine.Site{
			Runner: func(arch string) (engine.Program, error) { return engine.Program{Path: arch}, nil },
		}}
		nodes := []Node{{}, {}, {}} // which have not said
		for arch := range strings.FieldsSeq(c.nodes) {
			nodes = append(nodes, Node{Arch: arch})
		}
		if program, err := e.program(&unixAccount{machine: "x86_64"}, nodes); program.Path != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%+v: got %q, %v", c, program.Path, err)
		}
	}
}

func TestImagesByName(t *testing.T) {
	for _, c := range [][3]string{
		{Apptainer, "pytorch/pytorch:2.10", "--nv -- docker://pytorch/pytorch:2.10"}, {Singularity, "oras://r/x", "--nv -- oras://r/x"},
		{Pyxis, "registry.example/a/b:1", "--container-image=registry.example#a/b:1 "}, {Pyxis, "pytorch/pytorch", "--container-image=pytorch/pytorch "},
		{Pyxis, "/images/a.b/x.sqsh", "--container-image=/images/a.b/x.sqsh "},
	} {
		args, err := (&Engine{settings: Settings{Containers: c[0]}}).containerOf(engine.Instance{Image: c[1], GPUs: jobspec.One})
		if err != nil || !strings.Contains(strings.Join(args, " "), c[2]) {
			t.Errorf("%q gave %q, %v", c, args, err)
		}
	}
}

func TestGPUTypesAndLabelsNarrowTheNodes(t *testing.T) {
	node := func(name, gpu string, labels map[string]string) Node {
		return Node{Default: true, Node: engine.Node{Name: name, GPUs: []engine.GPU{{Type: gpu}}, Labels: labels}}
	}
	ib := map[string]string{"ib": "true"}
	nodes := []Node{node("a", "a100", ib), node("b", "a100", nil), node("c", "v100", ib), node("d", "h100", ib)}
	r := Request{Spec: &jobspec.Spec{NodeLabels: ib}}
	if g := r.group(jobspec.Role{GPUs: jobspec.One, GPUTypes: []string{"A100"}}, nodes); g.GPUType != "a100" || !slices.Equal(g.Excluded, []string{"b", "c", "d"}) {
		t.Errorf("%+v", g)
	}
	if g := r.group(jobspec.Role{GPUs: jobspec.One, GPUTypes: []string{"A100", "H100"}}, nodes); g.GPUType != "" || !slices.Equal(g.Excluded, []string{"b", "c"}) {
		t.Errorf("%+v", g)
	}
}
