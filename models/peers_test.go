package models_test

import (
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/models/modelstest"
)

func openReplicas(t *testing.T, count int) []*models.DB {
	address, replicas, errs := modelstest.PostgresURL(t), make([]*models.DB, count), make([]error, count)
	var opening sync.WaitGroup
	for i := range replicas {
		opening.Go(func() {
			if replicas[i], errs[i] = models.OpenPostgres(t.Context(), address); errs[i] == nil {
				t.Cleanup(func() { _ = replicas[i].Close() })
			}
		})
	}
	opening.Wait()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
	return replicas
}

func TestAReplicaThatStallsWithALockIsEvicted(t *testing.T) {
	t.Parallel()
	replicas := openReplicas(t, 4) // they also migrate at once
	take := func(tx *models.Tx, name, holder string) error {
		_, err := tx.TakeLease(name, holder, time.Hour)
		return err
	}
	// stall holds a lock until the test goes on, and then gives the transaction's fate.
	wake := make(chan struct{})
	stall := func(db *models.DB, name string) <-chan error {
		holding, fate := make(chan struct{}), make(chan error, 1)
		go func() {
			fate <- db.Write(t.Context(), func(tx *models.Tx) error {
				err := take(tx, name, "stalled")
				close(holding)
				<-wake
				return err
			})
		}()
		<-holding
		return fate
	}
	harmless, blocking, beside := stall(replicas[0], "unwanted"), stall(replicas[1], "wanted"), stall(replicas[1], "beside")
	err := replicas[2].Write(t.Context(), func(tx *models.Tx) error { return take(tx, "wanted", "awake") })
	close(wake)
	if err := errors.Join(err, <-harmless); err != nil {
		t.Error(err)
	}
	for _, fate := range []error{<-blocking, <-beside} {
		if !models.IsAway(fate) {
			t.Errorf("a transaction of the stalled replica ended with %v", fate)
		}
	}
}
