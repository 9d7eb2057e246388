package pools

import (
	"net/http"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
)

func TestOnlyAdminsSeeAndClearASuspect(t *testing.T) {
	eachYard(t, func(t *testing.T, y *yard) {
		ctx, attempt := t.Context(), int64(0)
		fail := func(who rbac.Caller) {
			attempt++
			must(t, y.db.Write(ctx, func(tx *models.Tx) error {
				return tx.AddNodeFault(models.NodeFault{AttemptID: attempt, PoolID: y.pool.ID, Node: "n1", UserID: who.UserID})
			}))
		}
		expect := func(who rbac.Caller, want client.Suspicion) {
			t.Helper()
			pool, err := y.Get(ctx, who, "local")
			must(t, err)
			shown, err := y.Map(ctx, who, "local", client.MapFilter{})
			must(t, err)
			for _, got := range []*client.Suspicion{pool.Nodes[0].Suspect, shown.Nodes[0].Suspect} {
				if (got == nil) != (want.Users == 0) || got != nil && *got != want {
					t.Errorf("%s sees %v, want %v", who.Username, got, want)
				}
			}
		}
		fail(y.owner)
		fail(y.owner)
		expect(y.admin, client.Suspicion{})
		fail(y.developer)
		expect(y.developer, client.Suspicion{})
		if _, err := y.ClearSuspicion(ctx, y.owner, "local", "n1"); !client.HasStatus(err, http.StatusForbidden) {
			t.Errorf("a member: %v", err)
		}
		if _, err := y.ClearSuspicion(ctx, y.admin, "local", "n\x00"); !client.HasStatus(err, http.StatusNotFound) {
			t.Errorf("an unknown node: %v", err)
		}
		expect(y.admin, client.Suspicion{Faults: 3, Users: 2})
		_, err := y.ClearSuspicion(ctx, y.admin, "local", "n1")
		must(t, err)
		fail(y.developer)
		expect(y.admin, client.Suspicion{})
	})
}
