package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
)

func (u *user) submitAfter(command string, dependencies ...jobspec.Dependency) job {
	u.t.Helper()
	spec := shell(command, 1)
	spec.DependsOn = dependencies
	return u.submit(spec)
}

func (j job) ends(ending jobspec.Ending) jobspec.Dependency {
	return jobspec.Dependency{Job: j.id, After: ending}
}

func (j job) expectNeverRan(why string) {
	j.user.t.Helper()
	now := j.awaitState(client.Failed)
	if now.Attempt != 0 || now.Verdict.Cause != "dependency" || !strings.Contains(now.Verdict.Message, why) {
		j.user.t.Errorf("job %d ended in attempt %d with %+v, want %q", j.id, now.Attempt, now.Verdict, why)
	}
}

// elements returns the jobs of the array that starts with this one, in the order of their indexes.
func (j job) elements() (jobs []job) {
	j.user.t.Helper()
	list, err := j.user.Jobs(j.user.t.Context(), j.user.workspace, client.JobFilter{Array: j.id})
	check(j.user.t, err)
	for _, element := range slices.Backward(list.Jobs) {
		jobs = append(jobs, job{j.user, element.ID})
	}
	return jobs
}

func TestDependenciesReleaseAndEndChains(t *testing.T) {
	eachDatabase(t, func(t *testing.T, database serverOption) {
		s := startServer(t, database)
		u, first, last := s.admin, newGate(t), newGate(t)
		good, bad, slow := u.submit(shell(first.wait, 1)), u.submit(shell(first.wait+"; exit 1", 1)), u.submit(shell(last.wait, 1))
		next := u.submitAfter("true", good.ends(""))
		rescue, needless := u.submitAfter("true", bad.ends(jobspec.AfterFailure)), u.submitAfter("true", good.ends(jobspec.AfterFailure))
		doomed := u.submitAfter("true", slow.ends(""), bad.ends(""))
		alsoDoomed, cleanUp := u.submitAfter("true", doomed.ends("")), u.submitAfter("true", doomed.ends(jobspec.AfterEnd))
		both := u.submitAfter("true", good.ends(""), slow.ends(jobspec.AfterEnd))
		if waiting := both.awaitWaiting("dependency", fmt.Sprintf("needs job %d to succeed and job %d to end", good.id, slow.id)); waiting.Position != nil {
			t.Errorf("a job that is held back has place %d", *waiting.Position)
		}

		first.open()
		for _, released := range []job{next, rescue, cleanUp} {
			released.awaitState(client.Succeeded)
		}
		needless.expectNeverRan(fmt.Sprintf("needs job %d to fail, but it succeeded", good.id))
		doomed.expectNeverRan(fmt.Sprintf("needs job %d to succeed, but it failed", bad.id))
		alsoDoomed.expectNeverRan(fmt.Sprintf("needs job %d to succeed", doomed.id))

		// Neither a deletion nor a restart forgets that the first job succeeded.
		check(t, u.DeleteJob(t.Context(), u.workspace, good.id))
		s.shutDown()
		s.start()
		both.awaitWaiting("dependency", fmt.Sprintf("needs job %d to end", slow.id))
		slow.stop()
		both.awaitState(client.Succeeded)

		clone, err := u.Clone(t.Context(), u.workspace, doomed.id)
		check(t, err)
		job{u, clone.ID}.awaitState(client.Succeeded)
	})
}

func TestArrayRunsWithinItsCap(t *testing.T) {
	eachDatabase(t, func(t *testing.T, database serverOption) {
		s := startServer(t, database)
		u, gate := s.admin, newGate(t)
		spec := shell(gate.wait+`; echo $TRAINYARD_ARRAY_{ID,INDEX,SIZE,MIN,MAX}; [ $TRAINYARD_ARRAY_INDEX != 7 ]`, 1)
		spec.Array = "7,1-5:2%2"
		first := u.submit(spec)
		after := func(ending jobspec.Ending) job {
			return u.submitAfter("true", jobspec.Dependency{Array: first.id, After: ending})
		}
		onSuccess, onFailure := after(jobspec.AfterSuccess), after(jobspec.AfterFailure)
		elements := first.elements()
		gate.awaitArrivals(2)
		elements[2].awaitWaiting("array", "at most 2 jobs at once")
		onFailure.awaitWaiting("dependency", fmt.Sprintf("needs array %d to fail (ended so far: 0 of 4)", first.id))

		gate.open()
		onFailure.awaitState(client.Succeeded)
		onSuccess.expectNeverRan("but 1 of its jobs did not")
		for i, index := range []int{1, 3, 5, 7} {
			elements[i].expectTexts("worker-0", fmt.Sprint(first.id, index, 4, 1, 7))
		}
		clone, err := u.Clone(t.Context(), u.workspace, elements[1].id)
		check(t, err)
		job{u, clone.ID}.awaitLine(fmt.Sprint(clone.ID, 3, 1, 3, 3))
	})
}

func TestCLIFollowsWaitsForAndStopsArrays(t *testing.T) {
	s := simulated(t, "1x8")
	d := s.admin.desk()
	d.exits(0, "run", "--no-code", "--array", "0-2%2", "--", "echo index $TRAINYARD_ARRAY_INDEX").
		prints("index 0\nindex 1\nindex 2\n").says("Array 1: 3 succeeded.")
	d.exits(0, "run", "--no-code", "-d", "--array", "0-2", "--after", "array-1", "--", "exit $((TRAINYARD_ARRAY_INDEX == 1))").prints("array-4\n")
	d.exits(1, "job", "wait", "array-4").says("2 succeeded, 1 failed", "Job 5, index 1, failed")
	d.exits(1, "run", "--no-code", "--after", "array-4", "--", "true").says("can no longer be met")
	d.exits(2, "run", "--no-code", "--after", "", "--", "true").says("must name a job or an array")
	d.exits(2, "job", "logs", "array-4").says("not an array")

	d.exits(0, "run", "--no-code", "-d", "--name", "sweep", "--array", "1-5%1", "--", "sleep 600").prints("array-7\n")
	job{s.admin, 7}.awaitState(client.Running)
	d.exits(0, "job", "set", "array-7", "--priority", "3").says("Job 11 has priority 3")
	d.exits(0, "job", "stop", "array-7", "--wait").says("Array 7: 5 stopped.")
	d.exits(0, "job", "list", "--array", "array-7").hasRow("11 sweep[5] stopped")
	d.exits(0, "job", "delete", "array-7")
	d.exits(1, "job", "get", "array-7")
}

func TestDryRunAndPriorityInTheCLI(t *testing.T) {
	s := simulated(t, "1x8")
	d := s.admin.desk()
	d.env = append(d.env, "TZ=Asia/Kathmandu")
	dryRun := func(gpus string) string {
		return d.exits(0, "run", "--dry-run", "--gpus", gpus, "--", "true").stdout.String()
	}
	if out := dryRun("0.5"); !strings.Contains(out, "would start now") || !strings.Contains(out, "not enforced") {
		t.Errorf("on an idle pool the dry run says: %s", out)
	}
	d.exits(1, "run", "--dry-run", "--gpus", "1", "--gpu-types", "B200", "--", "true").says("B200")
	d.exits(1, "run", "--dry-run", "--node-labels", "rack=nowhere", "--", "true")
	d.exits(1, "run", "--dry-run", "--exclude-nodes", s.localPool().Nodes[0].Name, "--", "true")

	held := s.admin.holding(8, func(spec *jobspec.Spec) { spec.MaxDuration = jobspec.Duration(time.Hour) })
	if held.id != 1 {
		t.Errorf("dry runs have left jobs: the first real one has the id %d", held.id)
	}
	out := dryRun("8")
	early, late := s.admin.submit(withGPUs(8, shell("true", 1))), s.admin.submit(withGPUs(8, shell("sleep 600", 1)))
	due := early.awaitWaiting("capacity").EstimatedStart.In(time.FixedZone("", (5*60+45)*60))
	if want := due.Format("15:04") + " (place 1 in the queue)"; !strings.Contains(out, "none is free; next at about ") || !strings.Contains(out, want) || strings.Contains(out, "UTC") {
		t.Errorf("the dry run says %q, want %q", out, want)
	}

	d.exits(0, "job", "set", late.arg(), "--priority", "2")
	held.stop()
	late.awaitState(client.Running)
	early.awaitWaiting("capacity")
	d.exits(1, "job", "set", late.arg(), "--priority", "3").says("only while it is queued")
}

func TestSimulateCommand(t *testing.T) {
	t.Parallel()
	d := (&user{t: t, server: &server{}}).desk()
	d.write("nodes.csv=name,cpus,memory_mib,gpus,gpu_type\nn1,8,1024,2,A100\n", "bad.csv=name,cpus,memory_mib,gpus\nn1,8,1024,two\n",
		"quotas.csv=workspace,gpus,max_gpus\ndefault,0,1\n",
		"jobs.csv=name,submit,duration,replicas,cpus,memory_mib,gpus\na,0,10.5,2,1,1,1\nb,1,5,1,1,1,0.5\nc,2,5,1,0.5,1,0\nhuge,3,1,1,1,1,4\n")
	simulate := func(flags ...string) *program {
		return d.exits(0, append([]string{"simulate", "--nodes", "nodes.csv", "--jobs", "jobs.csv"}, flags...)...)
	}
	a := `{"job":"a","start":0,"placements":[{"node":"n1","gpus":[0]},{"node":"n1","gpus":[1]}]}` + "\n"
	b := `{"job":"b","start":10.5,"placements":[{"node":"n1","gpus":[0]}]}` + "\n"
	c := `{"job":"c","start":2,"placements":[{"node":"n1","gpus":[]}]}` + "\n"
	simulate("--json").prints(a + c + b).says("Refused huge")
	simulate("--json", "--no-queue").prints(a + c)
	simulate("--json", "--fifo").prints(a + b + strings.Replace(c, ":2,", ":10.5,", 1))
	simulate("--quotas", "quotas.csv").says("Refused a").hasRow("Jobs: 2 started, 0 dropped, 2 refused")
	simulate().hasRow("Utilisation: 75.8%")
	d.exits(1, "simulate", "--nodes", "bad.csv", "--jobs", "jobs.csv").prints("").says("bad.csv", "line 2: gpus")
	d.exits(2, "simulate", "--nodes", "nodes.csv")
}
