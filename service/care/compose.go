package care

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/models"
)

// compose adds names, words and links to a delivery's facts. It returns
// models.ErrNotFound if the channel may not, or need not, tell of the job any more.
func (n *Notifications) compose(q models.Queries, channel *models.Channel, delivery *models.Delivery) (client.Notification, error) {
	news := delivery.Notification
	workspace, err := q.Workspace(delivery.WorkspaceID)
	if err != nil {
		return news, err
	}
	reach, err := reachOf(q, channel, workspace)
	if err != nil {
		return news, err
	}
	jobs, err := subjectsOf(q, delivery)
	if err != nil {
		return news, err
	}
	jobs = slices.DeleteFunc(jobs, func(job models.ArrayJob) bool {
		return !reach.Includes(job.OwnerID, job.Shared) || channel.SharedOnly && !job.Shared
	})
	summary := news.Event == client.NotifyArrayEnded
	if channel.Paused || !slices.ContainsFunc(jobs, func(job models.ArrayJob) bool { return summary || job.ID == delivery.JobID }) {
		return news, models.ErrNotFound
	}
	owner, err := q.User(jobs[0].OwnerID)
	if err != nil {
		return news, err
	}
	if delivery.ArrayID != 0 {
		news.Array = &client.NotifiedArray{ID: delivery.ArrayID, States: map[client.JobState]int{}}
		for _, job := range jobs {
			news.Array.States[job.State]++
		}
	}
	pages := n.origin + "/workspaces/" + url.PathEscape(workspace.Name) + "/jobs"
	if summary {
		news.Job, news.Time, news.URL = nil, delivery.QueuedAt, fmt.Sprintf("%s?array=%d", pages, delivery.ArrayID)
		news.Summary = fmt.Sprintf("%s (array %d in %s) has ended: %s", jobs[0].Name, delivery.ArrayID, workspace.Name, tally(news.Array.States))
		return news, nil
	}
	news.Job.Workspace, news.Job.Owner, news.URL = workspace.Name, owner.Username, fmt.Sprintf("%s/%d", pages, delivery.JobID)
	news.Summary = fmt.Sprintf("%s (job %d of %s in %s) %s", news.Job.Name, delivery.JobID, owner.Username, workspace.Name, happened(news))
	if v := news.Verdict; v != nil && v.Line > 0 {
		news.LineURL = news.URL + "/logs?" + url.Values{"instance": {v.Instance}, "line": {fmt.Sprintf("%s.%d.%d", v.Instance, v.Attempt, v.Line)}}.Encode()
	}
	return news, nil
}

// subjectsOf returns the delivery's job, or every job of its array.
func subjectsOf(q models.Queries, delivery *models.Delivery) ([]models.ArrayJob, error) {
	if delivery.ArrayID != 0 {
		return q.ArrayJobs(delivery.WorkspaceID, delivery.ArrayID)
	}
	job, err := q.Job(delivery.WorkspaceID, delivery.JobID)
	if err != nil {
		return nil, err
	}
	return []models.ArrayJob{{ID: job.ID, OwnerID: job.OwnerID, Shared: job.Shared}}, nil
}

func happened(news client.Notification) string {
	if news.Alert != nil {
		return "may be hanging"
	}
	return map[string]string{
		client.NotifyFailure: "failed", client.NotifySuccess: "succeeded", client.NotifyHang: "hung, and its attempt was ended",
		client.NotifyPreemption: "was preempted", client.NotifyLongWait: "is still waiting",
	}[news.Event]
}

func tally(states map[client.JobState]int) string {
	var parts []string
	for _, state := range []client.JobState{client.Failed, client.Succeeded, client.Stopped} {
		if states[state] > 0 {
			parts = append(parts, fmt.Sprint(states[state], " ", state))
		}
	}
	return strings.Join(parts, ", ")
}
