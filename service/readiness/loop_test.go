package readiness

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/models/modelstest"
	"github.com/trainyard/trainyard/rbac/auth"
	"github.com/trainyard/trainyard/scheduler"
	"github.com/trainyard/trainyard/scheduler/engine"
	"github.com/trainyard/trainyard/service/access"
)

func TestAPassLeavesNothingUnchecked(t *testing.T) {
	r := runOf(2, func(int, int) bool { return false })
	r.check.Settings.Skip = []string{allReduceCheck}
	for _, step := range []struct {
		add  func()
		want string
	}{
		{r.judgeLinks, pass},
		{func() { r.skips(allReduceCheck, allReduceCheck) }, pass},
		{func() { r.judgeGPUs(r.seats[0]) }, warn},
		{func() { r.drop(r.seats[1], notChecked, "It still waits.", "Check again.") }, notChecked},
		{func() { r.note(diskCheck, "n0", fail, "It is full.", "Free some space.") }, fail},
	} {
		if step.add(); resultOf(r.report) != step.want {
			t.Errorf("got %s, want %s, from %+v", resultOf(r.report), step.want, r.report.Findings)
		}
	}
}

func TestACheckThatCannotGoOnEnds(t *testing.T) {
	db, ctx := modelstest.SQLite(t), t.Context()
	if _, err := access.New(db, auth.RandomKeyring()).Bootstrap(ctx, "a long enough password", "host"); err != nil {
		t.Fatal(err)
	}
	check := &models.Check{Author: "admin"}
	err := db.Write(ctx, func(tx *models.Tx) error {
		pool, err := tx.PoolNamed("local")
		if err != nil {
			return err
		}
		users, err := tx.Users()
		if err != nil {
			return err
		}
		// Nobody is left to own the check's jobs.
		check.PoolID, users[0].Disabled = pool.ID, true
		return errors.Join(tx.SaveUser(&users[0]), tx.SetNodes(pool.ID, []models.Node{{PoolID: pool.ID, Name: "n1"}}), ask(tx, check))
	})
	if err != nil {
		t.Fatal(err)
	}
	s := New(scheduler.New(scheduler.Config{DB: db, Host: "host", Replica: "one", Local: idleEngine{}}))
	if err := s.lead(ctx, check.PoolID, check.ID); err != nil {
		t.Fatalf("it would begin anew: %v", err)
	}
	check, err = db.Read(ctx).Check(check.PoolID, check.ID)
	if err != nil || check.EndedAt == nil || check.Result != fail || !strings.Contains(check.Report.Findings[0].Detail, "no account admin") {
		t.Errorf("%+v, %v", check, err)
	}
}

type idleEngine struct{ engine.Engine }

func (idleEngine) Nodes(context.Context) ([]engine.Node, error) { return nil, nil }
