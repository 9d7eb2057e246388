package scheduler

import (
	"strings"
	"testing"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/scheduler/plan"
)

func TestARefusalCountsRolesAsTheSpecDoes(t *testing.T) {
	spec := jobspec.Spec{Roles: []jobspec.Role{{Name: "worker"}, {Name: "master", CPUs: 9 * jobspec.One}}}.WithDefaults()
	nodes := []models.Node{{Name: "n1", CPUs: 8 * jobspec.One, Memory: jobspec.TiB}}
	got := Impossible(&models.Pool{Name: "lab"}, nodes, nil, &models.Job{Spec: spec})
	want := "roles[1].cpus cannot be met in the pool lab: the job needs 9 CPUs for one instance, and the largest node has 8 CPUs"
	if got == nil || got.String() != want {
		t.Errorf("got %v", got)
	}
}

func TestAPanicInThePlannerIsAnErrorThatWaitingJobsAreTold(t *testing.T) {
	p := planning{Snapshot: plan.Snapshot{Waiting: []plan.Job{{ID: 7, Demand: nil}}}}
	decided, fault := p.decide()
	if fault == nil || !strings.Contains(fault.Error(), "plan.Make") || len(decided.Waits) != 1 || decided.Waits[0].Reason != reasonPool {
		t.Errorf("got %+v and %v", decided, fault)
	}
}

func TestAnArraysJobsAreReadOnceAndKeepTheirOwnIDsAndPriorities(t *testing.T) {
	eachRig(t, func(t *testing.T, r *rig) {
		first := r.submit("array: 0-3\nroles: [{gpus: 2}]")
		r.write(func(tx *models.Tx) error {
			urgent, retried := r.job(first+1), r.job(first+3)
			urgent.Priority, retried.Attempt, retried.AvoidNodes = 9, 1, []string{"n1"}
			r.must(tx.SaveJob(urgent))
			return tx.SaveJob(retried)
		})
		state, err := readState(r.DB.Read(t.Context()), r.pool.ID, nil)
		r.must(err)
		for i, priority := range []int{1, 9, 1, 1} {
			id, retried := first+int64(i), i == 3
			job := state.jobs[id].planned
			if shared := job.Demand == state.jobs[first].planned.Demand; job.ID != id || job.Priority != priority || shared == retried || (job.Preferred != nil) != retried {
				t.Errorf("job %d is planned as %+v", id, job)
			}
		}
	})
}
