package models_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/models/modelstest"
)

func TestWriteCommitsAndThenNotifies(t *testing.T) {
	modelstest.Each(t, func(t *testing.T, db *models.DB) {
		fired, cancel := db.Subscribe("topic")
		defer cancel()
		create := func(result error) error {
			return db.Write(t.Context(), func(tx *models.Tx) error {
				tx.Notify("topic")
				return errors.Join(tx.CreateUser(&models.User{Username: "ada"}), result)
			})
		}

		undo := errors.New("undo")
		if err := create(undo); !errors.Is(err, undo) {
			t.Fatalf("got %v", err)
		}
		if _, err := db.Read(t.Context()).UserNamed("ada"); !errors.Is(err, models.ErrNotFound) || len(fired) > 0 {
			t.Fatalf("a rolled-back change left %v and %d notifications", err, len(fired))
		}

		before := models.Now()
		if err := create(nil); err != nil {
			t.Fatal(err)
		}
		user, err := db.Read(t.Context()).UserNamed("ada")
		if err != nil || user.CreatedAt.Before(before) || user.CreatedAt.Location().String() != "UTC" || len(fired) != 1 {
			t.Fatalf("got %+v, %v and %d notifications", user, err, len(fired))
		}
		if err := create(nil); !errors.Is(err, models.ErrDuplicate) {
			t.Fatalf("a second ada gave %v", err)
		}
	})
}

func TestPostgresKeepsNoPlanThatDependsOnAWorkspacesSize(t *testing.T) {
	errorOf := func(_ any, err error) error { return err }
	err := modelstest.Postgres(t).Snapshot(t.Context(), func(q models.Queries) error {
		everything := models.Reach{All: true}
		err := errors.Join(
			errorOf(q.Jobs(models.JobQuery{WorkspaceID: 1, Reach: everything, Limit: 1})),
			errorOf(q.ArrayJobs(1, 1)),
			errorOf(q.JobsNamed(models.Namesake{WorkspaceID: 1, Name: "train"}, models.Now(), 1)),
			errorOf(q.LogSourcesWithin(1, everything, 0, 1)),
			errorOf(q.JobsWithLogsEndedBefore(1, models.Now())),
			errorOf(q.SearchAudit(models.AuditQuery{WorkspaceID: 1, Limit: 1})),
			errorOf(q.QuotasIn(1)),
		)
		kept, listErr := q.PreparedStatements()
		kept = slices.DeleteFunc(kept, func(statement string) bool { return !strings.Contains(statement, "workspace_id") })
		if len(kept) != 1 || !strings.Contains(kept[0], "quotas") {
			t.Errorf("Postgres keeps %q, want only the query for quotas", kept)
		}
		return errors.Join(err, listErr)
	})
	if err != nil {
		t.Fatal(err)
	}
}
