package rbac

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/trainyard/trainyard/models"
)

// levelsNumbered returns one of the 4^6 choices of levels.
func levelsNumbered(n int) Levels {
	levels := Levels{}
	for _, module := range Modules {
		levels[module], n = AllLevels[n%len(AllLevels)], n/len(AllLevels)
	}
	return levels
}

func TestFullInEveryModuleIsEveryRight(t *testing.T) {
	full := Levels{}
	for _, module := range Modules {
		full[module] = LevelFull
	}
	admin, _ := BuiltInRole(RoleAdmin)
	if got, want := fmt.Sprint(full.Rights()), fmt.Sprint(admin.Rights); got != want || len(admin.Rights) != len(Rights) {
		t.Errorf("full levels give\n%s\nand admin has\n%s", got, want)
	}
}

func TestTheCacheIsBoundedAndNeverStale(t *testing.T) {
	for n := range maxPolicies + 100 {
		levels := levelsNumbered(n)
		found, err := policyOf("edited", levels.String())
		if err != nil {
			t.Fatal(err)
		}
		if got := found.allows(ReadJobs, All); got != (levels[Jobs] == LevelFull) {
			t.Fatalf("%s: reads all jobs: %t", levels, got)
		}
	}
	if size := len(policies.byRevision); size != maxPolicies {
		t.Errorf("the cache holds %d policies", size)
	}
}

// BenchmarkDecision goes from a member's rows, as read from the database, to a
// verdict on one job. Each workspace has a custom role that is like no other's,
// and each member that role and a built-in one.
func BenchmarkDecision(b *testing.B) {
	for _, workspaces := range []int{100, 1000} {
		b.Run(fmt.Sprintf("workspaces=%d,members=%d", workspaces, 10*workspaces), func(b *testing.B) {
			decide := make([]func(Right), 10*workspaces)
			for i := range decide {
				workspace := &models.Workspace{ID: int64(i / 10), OwnerID: -1}
				held := []models.HeldRole{
					{Name: "custom", Levels: new(levelsNumbered(i / 10 * 1237).String()), MaxPriority: new(3)},
					{Name: BuiltInRoles[i%len(BuiltInRoles)].Name},
				}
				decide[i] = func(right Right) {
					grant, err := grantFrom(Caller{UserID: int64(i)}, workspace, held)
					if err != nil {
						b.Fatal(err)
					}
					grant.Reach(right).Includes(7, true)
				}
				for _, right := range Rights {
					decide[i](right)
				}
			}
			random := rand.New(rand.NewPCG(1, 2))
			for b.Loop() {
				decide[random.IntN(len(decide))](Rights[random.IntN(len(Rights))])
			}
		})
	}
}

// BenchmarkFirstDecision is what the first request after a role's edit pays.
func BenchmarkFirstDecision(b *testing.B) {
	developer, _ := BuiltInRole(RoleDeveloper)
	for b.Loop() {
		built, err := newPolicy(developer.Rights)
		if err != nil {
			b.Fatal(err)
		}
		(&Grant{policies: []*policy{built}}).Reach(ReadJobs)
	}
}
