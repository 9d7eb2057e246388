package pools

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/scheduler"
)

func TestNodesStayClosedUntilTheyPassTheirCheck(t *testing.T) {
	eachYard(t, func(t *testing.T, y *yard) {
		ctx := t.Context()
		must(t, y.db.Write(ctx, func(tx *models.Tx) error {
			return tx.SetNodes(y.pool.ID, []models.Node{{PoolID: y.pool.ID, Name: "n1"}, {PoolID: y.pool.ID, Name: "n2"}})
		}))
		both, err := y.PlanMaintenance(ctx, y.admin, "local", client.NewMaintenance{Kind: client.Cordon, Nodes: []string{"n2", "n1"}, Reason: "fans"})
		must(t, err)
		resume := func(id int64, failure error, want string) client.MaintenanceStatus {
			t.Helper()
			m, err := y.EndMaintenance(ctx, y.admin, "local", id, client.Reopening{Nodes: []string{"n2"}})
			must(t, err)
			var checked []string
			resumer := &Resumer{DB: y.db, Check: func(_ context.Context, _ *models.Pool, nodes []string) error { checked = nodes; return failure }}
			must(t, resumer.resume(ctx, y.pool.ID, m.ID))
			m, err = y.Maintenance(ctx, y.developer, "local", m.ID)
			must(t, err)
			pool, err := y.Get(ctx, y.developer, "local")
			must(t, err)
			if got := fmt.Sprintf("%v %s %q %q %q", checked, m.State, m.CheckError, pool.Nodes[0].Unavailable, pool.Nodes[1].Unavailable); got != want {
				t.Errorf("got %s, want %s", got, want)
			}
			return m
		}
		part := resume(both.ID, errors.New("a GPU is missing"), `[n2] emptying "a GPU is missing" "in maintenance: fans" "in maintenance: fans"`)
		resume(part.ID, nil, `[n2] ended "" "in maintenance: fans" ""`)
		if _, err := y.EndMaintenance(ctx, y.admin, "local", part.ID, client.Reopening{}); !client.HasStatus(err, http.StatusConflict) {
			t.Errorf("resuming twice: %v", err)
		}

		for range 2 {
			must(t, y.db.Write(ctx, func(tx *models.Tx) error { return scheduler.Cordon(tx, &y.pool, "n2", "it failed a check") }))
		}
		if banners, err := y.Announcements(ctx, y.developer); err != nil || len(banners) != 2 || banners[1].Author != models.SystemActor {
			t.Errorf("a member sees %+v: %v", banners, err)
		}
	})
}

func TestACordonedNodeDoesNotKeepItsPoolClosed(t *testing.T) {
	eachYard(t, func(t *testing.T, y *yard) {
		ctx := t.Context()
		must(t, y.db.Write(ctx, func(tx *models.Tx) error {
			nodes := []models.Node{{PoolID: y.pool.ID, Name: "n1"}, {PoolID: y.pool.ID, Name: "n2"}}
			return errors.Join(tx.SetNodes(y.pool.ID, nodes), scheduler.Cordon(tx, &y.pool, "n2", "bad fan"))
		}))
		m, err := y.PlanMaintenance(ctx, y.admin, "local", client.NewMaintenance{Kind: client.Drain})
		must(t, err)
		_, err = y.EndMaintenance(ctx, y.admin, "local", m.ID, client.Reopening{})
		must(t, err)
		var checked []string
		resumer := &Resumer{DB: y.db, Check: func(_ context.Context, _ *models.Pool, nodes []string) error { checked = nodes; return nil }}
		must(t, resumer.resume(ctx, y.pool.ID, m.ID))
		if got := fmt.Sprint(checked); got != "[n1]" {
			t.Errorf("the check was of %s, want only n1", got)
		}
	})
}

func TestBadMaintenanceIsRefusedByField(t *testing.T) {
	eachYard(t, func(t *testing.T, y *yard) {
		in := func(hours int) *time.Time { return new(time.Now().Add(time.Duration(hours) * time.Hour)) }
		for want, wanted := range map[string]client.NewMaintenance{
			"kind must be":                       {Kind: "pause"},
			`which has no "n9"`:                  {Kind: client.Cordon, Nodes: []string{"n9"}},
			"starts_at is in the past":           {Kind: client.Drain, StartsAt: in(-1)},
			"ends_at must be within a year":      {Kind: client.Drain, EndsAt: in(9000)},
			"deadline is only for a drain":       {Kind: client.Cordon, Deadline: in(1)},
			"deadline must not be before":        {Kind: client.Drain, StartsAt: in(2), Deadline: in(1)},
			"ends_at must be after the start":    {Kind: client.Cordon, StartsAt: in(2), EndsAt: in(1)},
			"ends_at must be after the deadline": {Kind: client.Drain, Deadline: in(2), EndsAt: in(1)},
			"reason ":                            {Kind: client.Cordon, Reason: "two\nlines"},
		} {
			if _, err := y.PlanMaintenance(t.Context(), y.admin, "local", wanted); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("want %q, got %v", want, err)
			}
		}
	})
}
