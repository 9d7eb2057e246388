package frontend

import (
	"archive/tar"
	"bytes"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
)

// code returns the files of an upload by path.
func (s *site) code(id string) map[string]string {
	var packed bytes.Buffer
	workspace := must(s.db.Read(s.t.Context()).WorkspaceNamed("default"))
	must(0, s.Files.WriteCode(s.t.Context(), workspace.ID, id, &packed))
	contents := map[string]string{}
	for archive := tar.NewReader(&packed); ; {
		header, err := archive.Next()
		if err == io.EOF {
			return contents
		}
		if must(header, err).Typeflag == tar.TypeReg {
			contents[header.Name] = string(must(io.ReadAll(archive)))
		}
	}
}

func TestCreateTaskOnceDespiteADoubleClick(t *testing.T) {
	s := newSite(t)
	inputs := []string{
		"key", s.admin.get(home + "/jobs/new").input("key"), "name", "resnet", "command", "cd src\r\npython train.py\r\n",
		"files:notes.txt", "a\r\nb", "folder:project/src/train.py", "print(1)",
		"env", "# a comment\r\nexport A=1\r\n\r\nB='two words'\r\nC=x=y", "max_duration", "2h", "restarts", "3", "visibility", "workspace",
		"roles[0].name", "master", "roles[0].gpus", "1", "roles[1].name", "", "roles[2].name", "worker", "roles[2].replicas", "4", "roles[2].memory", "2GB",
	}
	first := s.admin.createTask(inputs...).expect(http.StatusSeeOther)
	second := s.admin.createTask(inputs...).expect(http.StatusSeeOther)
	jobs := s.storedJobs()
	if len(jobs) != 1 || first.header.Get("Location") != jobPath(jobs[0]) || second.header.Get("Location") != jobPath(jobs[0]) {
		t.Fatalf("two clicks gave %d jobs, %v and %v", len(jobs), first.header, second.header)
	}
	want := jobspec.Spec{
		Name: "resnet", Command: "cd src\npython train.py", Code: jobs[0].Spec.Code, Pool: "local", Visibility: jobspec.Shared,
		Env: map[string]string{"A": "1", "B": "two words", "C": "x=y"}, MaxDuration: jobspec.Duration(2 * time.Hour), Restarts: 3,
		Roles: []jobspec.Role{{Name: "master", GPUs: jobspec.One}, {Name: "worker", Replicas: 4, Memory: 2 * jobspec.GiB}},
	}.WithDefaults()
	if !reflect.DeepEqual(jobs[0].Spec, want) {
		t.Errorf("got\n%s\nwant\n%s", jobs[0].Spec.YAML(), want.YAML())
	}
	if got := s.code(want.Code); !maps.Equal(got, map[string]string{"notes.txt": "a\r\nb", "src/train.py": "print(1)"}) {
		t.Errorf("the code is %q", got)
	}
}

func TestRefusedTaskShowsEveryProblemAndKeepsTheInput(t *testing.T) {
	s := newSite(t)
	reply := s.member("dev", "developer").createTask(
		"name", "", "command", "echo <kept>", "archive:code.zip", "not an archive", "env", "NO_EQUALS\n1A=b", "pool", "missing", "priority", "9",
		"roles[0].name", "Bad Name", "roles[0].replicas", "0", "roles[0].gpus", "two", "roles[0].memory", "64", "max_duration", "soon", "restarts", "-1",
	).expect(http.StatusUnprocessableEntity).has("echo &lt;kept&gt;</textarea>", "NO_EQUALS\n1A=b</textarea>", `id="fault-tolerance" open`)

	want := strings.Fields("code env max_duration name pool priority restarts roles[0].gpus roles[0].memory roles[0].name roles[0].replicas")
	if got := slices.Sorted(slices.Values(reply.all(`id="([^"]*)-notes">\s*<p class="problem"`))); !slices.Equal(got, want) {
		t.Errorf("problems stand by %v, want %v", got, want)
	}
	reply.has("line 1 has no =", "1A is not a variable")
	for input, want := range map[string]string{"roles[0].gpus": "two", "roles[0].name": "Bad Name", "max_duration": "soon"} {
		if got := reply.input(input); got != want {
			t.Errorf("%s holds %q, want %q", input, got, want)
		}
	}
	if jobs := s.storedJobs(); len(jobs) > 0 {
		t.Errorf("stored %+v", jobs)
	}
}

func TestRefusedTaskStoresNoCode(t *testing.T) {
	s := newSite(t)
	uploadID := func(in *site) string {
		draft := must(in.Files.NewDraft(t.Context(), in.admin.caller, "default"))
		must(0, draft.AddFile(t.Context(), "train.py", strings.NewReader("print(1)")))
		return must(draft.Commit(t.Context())).ID
	}
	id := uploadID(newSite(t)) // the same files get the same id
	stored := func() bool { return must(s.db.Read(t.Context()).HasUpload(1, s.admin.caller.UserID, id)) }
	inputs := []string{"name", "job", "command", "true", "files:train.py", "print(1)", "pool"}

	s.admin.createTask(append(inputs, "missing")...).expect(http.StatusUnprocessableEntity).has("Choose the files again")
	s.admin.createTask(append(inputs, models.LocalPool, "check", "true")...).expect(http.StatusNoContent)
	if stored() || len(s.storedJobs()) > 0 {
		t.Error("a refusal or a check stored something")
	}
	if s.admin.createTask(append(inputs, models.LocalPool)...).expect(http.StatusSeeOther); !stored() {
		t.Error("the accepted form stored no code")
	}
}

func TestTaskThatIsCutOffOrTooLargeIsRefused(t *testing.T) {
	s := newSite(t)
	request := s.admin.taskRequest("name", "job", "command", "true", "files:a", "a", "roles[0].name", "worker")
	body := string(must(io.ReadAll(request.Body)))
	request.Body = io.NopCloser(io.MultiReader(strings.NewReader(body[:strings.LastIndex(body, "Content-Disposition")]), iotest.ErrReader(io.ErrUnexpectedEOF)))
	s.admin.send(request).expect(http.StatusBadRequest)
	s.admin.createTask("name", "job", "command", strings.Repeat("x", maxTaskText)).expect(http.StatusRequestEntityTooLarge)
	s.admin.post("/workspaces", "name", strings.Repeat("x", maxFormBytes)).expect(http.StatusRequestEntityTooLarge)
	if jobs := s.storedJobs(); len(jobs) > 0 {
		t.Errorf("stored %+v", jobs)
	}
}

func TestFormHoldsEveryFieldOfASpec(t *testing.T) {
	env := map[string]string{"LINES": "a\nb\r\n", "SPACED": " a ", "QUOTED": `"a"`, "SINGLE": "'a'", "JSON": `{"a": "b"}`, "EMPTY": "", "PATH": `C:\new`}
	role := jobspec.Role{Name: "ps", Replicas: 2, GPUs: 250, CPUs: 1500, Memory: jobspec.GiB + 1, Command: "serve", Image: "b", Env: env}
	spec := jobspec.Spec{
		Name: "all", Command: "a\n  b", Image: "a", Code: "id", PythonEnv: "/env", Framework: jobspec.JAX, Pool: "p", Priority: 4, Preemptible: true, CheckNodes: true,
		Visibility: jobspec.Shared, Env: env, Roles: []jobspec.Role{role}, Success: jobspec.SuccessPrimary,
		MaxDuration: jobspec.Duration(90 * time.Minute), Restarts: 2, RestartOn: jobspec.RestartOnAny, HangTimeout: jobspec.Duration(time.Second),
		StopGrace: jobspec.Duration(time.Minute),
	}
	role.GPUTypes = []string{"A100", "H100 PCIe"}
	role.SharedMemory, role.Tasks, role.ImageArgs = jobspec.GiB, 3, []string{"--lr", "a b", ""}
	spec.Runtimes = []string{"fabric", "other/1.1.1"}
	spec.Batch = &jobspec.Batch{Dialect: "slurm", Args: []string{"1.10"}, Given: map[string]string{"ntasks": "010"}, Output: "%j.out"}
	spec.Vertex = &jobspec.Vertex{Job: `{"a": 1}`, OutputBase: "gs://b/o"}
	spec.Tags, spec.CodeSource, spec.CodeRef, spec.Secrets = []string{"a b", "c"}, "repo", "v1", []string{"TOKEN", "KEY=OTHER"}
	spec.Datasets = []jobspec.Dataset{{Name: "faces", Version: 2, MountPath: "/d", ReadOnly: true}, {Name: "more"}}
	spec.Pip, spec.Requirements = []string{"a>=1,<2", "b"}, "needs.txt"
	spec.Roles[0], spec.NodeLabels, spec.ExcludeNodes = role, map[string]string{"rack": "r1", "disk": "nvme"}, []string{"n1", "n2"}
	spec.Array, spec.DependsOn = "1-3%2", []jobspec.Dependency{{Job: 1, After: jobspec.AfterSuccess}, {Array: 2, After: jobspec.AfterEnd}}
	for _, filled := range []any{spec, role} {
		for field, value := range reflect.ValueOf(filled).Fields() {
			if value.IsZero() && field.Name != "Args" {
				t.Errorf("set %s here, and give it an input, or a clone loses it", field.Name)
			}
		}
	}
	if got, problems := readTask(form{Values: taskValues(spec)}); len(problems) > 0 || !reflect.DeepEqual(got, spec) {
		t.Errorf("got %v and\n%+v\nwant\n%+v", problems, got, spec)
	}
}

func TestArgumentsBecomeTheSameCommand(t *testing.T) {
	args := []string{"printf", "%s|", "a b", "it's", "$HOME", "", "--lr=0.1", "*", "~", "a\nb"}
	got := string(must(exec.Command("sh", "-c", commandText("", args)).Output()))
	if want := strings.Join(args[2:], "|") + "|"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestCloneKeepsAnotherUsersCode(t *testing.T) {
	s := newSite(t)
	s.admin.createTask("name", "original", "command", "true", "visibility", "workspace", "priority", "9", "files:a.py", "1").expect(http.StatusSeeOther)
	original := s.storedJobs()[0]
	dev := s.member("dev", "developer")
	filled := dev.get(jobPath(original) + "/clone").has(`value="6" selected`).lacks(`<option value="7"`)
	inputs := []string{"name", filled.input("name"), "command", "false", "code", filled.input("code")}

	dev.createTask(inputs...).expect(http.StatusUnprocessableEntity)
	dev.createTask(append(inputs, "original", filled.input("original"))...).expect(http.StatusSeeOther)
	if clone := s.storedJobs()[0]; clone.Owner != "dev" || clone.Name != "original" || clone.Spec.Code != original.Spec.Code || clone.Spec.Command != "false" {
		t.Errorf("the clone is %+v", clone)
	}
}

func TestResumeOffersOnlyThePoolWithTheOutputs(t *testing.T) {
	view := taskView{pools: []client.Pool{{Name: "a"}, {Name: "b"}}, Form: form{Values: url.Values{"pool": {"b"}}}}
	all := view.Options("pool")
	view.Form.Values.Set("resumes", "1")
	if one := view.Options("pool"); len(all) != 2 || !slices.Equal(one, all[1:]) {
		t.Errorf("a new job may go to %v, and a resumed one to %v", all, one)
	}
}

func TestOtherFormsWithFiles(t *testing.T) {
	s := newSite(t)
	send := func(path string, inputs ...string) page {
		request := s.admin.taskRequest(inputs...)
		request.URL.Path = path
		return s.admin.send(request)
	}
	filled := send(home+"/jobs/file", "file_text", "{name: pasted, command: a}", "file:job.yaml", "{name: chosen, command: a}", "file_format", "trainyard")
	if name := filled.expect(http.StatusOK).input("name"); name != "chosen" {
		t.Errorf("the form was filled in from the %s text", name)
	}
	folder := []string{"name", "fabric", "version", "1", "kind", "folder", "path", "/opt/fabric"}
	send(runtimesPath, append(folder, "archive:a.tar", "bytes")...).expect(http.StatusUnprocessableEntity).has("if, and only if")
	send(runtimesPath, folder...).expect(http.StatusSeeOther)
}
