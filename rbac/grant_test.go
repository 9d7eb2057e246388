package rbac_test

import (
	"errors"
	"maps"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/models/modelstest"
	"github.com/trainyard/trainyard/rbac"
)

// The table of docs/roles.md. A right that is left out is not held.
func TestBuiltInRoles(t *testing.T) {
	type reaches = map[rbac.Right]string
	const all = "own shared private"
	everything := reaches{}
	for _, right := range rbac.Rights {
		everything[right] = all
	}
	developer := reaches{rbac.CreateJobs: all, rbac.ReadJobs: "own shared", rbac.ManageJobs: "own", rbac.ExecJobs: "own"}
	visitor, labeler := reaches{rbac.ReadJobs: "shared"}, reaches{}
	for _, kind := range []rbac.Right{"datasets", "images", "code", "secrets"} {
		asset := reaches{kind + ".create": all, kind + ".read": "own shared", kind + ".use": "own shared", kind + ".manage": "own"}
		maps.Copy(developer, asset)
		visitor[kind+".read"] = "shared"
		if kind == "datasets" {
			labeler = asset
		}
	}
	operator := maps.Clone(developer)
	operator[rbac.ReadJobs], operator[rbac.ManageJobs] = all, all
	cases := []struct {
		who      string
		roles    []string
		priority int
		want     reaches
	}{
		{"owner", nil, 9, everything},
		{"account admin", nil, 9, everything},
		{"admin", []string{"admin"}, 9, everything},
		{"operator", []string{"operator"}, 9, operator},
		{"developer", []string{"developer"}, 6, developer},
		{"labeler", []string{"labeler"}, 0, labeler},
		{"visitor", []string{"visitor"}, 0, visitor},
		{"several roles", []string{"developer", "labeler", "visitor"}, 6, developer},
		{"unknown role", []string{"retired"}, 0, nil},
		{"outsider", nil, 0, nil},
	}
	modelstest.Each(t, func(t *testing.T, db *models.DB) {
		workspace := &models.Workspace{Name: "w"}
		for _, c := range cases {
			user := &models.User{Username: c.who, Admin: c.who == "account admin"}
			err := db.Write(t.Context(), func(tx *models.Tx) error {
				if err := tx.CreateUser(user); err != nil {
					return err
				}
				if c.who == "owner" {
					workspace.OwnerID = user.ID
					return tx.CreateWorkspace(workspace)
				}
				return tx.SetRoles(workspace.ID, user.ID, c.roles)
			})
			if err != nil {
				t.Fatal(err)
			}
			grant, err := rbac.GrantIn(db.Read(t.Context()), rbac.Caller{UserID: user.ID, Admin: user.Admin}, workspace)
			if c.who == "outsider" {
				if !errors.Is(err, models.ErrNotFound) {
					t.Errorf("an outsider got %v, %v", grant, err)
				}
				continue
			} else if err != nil {
				t.Fatal(err)
			}
			if got := grant.MaxPriority(); got != c.priority {
				t.Errorf("%s: highest priority %d, want %d", c.who, got, c.priority)
			}
			for _, right := range rbac.Rights {
				if got := covered(grant.Reach(right), user.ID); got != c.want[right] || grant.Has(right) != (got != "") {
					t.Errorf("%s, %s: covers %q (has: %t), want %q", c.who, right, got, grant.Has(right), c.want[right])
				}
			}
		}
	})
}

// covered names which of an own private job, another's shared job and another's private job are in reach.
func covered(reach models.Reach, self int64) string {
	var names []string
	for _, job := range []struct {
		name   string
		owner  int64
		shared bool
	}{{"own", self, false}, {"shared", -1, true}, {"private", -1, false}} {
		if reach.Includes(job.owner, job.shared) {
			names = append(names, job.name)
		}
	}
	return strings.Join(names, " ")
}
