package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// wrapper is what people write around the commands. Its job waits at $GATE.
const wrapper = `set -eux
trainyard compat install --shadow "$HOME/bin"
PATH=$HOME/bin:$PATH
printf '#!/bin/bash\n#SBATCH -N 2 --gres=gpu:1\necho "$1 $LR ${TRAINYARD_TOKEN-none} ${HF_TOKEN-none} $SLURM_JOB_NUM_NODES"\n' >job.sh
first=$(LR=0.1 HF_TOKEN=x sbatch --parsable job.sh 'a b')
array=$(sbatch --parsable -d "afterok:$first" -a 1-2 --wrap 'echo $SLURM_ARRAY_TASK_ID')
while [ -n "$(squeue -h -j "$array" -o %T)" ]; do sleep 0.1; done
test "$(cat "slurm-$first.out" "slurm-${array}_2.out")" = $'a b 0.1 none none 2\n2'
test "$(sbatch -Q --wait --wrap 'exit 3' || echo $?)" = 3
test "$(squeue -h -u "$USER" -t F -o %j)" = wrap

id() { sed -n 's/^Job <\([0-9]*\)> is submitted to default queue <local>.$/\1/p'; }
held=$(printf '#BSUB -J held\necho begun\n%s\n' "$GATE" | bsub | id)
after=$(bsub -w "ended($held)" -o %J.out echo '$LSB_JOBID' | id)
until bpeek "$held" | grep -x begun; do sleep 0.1; done
until bjobs -p | grep "needs job $held"; do sleep 0.1; done
test "$(bkill -J held)" = "Job <$held> is being terminated"
# No command asks for this file.
until grep -x "$after" "$after.out"; do sleep 0.1; done
test "$(bpeek -f "$after")" = $'<< output from stdout >>\n'"$after"
test "$(bjobs -noheader -o stat "$held" "$after")" = $'EXIT\nDONE'
test "$(bsub -K -oo k.out 'echo waited; exit 4' >/dev/null || echo $? "$(cat k.out)")" = '4 waited'

held=$(sbatch --parsable -o /dev/null -J doomed --wrap "$GATE")
scancel -n doomed
until [ "$(squeue -h -t all -j "$held" -o %T)" = CANCELLED ]; do sleep 0.1; done
bqueues | grep '^local .*Open:Active'
`

// An admin's scripts run in place, and a member's in an upload.
func TestBatchCommandsThroughLinks(t *testing.T) {
	t.Parallel()
	s := startServer(t, withFlags("--simulate", "4x8"))
	needNamespaces(t, s)
	for name, u := range map[string]*user{"admin": s.admin, "ada": s.member("ada", "default", "developer")} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cli, bin := u.during(t).command(), t.TempDir()
			check(t, os.Symlink(cli.Path, filepath.Join(bin, "trainyard")))
			cmd := exec.Command("bash", "-c", wrapper)
			cmd.Dir, cmd.Env = cli.Dir, append(cli.Env, "PATH="+bin+":"+os.Getenv("PATH"), "USER=someone", "GATE="+newGate(t).wait)
			run := startProgram(t, cmd)
			if status := run.wait(); status != 0 || strings.Contains(run.output(), "runs in a copy") != (name == "ada") {
				t.Fatalf("the wrapper exited with %d:\n%s", status, tail(run.output(), 40))
			}
		})
	}
}
