package readiness

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/models/modelstest"
	"github.com/trainyard/trainyard/rbac/auth"
	"github.com/trainyard/trainyard/scheduler"
	"github.com/trainyard/trainyard/service/access"
)

func TestLimitsOfNodes(t *testing.T) {
	db, ctx := modelstest.SQLite(t), t.Context()
	if _, err := access.New(db, auth.RandomKeyring()).Bootstrap(ctx, "a long enough password", "host"); err != nil {
		t.Fatal(err)
	}
	for _, count := range []int{1000, 1001} {
		nodes := make([]models.Node, count)
		for i := range nodes {
			nodes[i] = models.Node{PoolID: 1, Name: fmt.Sprint("n", i)}
		}
		if err := db.Write(ctx, func(tx *models.Tx) error { return tx.SetNodes(1, nodes) }); err != nil {
			t.Fatal(err)
		}
		r := &run{Service: New(scheduler.New(scheduler.Config{DB: db})), pool: &models.Pool{ID: 1}, check: &models.Check{Author: "admin"}}
		err := r.prepare(ctx)
		refused := slices.ContainsFunc(r.report.With(notChecked), func(f client.Finding) bool { return strings.Contains(f.Remedy, "at most 999") })
		if err != nil || refused != (count > 1000) || !refused && len(r.seats) != count {
			t.Errorf("%d nodes got %d seats, %v and %.300v", count, len(r.seats), err, r.report.Findings)
		}
	}
}
