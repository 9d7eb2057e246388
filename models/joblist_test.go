package models_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/models/modelstest"
)

const loneJobs, arrayStart, arrayRest = 250, 200, 4510

// listed is two of each thing that a job belongs to, with the ids 1 and 2.
var listed = []string{"one", "two"}

// nameLetters has what LIKE, tsquery and case folding might mistake.
var nameLetters = []string{"a", "B", "b", "é", "É", "学", " ", "%", "_", `\`, "'", ":", "*", "&", "!", "1"}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

func some[T any](random *rand.Rand, from ...T) []T {
	return slices.DeleteFunc(slices.Clone(from), func(T) bool { return random.IntN(3) > 0 })
}

// fillWithJobs stores random jobs on both sides of an array that is longer than a
// search by name walks, so that the older ones are found by the index of names.
func fillWithJobs(tx *models.Tx, random *rand.Rand) (arrayID int64, err error) {
	for _, name := range listed {
		err = errors.Join(err, tx.CreateUser(&models.User{Username: name}), tx.CreatePool(&models.Pool{Name: name}),
			tx.CreateWorkspace(&models.Workspace{Name: name, OwnerID: 1}))
	}
	for i := range loneJobs {
		job := &models.Job{
			WorkspaceID: pick[int64](random, 1, 1, 2), OwnerID: pick[int64](random, 1, 2), PoolID: pick[int64](random, 1, 2),
			Shared: pick(random, true, false), State: pick(random, client.JobStates...), Spec: jobspec.Spec{Tags: some(random, listed...)},
		}
		for range 1 + random.IntN(8) {
			job.Name += pick(random, nameLetters...)
		}
		if i == arrayStart {
			job.WorkspaceID, job.OwnerID, job.PoolID, job.Shared, job.Name, job.Spec.Tags = 1, 1, 1, true, "filler", listed[:1]
		}
		if err = errors.Join(err, tx.CreateJob(job)); i == arrayStart {
			arrayID, err = job.ID, errors.Join(err, tx.CompleteArray(job, make([]int, arrayRest), models.Event{}))
		}
	}
	return arrayID, err
}

func matches(job *models.Job, want models.JobQuery) bool {
	return job.WorkspaceID == want.WorkspaceID && want.Reach.Includes(job.OwnerID, job.Shared) &&
		(len(want.States) == 0 || slices.Contains(want.States, job.State)) &&
		(want.Owner == "" || want.Owner == listed[job.OwnerID-1]) && (want.Pool == "" || want.Pool == listed[job.PoolID-1]) &&
		(want.ArrayID == 0 || want.ArrayID == job.ArrayID) && (want.BeforeID == 0 || job.ID < want.BeforeID) &&
		!slices.ContainsFunc(want.Tags, func(tag string) bool { return !slices.Contains(job.Spec.Tags, tag) }) &&
		strings.Contains(strings.ToLower(job.Name), strings.ToLower(want.NamePart))
}

func TestAListHasWhatAScanFinds(t *testing.T) {
	t.Parallel()
	modelstest.Each(t, func(t *testing.T, db *models.DB) {
		random := rand.New(rand.NewPCG(1, 2))
		var arrayID int64
		err := db.Write(t.Context(), func(tx *models.Tx) (err error) {
			arrayID, err = fillWithJobs(tx, random)
			return err
		})
		ids := make([]int64, loneJobs+arrayRest)
		for i := range ids {
			ids[i] = int64(i + 1)
		}
		q := db.Read(t.Context())
		stored, readErr := q.JobsByID(ids)
		if err = errors.Join(err, readErr); err != nil || len(stored) != len(ids) {
			t.Fatalf("stored %d jobs: %v", len(stored), err)
		}

		oldByName := 0
		for range 300 {
			name := []rune(stored[random.IntN(arrayStart)].Name)
			name = name[random.IntN(len(name)):]
			want := models.JobQuery{
				WorkspaceID: pick[int64](random, 1, 1, 1, 2), Limit: pick(random, 1, 5, 60), NamePart: pick(random, "", string(name), string(name[:1+random.IntN(len(name))])),
				Reach: models.Reach{UserID: pick[int64](random, 1, 2), Own: pick(random, true, false), Shared: pick(random, true, false), All: pick(random, true, false)},
			}
			if random.IntN(2) == 0 {
				want.States, want.Tags = some(random, client.JobStates...), some(random, listed...)
				want.Owner, want.Pool = pick(random, "", "", "", "one", "two", "nobody"), pick(random, "", "", "", "one", "two", "nowhere")
				want.ArrayID, want.BeforeID = pick(random, 0, 0, 0, arrayID), pick(random, 0, 0, 1, 150, arrayID+arrayRest-5)
			}
			var expected, got []int64
			for i := range slices.Backward(stored) {
				if len(expected) < want.Limit && matches(&stored[i], want) {
					expected = append(expected, stored[i].ID)
				}
			}
			jobs, err := q.Jobs(want)
			for _, job := range jobs {
				got = append(got, job.ID)
			}
			if err != nil || !slices.Equal(got, expected) {
				t.Fatalf("%+v:\n got %v, %v\nwant %v", want, got, err, expected)
			}
			if want.NamePart != "" && want.WorkspaceID == 1 && len(got) > 0 && got[len(got)-1] < arrayID {
				oldByName++
			}
		}
		if oldByName < 20 {
			t.Errorf("only %d searches by name went past the array", oldByName)
		}
	})
}
