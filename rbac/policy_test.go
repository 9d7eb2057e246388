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

func TestTheCacheGrowsOnlyWithNewLevelsAndIsNeverStale(t *testing.T) {
	for n := range 16 {
		levels := levelsNumbered(n)
		edited, err := policyOf("edited", levels.String())
		if err != nil {
			t.Fatal(err)
		}
		if got := edited.allows(ReadJobs, All); got != (levels[Jobs] == LevelFull) {
			t.Errorf("%s: reads all jobs: %t", levels, got)
		}
		if other, err := policyOf(fmt.Sprint("role", n), levels.String()); other != edited {
			t.Errorf("%s: a second role got a policy of its own, %v", levels, err)
		}
	}
}

// BenchmarkDecision goes from a member's rows, as read from the database, to a
// verdict on one job. Each member has their workspace's custom role and a built-in
// one. The custom roles come in a number of designs, at most one for each workspace.
func BenchmarkDecision(b *testing.B) {
	for _, size := range []struct{ workspaces, designs int }{{100, 100}, {1000, 100}, {1000, 1000}} {
		workspaces := size.workspaces
		b.Run(fmt.Sprintf("workspaces=%d,members=%d,designs=%d", workspaces, 10*workspaces, size.designs), func(b *testing.B) {
			levels := make([]string, workspaces)
			for i := range levels {
				levels[i] = levelsNumbered(i % size.designs * 1237).String()
			}
			decide := func(member int, right Right) bool {
				held := []models.HeldRole{
					{Name: "custom", Levels: &levels[member/10], MaxPriority: new(3)}, {Name: BuiltInRoles[member%len(BuiltInRoles)].Name},
				}
				grant, err := GrantFrom(Caller{UserID: int64(member)}, models.Standing{Workspace: &models.Workspace{ID: int64(member / 10), OwnerID: -1}, Held: held})
				if err != nil {
					b.Fatal(err)
				}
				return grant.Reach(right).Includes(7, true)
			}
			for member := range 10 * workspaces {
				decide(member, ReadJobs)
			}
			random := rand.New(rand.NewPCG(1, 2))
			for b.Loop() {
				decide(random.IntN(10*workspaces), Rights[random.IntN(len(Rights))])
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
