package e2e

import (
	"fmt"
	"net/http"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
)

// emptyScene is what a new server has.
func emptyScene() scene {
	return scene{"{workspace}": {"default"}, "{pool}": {"local"}, "{kind}": {"datasets", "images", "code", "secrets"}}
}

// busyScene fills a server as a few teams would, with long names and with things that have gone wrong.
func busyScene(s *server) scene {
	busy := emptyScene()
	busy["{pool}"] = []string{"local", "basement"}
	busy["{engine}"] = []string{"kubernetes", "docker", "slurm", "lsf"}
	busy["{username}"], busy["{role}"], busy["{storage}"] = []string{"researcher"}, []string{"reviewer", "developer"}, []string{"disk"}
	busy["{runtime}"], busy["{version}"] = []string{"fabric"}, []string{"1.1.0"}

	seedAccount(s)
	researcher := s.member("researcher", "default", "developer")
	visiting := s.member("visiting-researcher-with-a-long-name", "default", "developer", "labeler")
	busy["{kind}/{asset}"] = seedAssets(s)
	busy["{job}"] = seedJobs(researcher, visiting)
	s.admin.create("pools/local/maintenance", `{"kind": "drain", "nodes": ["n4"], "reason": "Firmware of the network cards", "starts_at": %q}`,
		time.Now().AddDate(0, 1, 0).Format(time.RFC3339))
	return busy
}

// create posts JSON to a path below /api/v1, and returns the id in the reply.
func (u *user) create(path, format string, args ...any) string {
	u.t.Helper()
	answer := u.call("POST", "/api/v1/"+path, fmt.Sprintf(format, args...))
	if answer.status >= http.StatusMultipleChoices {
		u.t.Fatalf("POST %s: %s", path, answer.body)
	}
	return fmt.Sprint(answer.object()["id"])
}

func seedAccount(s *server) {
	admin := s.admin
	admin.call("PATCH", "/api/v1/pools/local", `{"allow_unisolated": true}`).expect(http.StatusOK)
	checked := admin.create("pools/local/checks", `{"settings": {"skip": ["metadata", "all-reduce"], "accelerator": "Ascend"}}`)
	admin.create("workspaces", `{"name": "speech", "description": "Recognition and synthesis, in forty languages"}`)
	admin.create("workspaces", `{"name": "multimodal-foundation-models-research"}`)
	admin.call("PUT", "/api/v1/workspaces/speech/quotas/local", `{"gpus": 0, "max_gpus": 16, "max_user_gpus": 8, "max_run_time": "48h"}`).expect(http.StatusOK)
	admin.create("pools", `{"name": "basement", "engine": "docker", "settings": {"hosts": ["unix://%s/none"]}}`, s.dataDir)
	admin.call("PUT", "/api/v1/mappings", `{"kind": "queue", "name": "normal", "target": "local"}`).expect(http.StatusOK)
	admin.create("tokens", `{"name": "laptop"}`)
	for _, version := range []string{"1.1.0", "1.1.1"} {
		admin.create("runtimes/fabric/versions", `{"version": %q, "kind": "folder", "path": "/usr/share", "description": "Collectives for the network cards"}`, version)
	}
	admin.create("workspaces/default/roles", `{"name": "reviewer", "description": "Reads every job", "levels": {"jobs": "own"}}`)
	admin.create("workspaces/default/service-accounts", `{"name": "nightly", "roles": ["developer"]}`)
	admin.create("workspaces/default/service-accounts/nightly/tokens", `{"name": "pipeline"}`)
	working, broken := newReceiver(s), newReceiver(s)
	broken.with(func() { broken.down = true })
	admin.create("workspaces/default/channels", `{"name": "alerts", "kind": "slack", "target": %q}`, working.url)
	admin.create("workspaces/default/channels", `{"name": "pager", "kind": "webhook", "target": %q}`, broken.url)
	// Or else its jobs would compete with the scene's.
	eventually(s.t, "the readiness check to end", func() bool {
		return decodeJSON[client.Check](s.t, admin.call("GET", "/api/v1/pools/local/checks/"+checked, "").body).EndedAt != nil
	})
}

// seedAssets returns the path of one of each kind.
func seedAssets(s *server) (paths []string) {
	s.putOnStorage("default/imagenet/labels", "cat")
	s.registerStorage("default")
	for _, asset := range [][2]string{
		{"datasets", `"name": "imagenet-21k-winter-release", "storage": "disk", "path": "imagenet", "description": "Resized to 256 pixels"`},
		{"images", `"name": "pytorch", "image": "registry.invalid/research/pytorch:2.10.0-cuda12.8-cudnn9-devel"`},
		{"code", `"name": "trainer", "url": "https://git.invalid/research/trainer.git"`},
		{"secrets", `"name": "HF_TOKEN", "value": "a secret value"`},
	} {
		paths = append(paths, asset[0]+"/"+s.admin.create("workspaces/default/assets/"+asset[0], `{"visibility": "workspace", %s}`, asset[1]))
	}
	return paths
}

const (
	trainingScript = `mkdir -p "$TRAINYARD_OUTPUT_DIR/checkpoints"; echo '{}' > "$TRAINYARD_OUTPUT_DIR/config.json"
awk 'BEGIN { srand(ENVIRON["RANK"]); for (i = 1; i <= 30; i++) printf "step %d loss %.4f lr %.1e\n", i * 100, 0.8 + 9 / (i + 2) + rand() / 5, 3e-4 / i }'
printf '\e[33mWarning:\e[0m the data loader is slower than the GPU\n' >&2
`
	outOfMemory = `echo 'torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB. GPU 0 has a total capacity of 79.15 GiB of which 1.02 GiB is free.' >&2; exit 1`
)

// seedJobs returns the ids of one that runs after a crash, one that has failed and one that waits.
func seedJobs(researcher, visiting *user) []string {
	submit := func(u *user, name, command string, replicas, gpus int, change func(*jobspec.Spec)) job {
		spec := withGPUs(gpus, shell(command, replicas))
		spec.Name, spec.MaxDuration = name, jobspec.Duration(12*time.Hour)
		if change != nil {
			change(&spec)
		}
		return u.submit(spec)
	}
	submit(researcher, "tokenize-corpus", "echo done", 1, 0, nil).awaitState(client.Succeeded)
	failed := submit(visiting, "llama-70b-sft_lr3e-4_bs512_seq8192_zero3_offload_flashattention_ablation_without_warmup_v2",
		trainingScript+`[ $RANK = 0 ] && exec sleep 3600; `+outOfMemory, 2, 4, func(spec *jobspec.Spec) { spec.Tags = []string{"ablation", "paper"} })
	failed.awaitState(client.Failed)
	submit(researcher, "eval-harness", `echo "ModuleNotFoundError: No module named 'lm_eval'" >&2; exit 1`, 1, 1, nil).awaitState(client.Failed)
	stopped := submit(researcher, "notebook", "sleep 3600", 1, 1, nil)
	stopped.stop()
	stopped.awaitState(client.Stopped)

	running := submit(researcher, "resnet-baseline", `[ $TRAINYARD_ATTEMPT$RANK = 11 ] && kill -SEGV $$; [ $TRAINYARD_ATTEMPT = 1 ] && exec sleep 3600
`+trainingScript+"sleep 3600", 2, 8, func(spec *jobspec.Spec) { spec.Restarts, spec.Tags = 2, []string{"baseline"} })
	running.awaitLine("data loader")
	researcher.call("POST", running.path()+"/stacks", "").expect(http.StatusOK)
	submit(visiting, "whisper-finetune", "sleep 3600", 1, 3, nil).awaitState(client.Running)
	waiting := submit(researcher, "pretrain-mixture-of-experts", "true", 3, 8, nil)
	waiting.await("a reason to wait", func(now client.Job) bool { return now.Waiting != nil && now.Waiting.Position != nil })
	submit(researcher, "sweep", "true", 1, 1, func(spec *jobspec.Spec) {
		spec.Array, spec.DependsOn = "0-2", []jobspec.Dependency{waiting.ends("")}
	})
	return []string{running.arg(), failed.arg(), waiting.arg()}
}
