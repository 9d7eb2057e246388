package container

import (
	"maps"
	"slices"
	"testing"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/scheduler/engine"
)

func TestCheckNamesEachWrongSetting(t *testing.T) {
	good := Settings{DefaultImage: "pytorch/pytorch:2.10", Env: map[string]string{"NCCL_DEBUG": "WARN"}, OutputPath: "/mnt/out/"}
	for _, settings := range []Settings{{}, good} {
		if wrong := settings.Check(); len(wrong) > 0 {
			t.Errorf("%+v: %v", settings, wrong)
		}
	}
	wrong := Settings{
		DefaultImage: "two words", Env: map[string]string{"1A": ""}, OutputPath: "out", ServerOutputPath: "/a/../b", SharedMemory: -1,
	}.Check()
	want := []string{"default_image", "env", "output_path", "server_output_path", "shared_memory"}
	if !slices.Equal(slices.Sorted(maps.Keys(wrong)), want) {
		t.Errorf("got %v", wrong)
	}
}

func TestSharedMemoryIsTheJobsThenThePools(t *testing.T) {
	const gi = jobspec.GiB
	for _, c := range []struct{ job, pool, memory, want jobspec.Size }{
		{2 * gi, 4 * gi, 8 * gi, 2 * gi}, {0, 4 * gi, 8 * gi, 4 * gi}, {0, 0, 8 * gi, 8 * gi}, {0, 0, 0, gi},
	} {
		if got := (Settings{SharedMemory: c.pool}).SharedMemoryFor(engine.Instance{SharedMemory: c.job, Memory: c.memory}); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestAResumedJobKeepsItsOutputFolder(t *testing.T) {
	job := engine.Job{ID: 9, WorkspaceID: 2, OutputID: 7}
	if got := (Settings{ServerOutputPath: "/mnt/out"}).ServerOutputDir(engine.Site{Mark: "ty-1"}, job); got != "/mnt/out/ty-1/2/7" {
		t.Errorf("got %q", got)
	}
	if got := (Settings{OutputPath: "/mnt/out"}).ServerOutputDir(engine.Site{Mark: "ty-1"}, job); got != "" {
		t.Errorf("the server has no such folder, but got %q", got)
	}
}
