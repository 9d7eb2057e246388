package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/e2e/testbed"
	"github.com/trainyard/trainyard/internal/testenv"
)

// withCondaEnvironment gives the server's user an environment named demo, whose activation leaves a mark.
func withCondaEnvironment(s *server) {
	prefix := filepath.Join(s.home, "micromamba", "envs", "demo")
	for _, dir := range []string{"bin", "conda-meta", "etc/conda/activate.d"} {
		check(s.t, os.MkdirAll(filepath.Join(prefix, dir), 0o755))
	}
	check(s.t, os.WriteFile(prefix+"/etc/conda/activate.d/mark.sh", []byte("export MARK=activated\n"), 0o644))
}

// TestScripts has the cases that share a server. An admin's scripts run in place, and a member's in an upload.
func TestScripts(t *testing.T) {
	t.Parallel()
	s := startServer(t, withFlags("--simulate", "4x8"), withCondaEnvironment)
	needNamespaces(t, s)
	member := s.member("ada", "default", "developer")
	for name, test := range map[string]func(t *testing.T, admin, member *user){
		"the LSF example in place":         func(t *testing.T, admin, _ *user) { lsfExampleRuns(t, admin) },
		"the LSF example uploaded":         func(t *testing.T, _, member *user) { lsfExampleRuns(t, member) },
		"blaunch and ddlrun without MPI":   lsfLaunchers,
		"srun's streams":                   srunStreams,
		"several steps":                    severalSteps,
		"files reach peers and come back":  filesTravel,
		"a remote failure is named":        remoteFailure,
		"a stop reaches every task":        stopReachesTasks,
		"warnings before the limit":        warningSignals,
		"arrays":                           arraysOfScripts,
		"where a script runs":              whereScriptsRun,
		"no path leads out of the sandbox": pathsStayInside,
		"shells, modules and environments": shellsAndModules,
		"srun torchrun":                    srunTorchrun,
		"Open MPI":                         openMPI,
		"Vertex variables":                 vertexVariables,
		"Vertex TensorFlow":                vertexTensorFlow,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, s.admin.during(t), member.during(t))
		})
	}
}

func lsfExampleRuns(t *testing.T, u *user) {
	testenv.Program(t, "python3")
	s := u.follow(u.example("lsf-ddlrun"), "job.lsf", "-e", "ENVIRONMENT=demo").succeeds()
	s.expectSixRanks(filepath.Join(u.server.home, "micromamba/envs/demo"))
}

func (s followed) expectSixRanks(environment string) {
	t := s.user.t
	t.Helper()
	for rank := range 6 {
		instance := fmt.Sprint("worker-", rank/2)
		want := fmt.Sprintf("rank %d of 6, local rank %d on %s, through launch.sh, in %s", rank, rank%2, instance, environment)
		if !slices.Contains(s.texts(instance), want) {
			t.Errorf("%s lacks %q in %q", instance, want, s.texts(instance))
		}
	}
	file := "ranks." + s.arg()
	s.expectFileLikeLog(file)
	if lines := s.fileLines(file); !strings.Contains(strings.Join(lines, "\n"), "no module site_mpi") || !strings.HasPrefix(lines[len(lines)-1], "job "+s.arg()+" ran on ") {
		t.Errorf("%s has %q", file, lines)
	}
}

// scriptsRunOnDocker runs the LSF example where instances share no disk, in an image with nothing but BusyBox.
func scriptsRunOnDocker(t *testing.T, bed *testbed.Docker) {
	server := startServerForDocker(t)
	server.addDockerPool(bed, "lab", nil)
	server.addDockerPool(bed, "diskless", map[string]any{"output_path": "", "server_output_path": ""})
	image := server.admin.folderWith("bin/python3", `#!/bin/sh
echo "rank $OMPI_COMM_WORLD_RANK of $OMPI_COMM_WORLD_SIZE, local rank $OMPI_COMM_WORLD_LOCAL_RANK on $TRAINYARD_INSTANCE, through $STARTED_BY, in $CONDA_PREFIX"
`, "opt/conda/envs/base/conda-meta/history", "")
	check(t, os.Chmod(image+"/bin/python3", 0o755))
	for host := range testbed.DockerHosts {
		bed.Build(t, host, "localhost/scripts:1", image, "FROM "+testbed.DockerImage+"\nCOPY . /")
	}
	// The bed has only this machine's CPUs to hand out.
	for _, pool := range []string{"lab", "diskless"} {
		admin := server.admin
		admin.follow(admin.example("lsf-ddlrun"), "job.lsf", "--pool", pool, "--image", "localhost/scripts:1", "--cpus", "0.5").succeeds().expectSixRanks("/opt/conda/envs/base")
	}
	s := server.admin.follow(server.admin.folderWith("job.sh", "#!/bin/sh\n#SBATCH -N 2 --gres=gpu:8\necho written >note; srun -w worker-1 cat note"),
		"job.sh", "--pool", "lab").succeeds()
	s.expectTexts("worker-1", "written")
	if now := s.get(); now.Instances[0].Node == now.Instances[1].Node {
		t.Errorf("both instances ran on one host: %+v", now.Instances)
	}
}

func lsfLaunchers(t *testing.T, _, u *user) {
	s := u.follow(u.folderWith("job.lsf", `#BSUB -n 4 -R "span[ptile=2]" -gpu "num=2" -oo logs/%J.out -eo logs/%J.err
echo $LSB_HOSTS / $LSB_MCPU_HOSTS / $(cat $LSB_DJOB_HOSTFILE) / $LSB_DJOB_NUMPROC $LSB_JOBINDEX ${RANK-none}
echo $(blaunch 'echo $LSF_PM_TASKID@$HOSTNAME' | sort)
blaunch -z worker-1 printf '<%s>' 'a b' '$HOME' ''; echo
blaunch worker-1 'echo complaint >&2; exit 5'; echo status $?
echo $(pdsh -w 'worker-[0-1]' echo %n | sort) $(ssh -o BatchMode=yes ada@worker-1 hostname)
PATH=$TRAINYARD_LAUNCH/bin
echo "$(ddlrun /bin/sh -c 'echo $RANK/$WORLD_SIZE/$LOCAL_RANK/$HOSTNAME' | /usr/bin/sort | /usr/bin/xargs /bin/echo)"
echo "$(jsrun -n 2 -r 1 -a 1 -g 1 /bin/sh -c 'echo $JSM_NAMESPACE_RANK/$HOSTNAME/${#CUDA_VISIBLE_DEVICES}' | /usr/bin/sort | /usr/bin/xargs /bin/echo)"
ddlrun /bin/sh -c '[ $RANK != 3 ] || exit 6; exec /bin/sleep 600' 2>/dev/null; echo status $?
`), "job.lsf").succeeds()
	want := []string{
		"worker-0 worker-0 worker-1 worker-1 / worker-0 2 worker-1 2 / worker-0 worker-0 worker-1 worker-1 / 4 0 none",
		"1@worker-0 2@worker-0 3@worker-1 4@worker-1", "<a b><$HOME><>", "status 5", "worker-0: 0 worker-1: 1 worker-1",
		"0/4/0/worker-0 1/4/1/worker-0 2/4/0/worker-1 3/4/1/worker-1", "0/worker-0/1 1/worker-1/1", "status 6",
	}
	if got := s.fileLines("logs/" + s.arg() + ".out"); !slices.Equal(got, want) {
		t.Errorf("the output file has\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
	if got := s.fileLines("logs/" + s.arg() + ".err"); !slices.Equal(got, []string{"complaint", "blaunch: worker-1: task 0: exited with code 5"}) {
		t.Errorf("the error file has %q", got)
	}
	s.expectTexts("worker-1", "<a b><$HOME><>", "complaint")
}

func srunStreams(t *testing.T, u, _ *user) {
	s := u.followSlurm("-N 2 --ntasks-per-node=2", `exec 2>&1
echo $SLURM_JOB_NODELIST $(scontrol show hostnames) $SLURM_NTASKS $SLURM_TASKS_PER_NODE "$@"
export GIVEN=given; unset MASTER_PORT
srun -l sh -c 'echo $SLURM_PROCID $SLURM_LOCALID $SLURMD_NODENAME $GIVEN ${MASTER_PORT-unset}'
echo captured $(srun -n 2 hostname | sort)
echo fed | srun -n 2 sed 's/^/was /'
args=('a b' '' '$HOME' $'\xff\n' '*' : --)
[ "$(srun -w worker-1 -n 1 printf '%s|' "${args[@]}")" = "$(printf '%s|' "${args[@]}")" ] && echo same arguments
head -c 5000000 /dev/urandom >$TMPDIR/noise; srun -w worker-1 -n 1 cat <$TMPDIR/noise | cmp - $TMPDIR/noise && echo same bytes
srun -w worker-1 -n 1 yes | head -n 1
srun -n 2 -o 'task-%t.txt' hostname; cat task-1.txt
srun -w worker-1 -n 1 sh -c 'kill -SEGV $$'; echo status $?
srun -w worker-1 -n 1 no-such-program 2>/dev/null; echo status $?
srun -w elsewhere true
srun -w worker-1 -n 1 sh -c 'trap "exit 9" USR1; touch ready; while :; do sleep 0.1; done' 2>/dev/null &
until [ -e ready ]; do sleep 0.05; done; kill -USR1 $!; wait $!; echo status $?
`, "--", "an argument").succeeds()
	s.expectSorted("worker-1", "2: 2 0 worker-1 given unset", "3: 3 1 worker-1 given unset", "was fed")
	s.expectSorted("worker-0", "worker-[0-1] worker-0 worker-1 4 2(x2) an argument", "0: 0 0 worker-0 given unset", "1: 1 1 worker-0 given unset",
		"captured worker-0 worker-1", "was fed", "same arguments", "same bytes", "y", "worker-1", "srun: worker-1: task 0: ended by SIGSEGV", "status 139",
		"status 127", `srun: error: "elsewhere" is not one of the job's hosts, which are worker-[0-1]`, "status 9")
	s.expectFileLikeLog("out")

	flood := u.followSlurm("-N 2 --ntasks-per-node=2", `echo first; srun sh -c 'seq -f "$SLURM_PROCID %g" 5000'; echo last`).succeeds()
	flood.expectFileLikeLog("out")
	if lines := flood.fileLines("out"); len(lines) != 20002 || lines[0] != "first" || lines[20001] != "last" {
		t.Errorf("the file has %d lines, from %q to %q", len(lines), lines[0], lines[len(lines)-1])
	}
}

func severalSteps(t *testing.T, u, _ *user) {
	gate := newGate(t)
	s := u.followSlurm("-N 2 --ntasks-per-node=2 --gres=gpu:2", `for step in 1 2 3 4 5; do
  srun --exclusive -N1 -n1 --gres=gpu:1 bash -c 'echo on $HOSTNAME/$CUDA_VISIBLE_DEVICES; `+gate.wait+`' &
done; wait`)
	gate.awaitArrivals(4)
	s.awaitLine("the step waits")
	places := func() []string {
		return slices.DeleteFunc(s.texts(), func(text string) bool { return !strings.HasPrefix(text, "on ") })
	}
	eventually(t, "four steps' lines", func() bool { return len(places()) >= 4 })
	if first := places(); len(first) != 4 || len(slices.Compact(slices.Sorted(slices.Values(first)))) != 4 || strings.Contains(strings.Join(first, ""), ",") {
		t.Errorf("the steps ran at once %q", first)
	}
	gate.open()
	if s.succeeds(); len(places()) != 5 {
		t.Errorf("the steps ran %q", places())
	}
}

func filesTravel(t *testing.T, _, u *user) {
	s := u.follow(u.folderWith("old", "old\n", "gone", "", "job.sh", `#!/bin/bash -e
#SBATCH -N 2 -o out --requeue
[ "$SLURM_SUBMIT_DIR" = "$PWD" ]
mkdir -p deep/er; echo new >deep/er/file; ln -s deep/er/file link; echo changed >old; rm gone
srun -w worker-1 sh -c 'cat link old; ls gone 2>/dev/null; echo result >from-peer'
cat from-peer
`), "job.sh").succeeds()
	s.expectTexts("worker-1", "new", "changed")
	s.expectTexts("worker-0", "result")
	s.expectFileLikeLog("out")
	if kept := u.call("GET", s.path()+"/outputs/file?path=work/from-peer", "").expect(200).body; kept != "result\n" || s.fileLines("old")[0] != "old" {
		t.Errorf("the outputs have %q, and the submitted folder %q", kept, s.fileLines("old"))
	}

	again := u.followSlurm("", `[ -e checkpoint ] || { echo saving; touch checkpoint; kill -SEGV $$; }; echo resumed $SLURM_RESTART_COUNT`, "--restarts", "1").succeeds()
	if got := again.fileLines("out"); !slices.Equal(got, []string{"saving", "resumed 1"}) {
		t.Errorf("two attempts wrote %q", got)
	}
}

func remoteFailure(t *testing.T, _, u *user) {
	for task, want := range map[string]client.Verdict{
		`echo "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB" >&2; exit 1`: {Instance: "worker-2", Cause: "gpu_memory"},
		`kill -SEGV $$`: {Instance: "worker-2", Cause: "crash"},
		`exit 0`:        {Instance: "worker-0", Cause: "user_error"},
	} {
		s := u.followSlurm("-N 3", "srun -w worker-1 false; srun -K sh -c '[ $SLURM_PROCID = 2 ] || exit 0; "+task+"' && exit 4")
		if got := s.awaitState(client.Failed).Verdict; got.Instance != want.Instance || got.Cause != want.Cause || s.cli.wait() != 1 {
			t.Errorf("%s: the verdict is %+v", task, got)
		}
		s.expectFileLikeLog("out")
	}
}

func stopReachesTasks(t *testing.T, _, u *user) {
	gate := newGate(t)
	s := u.followSlurm("-N 2", `srun bash -c 'trap "echo saved on $HOSTNAME; exit" TERM; { `+gate.wait+`; } & wait'`)
	gate.awaitArrivals(2)
	s.stop()
	s.cli.wait()
	s.expectTexts("worker-1", "saved on worker-1")
	if !slices.Contains(s.fileLines("out"), "saved on worker-1") {
		t.Errorf("the file has %q", s.fileLines("out"))
	}
}

func warningSignals(t *testing.T, _, u *user) {
	// The traps are set long before: the signal comes 8 s after the start.
	const task = `trap 'echo task warned; exit' USR1 USR2; while :; do sleep 600 & wait; done`
	toScript := u.followSlurm("-N 2 -t 2 --signal=B:USR1@112", "trap 'echo script warned; exit 0' USR1\nsrun -w worker-1 bash -c \""+task+"\" 2>/dev/null & wait")
	toTasks := u.followSlurm("-N 2 -t 2 --signal=USR1@112", "trap 'echo script warned' USR1\nsrun -w worker-1 bash -c \""+task+"\"")
	atLimit := u.follow(u.folderWith("job.lsf", "#BSUB -n 2 -R span[ptile=1]\ntrap 'echo script warned' USR2\nblaunch worker-1 \""+task+"\""), "job.lsf", "--max-duration", "8s")
	toScript.succeeds().expectTexts("worker-0", "script warned")
	toScript.expectTexts("worker-1")
	toTasks.succeeds().expectTexts("worker-0")
	toTasks.expectTexts("worker-1", "task warned")
	if verdict := atLimit.awaitState(client.Failed).Verdict; verdict.Cause != "time_limit" {
		t.Errorf("the verdict is %+v", verdict)
	}
	atLimit.expectTexts("worker-0", "script warned")
	atLimit.expectTexts("worker-1", "task warned")
}

func arraysOfScripts(t *testing.T, admin, member *user) {
	slurm := member.follow(member.folderWith("job.sh", "#!/bin/sh\n#SBATCH -J sweep -a 2-6:4 -o %x-%A_%3a.out\n"+
		"echo $SLURM_ARRAY_JOB_ID $SLURM_ARRAY_TASK_ID $SLURM_ARRAY_TASK_COUNT $SLURM_ARRAY_TASK_STEP"), "job.sh").succeeds()
	if got := slurm.fileLines("sweep-" + slurm.arg() + "_006.out"); !slices.Equal(got, []string{slurm.arg() + " 6 2 4"}) {
		t.Errorf("the last element wrote %q", got)
	}
	lsf := admin.follow(admin.folderWith("logs/keep", "", "job.lsf", "#BSUB -J sweep[1-2] -o logs\necho $LSB_JOBID $LSB_JOBINDEX $LSB_JOBNAME"), "job.lsf").succeeds()
	if got := lsf.fileLines("logs/" + lsf.arg() + ".2.out"); !slices.Equal(got, []string{lsf.arg() + " 2 sweep[2]"}) {
		t.Errorf("the last element wrote %q", got)
	}
}

func whereScriptsRun(t *testing.T, admin, member *user) {
	inPlace := admin.followSlurm("", "pwd -P >where; readlink -f $SLURM_SUBMIT_DIR").succeeds()
	dir, err := filepath.EvalSymlinks(inPlace.dir)
	check(t, err)
	if inPlace.expectTexts("worker-0", dir); inPlace.fileLines("where")[0] != dir || inPlace.get().Spec.Code != "" {
		t.Errorf("it ran in %q, with the upload %q", inPlace.fileLines("where"), inPlace.get().Spec.Code)
	}

	hidden := member.followSlurm("", "touch intruder", "--in-place")
	hidden.expectFailedStart("is not one that this job can see")
	if files, _ := os.ReadDir(hidden.dir); hidden.cli.wait() != 1 || len(files) != 1 {
		t.Errorf("a member's job left %v in a folder that its sandbox hides", files)
	}

	cmd := member.command("job", "submit", "job.sh", "--follow")
	cmd.Dir = member.folderWith(".ssh/id_rsa", "secret", "job.sh", "#!/bin/sh\n#SBATCH -o out\necho has $(ls -A)")
	cmd.Env = append(cmd.Env, "HOME="+cmd.Dir)
	home := followed{job: job{user: member}, dir: cmd.Dir, cli: startProgram(t, cmd)}.succeeds()
	if got := home.fileLines("out"); !slices.Equal(got, []string{"has out"}) || !strings.Contains(home.cli.output(), "home folder is not uploaded") {
		t.Errorf("from a home folder the script wrote %q, and the CLI %s", got, home.cli.output())
	}
}

// pathsStayInside names the runner's own files where a script may name a path that the runner follows.
func pathsStayInside(t *testing.T, _, u *user) {
	s := u.followSlurm("", `for fd in $(seq 3 30); do
  srun -D /proc/self/fd/$fd sh -c '[ . -ef "$SLURM_SUBMIT_DIR" ] && echo its own folder || echo outside' 2>/dev/null
done | sort -u`)
	s.succeeds().expectTexts("worker-0", "its own folder")
	for _, path := range []string{"/proc/self/mem", "/proc/self/exe"} {
		u.followSlurm("-i "+path, "true").expectFailedStart("the script's input cannot be read")
	}
}

func shellsAndModules(t *testing.T, _, u *user) {
	const text = "\n#SBATCH -N 2\nset -eu\nmodule purge; ml absent; conda activate demo; srun -w worker-1 printenv MARK\n"
	for _, interpreter := range []string{"#!/bin/sh", "#!/bin/bash -l", "#!/usr/bin/env bash", "#!/elsewhere/bin/bash -"} {
		u.follow(u.folderWith("job.sh", interpreter+text), "job.sh").succeeds().expectTexts("worker-1", "activated")
	}
	u.follow(u.folderWith("job.sh", "#!/bin/cat\n#SBATCH -N 1\n"), "job.sh").succeeds().expectTexts("worker-0", "#!/bin/cat", "#SBATCH -N 1")
	u.follow(u.folderWith("job.sh", "#!/bin/no-such-shell\n#SBATCH -N 1\ntrue"), "job.sh").expectFailedStart("no-such-shell")

	u.follow(u.folderWith(".profile", "export FROM=profile OWN=profile; PATH=/added:/usr/bin:/bin", "job.lsf", "#BSUB -L /bin/sh\necho $FROM $OWN; [[ $PATH = */bin:*/added:* ]]"),
		"job.lsf", "-e", "HOME=/trainyard/work", "-e", "OWN=job").succeeds().expectTexts("worker-0", "profile job")

	plain := u.submit(shell(`set -e; echo 'conda activate demo; echo $MARK' >inner.sh; bash inner.sh; command -v srun ddlrun | grep trainyard || echo no stand-ins`, 1))
	plain.awaitState(client.Succeeded)
	plain.expectTexts("worker-0", "activated", "no stand-ins")

	_, err := os.Stat("/etc/profile.d/lmod.sh")
	testenv.Need(t, err == nil, "Debian's lmod is not installed")
	u.follow(u.folderWith("modules/base/1.lua", `prepend_path("MODULEPATH", "/trainyard/work/more")`, "more/top/1.lua", `setenv("TOP", "loaded")`,
		"job.sh", "#!/bin/sh -eu\n#SBATCH -N 1\nmodule use modules; module load base top; echo $TOP; ml -top; echo ${TOP-unloaded}"), "job.sh").
		succeeds().expectTexts("worker-0", "loaded", "unloaded")
}

// TestScriptsWithoutNamespaces has instances that share a host name, and have their folders under different paths.
func TestScriptsWithoutNamespaces(t *testing.T) {
	t.Parallel()
	for _, isolation := range []string{"landlock", "none"} {
		t.Run(isolation, func(t *testing.T) {
			t.Parallel()
			admin := startServer(t, withFlags("--isolation", isolation)).admin
			s := admin.followSlurm("-N 2", `echo note >file; srun -w $(scontrol show hostnames | tail -n 1) sh -c 'cat $0; echo $TRAINYARD_INSTANCE' $PWD/file`, "--code", ".")
			s.succeeds().expectTexts("worker-1", "note", "worker-1")
		})
	}
}

func TestAStepOutlivesTheServer(t *testing.T) {
	t.Parallel()
	server, before, after := startServer(t), newGate(t), newGate(t)
	s := server.admin.followSlurm("-N 2", before.wait+"; srun bash -c 'echo $TRAINYARD_INSTANCE; "+after.wait+"'")
	before.awaitArrivals(1)
	server.kill()
	before.open()
	after.awaitArrivals(2)
	server.start()
	after.open()
	s.succeeds().expectTexts("worker-1", "worker-1")
}
