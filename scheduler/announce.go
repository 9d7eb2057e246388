package scheduler

import (
	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/scheduler/verdict"
)

// Which of a job's changes go to the outbox, in the change's own transaction.

// announceEnd tells of a job that has just failed or succeeded.
func announceEnd(tx *models.Tx, job *models.Job, message string) error {
	if job.Inputs.Inspection != nil {
		return nil
	}
	switch job.State {
	case client.Failed:
		return tx.Announce(job, client.Notification{Event: client.NotifyFailure, Message: message, Verdict: job.Verdict})
	case client.Succeeded:
		return tx.Announce(job, client.Notification{Event: client.NotifySuccess})
	default:
		return nil
	}
}

// announceCause tells of an attempt that is being ended for a hang or by preemption.
func (g *gang) announceCause(cause *client.Verdict) error {
	switch {
	case cause != nil && cause.Cause == verdict.Hang:
		return g.tx.Announce(g.job, client.Notification{Event: client.NotifyHang, Message: cause.Message, Verdict: cause})
	case cause != nil && cause.Cause == verdict.Preempted:
		return g.tx.Announce(g.job, client.Notification{Event: client.NotifyPreemption, Message: cause.Message, Verdict: cause})
	default:
		return nil
	}
}

func (g *gang) announceAlert(alert *client.Alert) error {
	if alert.Kind != client.AlertSuspectedHang {
		return nil
	}
	return g.tx.Announce(g.job, client.Notification{Event: client.NotifyHang, Message: alert.Message, Alert: alert})
}
