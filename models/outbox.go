package models

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"gorm.io/gorm/clause"

	"github.com/trainyard/trainyard/client"
)

// OutboxTopic fires when a delivery is due.
const OutboxTopic = "outbox"

// Delivery is one notification to one channel.
type Delivery struct {
	ID        int64
	ChannelID int64
	// These three are 0 for a test. The job may have been deleted since.
	WorkspaceID, JobID, ArrayID int64
	// Notification holds the facts of its moment. Names, words and links are added at sending.
	Notification client.Notification `gorm:"serializer:json"`
	State        client.DeliveryState
	Tries        int
	Error        string
	// DueAt is the next try. During a try, it is when that counts as lost.
	DueAt    time.Time
	QueuedAt time.Time
}

type channelMark struct {
	ChannelID, SubjectID int64
	Topic                string
}

// Announce puts news of a job in the outbox of each channel that wants it. For
// a job that nobody watches, that is one indexed query.
func (tx *Tx) Announce(job *Job, news client.Notification) error {
	channels, err := all[Channel](tx.keptChannels().
		Where("workspace_id = ? OR (workspace_id IS NULL AND user_id = ?)", job.WorkspaceID, job.OwnerID))
	if err != nil {
		return err
	}
	// One order for all, so that two jobs of an array never wait for each other's marks.
	slices.SortFunc(channels, func(a, b Channel) int { return cmp.Compare(a.ID, b.ID) })
	for i := range channels {
		if err := tx.AnnounceTo(&channels[i], job, news); err != nil {
			return err
		}
	}
	return nil
}

// AnnounceTo is Announce for one channel. Of an array, a channel hears the first
// of each event but success, and a summary at the end.
func (tx *Tx) AnnounceTo(channel *Channel, job *Job, news client.Notification) error {
	if channel.Paused || channel.SharedOnly && !job.Shared || !slices.Contains(channel.Events, news.Event) {
		return nil
	}
	if job.ArrayID != 0 && job.State.Final() {
		err := tx.addOnce(channel, job, client.Notification{Event: client.NotifyArrayEnded}, client.NotifyArrayEnded)
		if err != nil || news.Event == client.NotifySuccess {
			return err
		}
	}
	switch {
	case job.ArrayID != 0, news.Event == client.NotifyLongWait:
		return tx.addOnce(channel, job, news, news.Event)
	case news.Alert != nil:
		// A job that prints rarely is suspected again after each line.
		return tx.addOnce(channel, job, news, fmt.Sprint(news.Alert.Kind, " ", job.Attempt))
	}
	return tx.addNews(channel, job, news)
}

func (tx *Tx) addOnce(channel *Channel, job *Job, news client.Notification, topic string) error {
	mark := channelMark{ChannelID: channel.ID, SubjectID: cmp.Or(job.ArrayID, job.ID), Topic: topic}
	if marked := tx.orm.Clauses(clause.OnConflict{DoNothing: true}).Create(&mark); marked.Error != nil || marked.RowsAffected == 0 {
		return marked.Error
	}
	return tx.addNews(channel, job, news)
}

func (tx *Tx) addNews(channel *Channel, job *Job, news client.Notification) error {
	news.Job = &client.NotifiedJob{ID: job.ID, Name: job.Name, State: job.State, Attempt: job.Attempt}
	delivery := Delivery{
		ChannelID: channel.ID, WorkspaceID: job.WorkspaceID, JobID: job.ID, ArrayID: job.ArrayID,
		Notification: news, State: client.DeliveryPending, DueAt: Now(),
	}
	if news.Event == client.NotifyArrayEnded {
		delivery.State = client.DeliveryHeld
	}
	tx.Notify(OutboxTopic)
	return tx.AddDelivery(&delivery)
}

// AddDelivery stores a delivery, and gives its notification an id and a time.
func (tx *Tx) AddDelivery(delivery *Delivery) error {
	delivery.QueuedAt = Now()
	delivery.Notification.ID, delivery.Notification.Time = rand.Text(), delivery.QueuedAt
	return tx.orm.Create(delivery).Error
}

// LongWaiters returns a channel's jobs that have been queued since the time, and
// of which it has not been told. One job stands for its whole array.
func (q Queries) LongWaiters(channel *Channel, since time.Time, limit int) (ids []int64, err error) {
	const subject = "CASE WHEN array_id <> 0 THEN array_id ELSE jobs.id END"
	query := q.orm.Table("jobs").Where("state = 'queued' AND created_at <= ?", since).
		Where("NOT EXISTS (SELECT 1 FROM channel_marks WHERE channel_id = ? AND subject_id = "+subject+" AND topic = ?)", channel.ID, client.NotifyLongWait).
		Where("NOT EXISTS (SELECT 1 FROM attempts WHERE job_id = jobs.id AND ended_at > ?)", since)
	if channel.WorkspaceID != nil {
		query = query.Where("workspace_id = ?", *channel.WorkspaceID)
	} else {
		query = query.Where("owner_id = ?", channel.UserID)
	}
	if channel.SharedOnly {
		query = query.Where("shared")
	}
	err = query.Select("MIN(id)").Group(subject).Order("1").Limit(limit).Scan(&ids).Error
	return ids, err
}

// unfinished spells the states out, so that an index finds the few among an array's many.
const unfinished = "jobs.state IN ('queued', 'starting', 'running', 'stopping')"

// EndedSummaries returns the held deliveries whose arrays have ended.
func (q Queries) EndedSummaries() (ids []int64, err error) {
	err = q.orm.Model(&Delivery{}).Where("state = ?", client.DeliveryHeld).
		Where("NOT EXISTS (SELECT 1 FROM jobs WHERE jobs.array_id <> 0 AND jobs.array_id = deliveries.array_id AND "+unfinished+")").
		Limit(insertBatch).Pluck("id", &ids).Error
	return ids, err
}

// ReleaseDeliveries makes held deliveries due.
func (tx *Tx) ReleaseDeliveries(ids []int64) error {
	return tx.orm.Model(&Delivery{}).Where("id IN ? AND state = ?", ids, client.DeliveryHeld).
		Updates(map[string]any{"state": client.DeliveryPending, "due_at": Now(), "queued_at": Now()}).Error
}

// DueChannels returns the channels with a delivery that is due, the longest due first.
func (q Queries) DueChannels(now time.Time, limit int) (ids []int64, err error) {
	err = q.orm.Model(&Delivery{}).Where("state = ? AND due_at <= ?", client.DeliveryPending, now).
		Group("channel_id").Order("MIN(due_at)").Limit(limit).Pluck("channel_id", &ids).Error
	return ids, err
}

// ClaimDelivery begins a try of a channel's next delivery, which no replica
// takes again before the lease is over. The least tried goes first, so that one
// which the receiver chokes on does not hold up the rest.
func (tx *Tx) ClaimDelivery(channelID int64, now time.Time, lease time.Duration) (*Delivery, error) {
	delivery, err := one[Delivery](tx.lockedIfFree().
		Where("channel_id = ? AND state = ? AND due_at <= ?", channelID, client.DeliveryPending, now).Order("tries, id"))
	if err != nil {
		return nil, err
	}
	delivery.Tries++
	delivery.DueAt = now.Add(lease)
	return delivery, tx.orm.Model(delivery).Select("tries", "due_at").Updates(delivery).Error
}

// SettleDelivery stores how a try went, unless a later one has begun.
func (tx *Tx) SettleDelivery(delivery *Delivery) error {
	delivery.Error = Storable(delivery.Error)
	return tx.orm.Model(delivery).Where("tries = ?", delivery.Tries).Select("state", "error", "due_at").Updates(delivery).Error
}

// PostponeDeliveries lets a channel's pending deliveries rest until the time.
func (tx *Tx) PostponeDeliveries(channelID int64, until time.Time) error {
	resting := tx.lockedIfFree().Model(&Delivery{}).Select("id").Where("channel_id = ? AND state = ? AND due_at < ?", channelID, client.DeliveryPending, until)
	return tx.orm.Model(&Delivery{}).Where("id IN (?)", resting).Update("due_at", until).Error
}

// DeleteDelivery leaves no trace of a delivery.
func (tx *Tx) DeleteDelivery(id int64) error { return tx.orm.Delete(&Delivery{ID: id}).Error }

// Deliveries returns a channel's last deliveries, newest first.
func (q Queries) Deliveries(channelID int64, limit int) ([]Delivery, error) {
	return all[Delivery](q.orm.Where("channel_id = ?", channelID).Order("id DESC").Limit(limit))
}

// CountTests counts a channel's tests since the time.
func (q Queries) CountTests(channelID int64, since time.Time) (count int64, err error) {
	err = q.orm.Model(&Delivery{}).Where("channel_id = ? AND job_id = 0 AND queued_at > ?", channelID, since).Count(&count).Error
	return count, err
}

// OutboxLimits bound the outbox. The counts are per channel.
type OutboxLimits struct {
	GiveUpBefore, ForgetBefore time.Time
	Pending, Settled           int
}

// TrimOutbox gives up on and forgets the deliveries beyond the limits, and the
// marks of jobs and arrays that have ended.
func (tx *Tx) TrimOutbox(limits OutboxLimits) error {
	const (
		settled = "state IN ('sent', 'failed')"
		beyond  = "id IN (SELECT id FROM (SELECT id, ROW_NUMBER() OVER (PARTITION BY channel_id ORDER BY id DESC) AS place" +
			" FROM deliveries WHERE %s) AS ranked WHERE place > ?)"
		giveUp = "UPDATE deliveries SET state = 'failed', error = CASE WHEN error = '' THEN ? ELSE error END WHERE state = 'pending' AND "
	)
	for _, step := range []struct {
		sql  string
		args []any
	}{
		{giveUp + "queued_at < ?", []any{"it waited for too long, and was given up", limits.GiveUpBefore}},
		{giveUp + fmt.Sprintf(beyond, "state = 'pending'"), []any{"too many newer ones were waiting, so it was given up", limits.Pending}},
		{"DELETE FROM deliveries WHERE " + settled + " AND (queued_at < ? OR " + fmt.Sprintf(beyond, settled) + ")", []any{limits.ForgetBefore, limits.Settled}},
		{"DELETE FROM channel_marks WHERE NOT EXISTS (SELECT 1 FROM jobs WHERE jobs.id = subject_id AND " + unfinished + ")" +
			" AND NOT EXISTS (SELECT 1 FROM jobs WHERE array_id <> 0 AND array_id = subject_id AND " + unfinished + ")", nil},
	} {
		if err := tx.orm.Exec(step.sql, step.args...).Error; err != nil {
			return err
		}
	}
	return nil
}
