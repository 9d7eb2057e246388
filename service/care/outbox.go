package care

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/service/care/send"
)

const (
	// sendTimeout ends a try, and lease, well after it, lets another replica take over a lost one.
	sendTimeout = 15 * time.Second
	lease       = 3 * sendTimeout
	// The pause after a failure doubles from firstBackOff to maxBackOff, for
	// as long as giveUpAfter, which outlasts a night's outage.
	firstBackOff = 5 * time.Second
	maxBackOff   = time.Hour
	giveUpAfter  = 24 * time.Hour
	// maxSenders channels are served at once, each one delivery at a time, so slow ones delay no others.
	maxSenders = 32
	// A channel keeps so many rows that are still to be sent, and so many that are settled.
	maxPending     = 1000
	keptDeliveries = 50
	forgetAfter    = 30 * 24 * time.Hour
	// waitersPerPass keeps a transaction short.
	waitersPerPass = 100

	pollEvery = 2 * time.Second
	// waitsEvery is how late a long wait may be noticed.
	waitsEvery = 10 * time.Second
	trimEvery  = time.Minute
)

// Run sends what is due until ctx ends. Every replica may run it.
func (n *Notifications) Run(ctx context.Context) error {
	fired, cancel := n.db.Subscribe(models.OutboxTopic)
	defer cancel()
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { repeat(ctx, waitsEvery, nil, n.findLongWaits) })
	running.Go(func() { repeat(ctx, trimEvery, nil, n.trim) })
	senders := &senders{running: &running, busy: map[int64]bool{}}
	repeat(ctx, pollEvery, fired, func(ctx context.Context, now time.Time) error {
		due, err := n.dueChannels(ctx, now)
		for _, id := range due {
			senders.start(id, func() { complain(ctx, n.drain(ctx, id, models.Now)) })
		}
		return err
	})
	return ctx.Err()
}

func repeat(ctx context.Context, every time.Duration, fired <-chan struct{}, step func(context.Context, time.Time) error) {
	for ctx.Err() == nil {
		complain(ctx, step(ctx, models.Now()))
		select {
		case <-ctx.Done():
		case <-fired:
		case <-time.After(every):
		}
	}
}

func complain(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil {
		slog.WarnContext(ctx, "cannot work on notifications; trying again", "error", err)
	}
}

// senders runs at most one goroutine for each channel, and maxSenders in all.
type senders struct {
	running *sync.WaitGroup
	mutex   sync.Mutex
	busy    map[int64]bool
}

func (s *senders) start(channelID int64, work func()) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.busy[channelID] || len(s.busy) >= maxSenders {
		return
	}
	s.busy[channelID] = true
	s.running.Go(func() {
		work()
		s.mutex.Lock()
		defer s.mutex.Unlock()
		delete(s.busy, channelID)
	})
}

func (n *Notifications) dueChannels(ctx context.Context, now time.Time) ([]int64, error) {
	ended, err := n.db.Read(ctx).EndedSummaries()
	if err == nil && len(ended) > 0 {
		err = n.db.Write(ctx, func(tx *models.Tx) error { return tx.ReleaseDeliveries(ended) })
	}
	if err != nil {
		return nil, err
	}
	return n.db.Read(ctx).DueChannels(now, 2*maxSenders)
}

// drain tries a channel's deliveries until none is due.
func (n *Notifications) drain(ctx context.Context, channelID int64, now func() time.Time) error {
	for {
		var delivery *models.Delivery
		err := n.db.Write(ctx, func(tx *models.Tx) (err error) {
			delivery, err = tx.ClaimDelivery(channelID, now(), lease)
			return err
		})
		if errors.Is(err, models.ErrNotFound) {
			return nil
		}
		if err == nil {
			err = n.try(ctx, delivery, now)
		}
		if err != nil {
			return err
		}
	}
}

func (n *Notifications) try(ctx context.Context, delivery *models.Delivery, now func() time.Time) error {
	var news client.Notification
	channel, err := n.db.Read(ctx).Channel(delivery.ChannelID)
	if err == nil {
		news, err = n.compose(n.db.Read(ctx), channel, delivery)
	}
	if errors.Is(err, models.ErrNotFound) {
		return n.db.Write(ctx, func(tx *models.Tx) error { return tx.DeleteDelivery(delivery.ID) })
	} else if err != nil {
		return err
	}
	failure := n.transmit(ctx, channel, news)
	if failure != nil && ctx.Err() != nil {
		delivery.DueAt, delivery.Error = now(), "the server stopped during the try"
	} else {
		conclude(delivery, failure, now())
	}
	// Without this record, a server that is stopping would send it again.
	settling, cancel := context.WithTimeout(context.WithoutCancel(ctx), sendTimeout)
	defer cancel()
	return n.db.Write(settling, func(tx *models.Tx) error {
		if err := tx.SettleDelivery(delivery); err != nil || delivery.State != client.DeliveryPending {
			return err
		}
		// A receiver in trouble gets one try for each pause, however many wait.
		return tx.PostponeDeliveries(channel.ID, delivery.DueAt)
	})
}

// conclude sets what follows from a try.
func conclude(delivery *models.Delivery, failure error, now time.Time) {
	if failure == nil {
		delivery.State, delivery.Error = client.DeliverySent, ""
		return
	}
	refusal, ok := errors.AsType[*send.Refusal](failure)
	if !ok {
		refusal = &send.Refusal{}
	}
	// A backlog's deliveries are each on their first try, so age counts as well.
	pause := max(firstBackOff<<min(delivery.Tries-1, 10), now.Sub(delivery.QueuedAt)/2, refusal.RetryAfter)
	delivery.Error, delivery.DueAt = wordsOf(failure), now.Add(min(pause, maxBackOff))
	if refusal.Permanent || delivery.DueAt.After(delivery.QueuedAt.Add(giveUpAfter)) {
		delivery.State = client.DeliveryFailed
	}
}

func wordsOf(failure error) string { return send.Line(failure.Error()) }

func (n *Notifications) transmit(ctx context.Context, channel *models.Channel, news client.Notification) error {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	if channel.Kind == client.ChannelEmail {
		if n.mail == nil {
			return errors.New(noMail)
		}
		return n.mail.Send(ctx, strings.Split(channel.Target, ", "), news)
	}
	hook, err := channel.Open(n.keys)
	if err != nil {
		return errors.New(unopened)
	}
	allowed, err := allowedNetworks(n.db.Read(ctx))
	if err != nil {
		complain(ctx, err)
		return errors.New("the server could not read its settings")
	}
	return send.Webhook{URL: hook.URL, Secret: hook.Secret, Slack: channel.Kind == client.ChannelSlack, Allowed: allowed}.Send(ctx, news)
}

// findLongWaits is the one event that no change of a job marks.
func (n *Notifications) findLongWaits(ctx context.Context, now time.Time) error {
	channels, err := n.db.Read(ctx).ActiveChannels()
	for i := range channels {
		if slices.Contains(channels[i].Events, client.NotifyLongWait) {
			err = errors.Join(err, n.announceWaits(ctx, &channels[i], now))
		}
	}
	return err
}

func (n *Notifications) announceWaits(ctx context.Context, channel *models.Channel, now time.Time) error {
	ids, err := n.db.Read(ctx).LongWaiters(channel, now.Add(-channel.LongWait), waitersPerPass)
	if err != nil || len(ids) == 0 {
		return err
	}
	return n.db.Write(ctx, func(tx *models.Tx) error {
		jobs, err := tx.JobsByID(ids)
		if err != nil {
			return err
		}
		queues := map[int64]*models.Queue{}
		for i := range jobs {
			job := &jobs[i]
			if job.State != client.Queued {
				continue
			}
			if queues[job.PoolID] == nil {
				if queues[job.PoolID], err = tx.Queue(job.PoolID); err != nil {
					return err
				}
			}
			news := client.Notification{Event: client.NotifyLongWait, Waiting: cmp.Or(queues[job.PoolID].Waits.Of(job.ID), job.Waiting)}
			news.Message = fmt.Sprintf("The job has been queued for more than %s.", jobspec.Duration(channel.LongWait))
			if news.Waiting != nil {
				news.Message += " It " + news.Waiting.Message + "."
			}
			if err := tx.AnnounceTo(channel, job, news); err != nil {
				return err
			}
		}
		return nil
	})
}

func (n *Notifications) trim(ctx context.Context, now time.Time) error {
	limits := models.OutboxLimits{GiveUpBefore: now.Add(-giveUpAfter), ForgetBefore: now.Add(-forgetAfter), Pending: maxPending, Settled: keptDeliveries}
	return n.db.Write(ctx, func(tx *models.Tx) error { return tx.TrimOutbox(limits) })
}
