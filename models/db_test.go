package models_test

import (
	"errors"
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
