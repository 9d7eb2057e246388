package pools

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/scheduler"
)

const (
	// resumePoll bounds how long a lost notification delays a check.
	resumePoll = 5 * time.Second
	// checkLease is how long a check waits for another replica after its own has died.
	checkLease = 30 * time.Second
	// maxCheckErrorLength keeps what a check says fit for a page.
	maxCheckErrorLength = 2000
)

// Check says why nodes are not fit to take work again, or returns nil. No nodes mean
// the whole pool. It may take minutes, and is called anew after a restart.
type Check func(ctx context.Context, pool *models.Pool, nodes []string) error

// Resumer checks the nodes whose maintenance is to end, and opens those that pass.
type Resumer struct {
	DB *models.DB
	// Replica names this server, so that only one runs each check.
	Replica string
	// Check runs once the engine has the nodes up. Nil asks no more than that.
	Check Check
}

// Run works until ctx ends.
func (r *Resumer) Run(ctx context.Context) error {
	asked, cancel := r.DB.Subscribe(models.MaintenanceTopic)
	defer cancel()
	var checks sync.WaitGroup
	defer checks.Wait()
	var busy sync.Map
	for {
		open, err := r.DB.Read(ctx).AllOpenMaintenance()
		logResumeError(ctx, err)
		for _, m := range open {
			if m.State != client.MaintenanceChecking {
				continue
			}
			if _, taken := busy.LoadOrStore(m.ID, true); !taken {
				checks.Go(func() {
					defer busy.Delete(m.ID)
					logResumeError(ctx, r.resume(ctx, m.PoolID, m.ID))
				})
			}
		}
		select {
		case <-ctx.Done():
			return nil
		case <-asked:
		case <-time.After(resumePoll):
		}
	}
}

func logResumeError(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil && !errors.Is(err, models.ErrLeaseHeld) {
		slog.Error("could not check nodes after their maintenance", "error", err)
	}
}

func (r *Resumer) resume(ctx context.Context, poolID, id int64) error {
	var lease *models.Lease
	var pool *models.Pool
	var m *models.Maintenance
	err := r.DB.Write(ctx, func(tx *models.Tx) (err error) {
		if lease, err = tx.TakeLease(fmt.Sprint("maintenance:", id), r.Replica, checkLease); err != nil {
			return err
		}
		if pool, err = tx.Pool(poolID); err != nil {
			return err
		}
		m, err = tx.Maintenance(poolID, id)
		return err
	})
	if err != nil || m.State != client.MaintenanceChecking {
		return err
	}
	checking, stop := context.WithCancel(ctx)
	defer stop()
	result := make(chan error, 1)
	go func() { result <- r.check(checking, pool, m) }()
	for {
		select {
		case failure := <-result:
			return r.conclude(ctx, lease, pool, id, failure)
		case <-time.After(checkLease / 3):
			if err := r.DB.Write(ctx, func(tx *models.Tx) error { return tx.HoldLease(lease, checkLease) }); err != nil {
				stop()
				<-result
				return err
			}
		}
	}
}

func (r *Resumer) check(ctx context.Context, pool *models.Pool, m *models.Maintenance) error {
	if pool.Error != "" {
		return errors.New("the pool cannot be reached: " + pool.Error)
	}
	nodes, err := r.DB.Read(ctx).Nodes(pool.ID)
	if err != nil {
		return err
	}
	for _, name := range m.Nodes {
		at := slices.IndexFunc(nodes, func(node models.Node) bool { return node.Name == name })
		if at < 0 {
			return fmt.Errorf("the pool no longer has %s", name)
		}
		if why := nodes[at].Unavailable; why != "" {
			return fmt.Errorf("%s takes no work: %s", name, why)
		}
	}
	if r.Check == nil {
		return nil
	}
	if len(m.Nodes) > 0 {
		return r.Check(ctx, pool, m.Nodes)
	}
	// A node that stays closed on its own may well be broken, and must not keep the whole pool closed.
	open, err := r.DB.Read(ctx).OpenMaintenance(pool.ID)
	if err != nil {
		return err
	}
	var opening []string
	for _, node := range nodes {
		if !slices.ContainsFunc(open, func(other models.Maintenance) bool { return other.Idles() && slices.Contains(other.Nodes, node.Name) }) {
			opening = append(opening, node.Name)
		}
	}
	switch len(opening) {
	case len(nodes):
		return r.Check(ctx, pool, nil)
	case 0:
		return nil
	}
	return r.Check(ctx, pool, opening)
}

// conclude opens the nodes, or leaves them closed and says why.
func (r *Resumer) conclude(ctx context.Context, lease *models.Lease, pool *models.Pool, id int64, failure error) error {
	return r.DB.Write(ctx, func(tx *models.Tx) error {
		if err := tx.HoldLease(lease, 0); err != nil {
			return err
		}
		m, err := tx.LockMaintenance(pool.ID, id)
		if err != nil || m.State != client.MaintenanceChecking {
			return err
		}
		step, detail := "resume", client.Maintenance{Nodes: m.Nodes}.Where()+" passed the check"
		if failure == nil {
			m.State, m.EndedAt = client.MaintenanceEnded, new(models.Now())
		} else {
			m.State, m.CheckError = client.MaintenanceEmptying, models.Storable(fmt.Sprintf("%.*s", maxCheckErrorLength, failure))
			if step, detail = "check_failed", m.CheckError; m.QuietAt != nil {
				m.State = client.MaintenanceQuiet
			}
		}
		if err := tx.SaveMaintenance(m); err != nil {
			return err
		}
		return scheduler.AuditMaintenance(tx, pool, m, step, detail)
	})
}
