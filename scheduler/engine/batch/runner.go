package batch

import (
	"context"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/runner"
	"github.com/trainyard/trainyard/runner/keeper"
	"github.com/trainyard/trainyard/scheduler/engine"
)

// unusedRunnerDays is how long a copy of the runner stays after the last submit that used it.
const unusedRunnerDays = 90

func (a *unixAccount) runnerFile(program engine.Program) string {
	return fmt.Sprintf("%s/trainyard-%.16s", a.root, program.SHA256)
}

// copyRunner puts a build in the user's folder, where no other user can change it.
func (a *unixAccount) copyRunner(ctx context.Context, program engine.Program) error {
	a.copying.Lock()
	defer a.copying.Unlock()
	target := a.runnerFile(program)
	if result, err := a.execute(ctx, false, "[ -x "+target+" ]"); err != nil || result.Status == 0 {
		return err
	}
	file, err := os.Open(program.Path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	script := fmt.Sprintf(`t=%[1]s.$$; cat >$t && echo "%[2]s  $t" | sha256sum -c - && chmod 700 $t && mv -f $t %[1]s || { rm -f $t; exit 1; }; `+
		`find %[3]s -maxdepth 1 -name "trainyard-*" -mtime +%[4]d -delete; exit 0`, target, program.SHA256, a.root, unusedRunnerDays)
	result, err := a.pipe(ctx, []string{"/bin/sh", "-c", script}, file)
	if err == nil && result.Status != 0 {
		err = Failure("the copy", result)
	}
	if err != nil {
		return fmt.Errorf("copy the runner to %s: %w", a.root, err)
	}
	return nil
}

// bootOf returns the settings of one runner, short of what its keeper adds.
func (e *Engine) bootOf(a *unixAccount, attempt engine.Attempt, request Request, at int) (runner.Boot, error) {
	instance := attempt.Instances[at]
	boot := runner.Boot{
		URL: e.site.RunnerURL, CA: e.site.RunnerCA, Token: instance.Token, Interface: e.settings.Interface, ClusterLaunch: e.manager.Dialect(),
		ClusterGPUs: gpusOf(instance) > 0, Folders: runner.Folders{Output: e.outputOf(a, attempt.Job)},
	}
	if request.Launches && at == 0 {
		// The cluster's launchers start their tasks with the same folder and packages on every node.
		boot.Folders.Dir = path.Join(request.Dir, keeper.FirstDir)
	}
	switch {
	case request.Script == nil:
	case request.Script.Dialect == jobspec.LSF:
		boot.Env = map[string]string{"LSB_JOBNAME": attempt.Job.Name}
	default:
		boot.Env = map[string]string{"SLURM_JOB_NAME": attempt.Job.Name}
		if instance.Image == "" {
			boot.TasksDir = path.Join(request.Dir, keeper.TasksDir)
		}
	}
	if instance.Image != "" && e.settings.Containers != Pyxis {
		boot.Entrypoint = []string{"/.singularity.d/runscript"}
	}
	for _, mount := range attempt.Mounts {
		volume := mount.Volume()
		own := path.Join(volume.Root, volume.Folder, volume.Path)
		if !mount.Optional && instance.Image == "" && mount.Target != own {
			return boot, Refuse("%s cannot appear at %s, since only containers have mounts on this pool; set its mount_path to %s, or give the job an image", mount.Label, mount.Target, own)
		}
		boot.Sandbox.Volumes = append(boot.Sandbox.Volumes, volume)
	}
	return boot, nil
}

// containerOf returns the command that runs its further arguments in an instance's image.
func (e *Engine) containerOf(instance engine.Instance) ([]string, error) {
	image := instance.Image
	isName := !path.IsAbs(image) && !strings.Contains(image, "://")
	switch {
	case image == "":
		return nil, nil
	case e.settings.Containers == "":
		return nil, Refuse("this pool runs no container images; leave the image out")
	case e.settings.Containers == Pyxis:
		// Enroot parts a registry from a name by #.
		if registry, name, ok := strings.Cut(image, "/"); ok && isName && strings.ContainsAny(registry, ".:") && !strings.Contains(image, "#") {
			image = registry + "#" + name
		}
		return slices.Concat([]string{
			"srun", "--overlap", "--whole", "--nodes=1", "--ntasks=1", "--nodelist=" + keeper.NodeName, "--mpi=none", "--cpu-bind=none",
			"--container-image=" + image, "--container-mounts=" + keeper.Binds,
		}, e.settings.ContainerOptions), nil
	case isName:
		image = "docker://" + image
	}
	args := []string{e.settings.Containers, "exec", "--bind", keeper.Binds}
	if gpusOf(instance) > 0 {
		args = append(args, "--nv")
	}
	return slices.Concat(args, e.settings.ContainerOptions, []string{"--", image}), nil
}
