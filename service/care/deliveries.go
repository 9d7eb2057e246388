package care

import (
	"context"
	"net/http"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service"
)

// testsPerMinute lets someone debug a receiver, and not fill a mailbox.
const testsPerMinute = 10

// Deliveries lists a channel's last deliveries, less those about jobs that the caller may not read.
func (n *Notifications) Deliveries(ctx context.Context, caller rbac.Caller, workspace, name string) (client.DeliveryList, error) {
	q, list := n.db.Read(ctx), client.DeliveryList{Deliveries: []client.Delivery{}}
	s, err := openShelf(q, caller, workspace)
	if err != nil {
		return list, err
	}
	channel, err := s.find(name)
	if err != nil {
		return list, err
	}
	deliveries, err := q.Deliveries(channel.ID, keptDeliveries)
	if err != nil {
		return list, err
	}
	jobs, grants, err := jobsOf(q, caller, deliveries)
	if err != nil {
		return list, err
	}
	for i := range deliveries {
		view := viewDelivery(&deliveries[i])
		if job := jobs[deliveries[i].JobID]; job != nil {
			grant := grants[job.WorkspaceID]
			if grant == nil || !grant.Reach(rbac.ReadJobs).Includes(job.OwnerID, job.Shared) {
				continue
			}
			view.Workspace, view.JobID = grant.Workspace.Name, job.ID
		}
		list.Deliveries = append(list.Deliveries, view)
	}
	return list, nil
}

// jobsOf returns the deliveries' jobs by id, and the caller's grants by workspace.
func jobsOf(q models.Queries, caller rbac.Caller, deliveries []models.Delivery) (map[int64]*models.Job, map[int64]*rbac.Grant, error) {
	var ids []int64
	for i := range deliveries {
		ids = append(ids, deliveries[i].JobID)
	}
	rows, err := q.JobsByID(ids)
	if err != nil {
		return nil, nil, err
	}
	jobs, workspaceIDs := map[int64]*models.Job{}, make([]int64, len(rows))
	for i := range rows {
		jobs[rows[i].ID], workspaceIDs[i] = &rows[i], rows[i].WorkspaceID
	}
	grants, err := rbac.GrantsIn(q, caller, workspaceIDs)
	return jobs, grants, err
}

func viewDelivery(d *models.Delivery) client.Delivery {
	view := client.Delivery{ID: d.Notification.ID, Event: d.Notification.Event, State: d.State, Tries: d.Tries, Error: d.Error, CreatedAt: d.QueuedAt}
	if d.State == client.DeliveryPending {
		view.NextTryAt = &d.DueAt
	}
	return view
}

// TestChannel sends a test at once, and only once. The delivery says how that went.
func (n *Notifications) TestChannel(ctx context.Context, caller rbac.Caller, workspace, name string) (client.Delivery, error) {
	var channel *models.Channel
	// It is stored as failed, so that no loop takes it up, even after a crash.
	delivery := &models.Delivery{State: client.DeliveryFailed, Tries: 1, Error: "there is no answer yet", DueAt: models.Now()}
	delivery.Notification = client.Notification{
		Event: client.NotifyTest, Summary: "A test from Trainyard", Message: caller.Username + " sent this to test the channel " + name + ".", URL: n.origin + "/",
	}
	err := n.withChannel(ctx, caller, workspace, name, func(tx *models.Tx, s *shelf, locked *models.Channel) error {
		channel, delivery.ChannelID = locked, locked.ID
		if recent, err := tx.CountTests(channel.ID, models.Now().Add(-time.Minute)); err != nil {
			return err
		} else if recent >= testsPerMinute {
			problem := service.Refuse(http.StatusTooManyRequests, "too_many_tests", "this channel has had %d tests in a minute; wait a little", testsPerMinute)
			problem.RetryAfter = int(time.Minute.Seconds())
			return problem
		}
		if err := tx.AddDelivery(delivery); err != nil {
			return err
		}
		return s.audit(tx, "channel.test", channel, channel.Target)
	})
	if err != nil {
		return client.Delivery{}, err
	}
	delivery.State, delivery.Error = client.DeliverySent, ""
	if err := n.transmit(ctx, channel, delivery.Notification); err != nil {
		delivery.State, delivery.Error = client.DeliveryFailed, wordsOf(err)
	}
	err = n.db.Write(context.WithoutCancel(ctx), func(tx *models.Tx) error { return tx.SettleDelivery(delivery) })
	return viewDelivery(delivery), err
}
