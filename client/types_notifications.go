package client

import "time"

// ChannelKind is how a channel's notifications are sent.
type ChannelKind string

// The kinds of channel.
const (
	ChannelWebhook ChannelKind = "webhook"
	ChannelSlack   ChannelKind = "slack"
	ChannelEmail   ChannelKind = "email"
)

// What a notification is about. A channel chooses among the first five.
const (
	NotifyFailure    = "failure"
	NotifySuccess    = "success"
	NotifyHang       = "hang"
	NotifyPreemption = "preemption"
	NotifyLongWait   = "long_wait"
	NotifyArrayEnded = "array_ended"
	NotifyTest       = "test"
)

// ChannelEvents lists what a channel may choose among.
var ChannelEvents = []string{NotifyFailure, NotifySuccess, NotifyHang, NotifyPreemption, NotifyLongWait}

// Channel is where news of a workspace's jobs, or of one user's, is sent.
type Channel struct {
	Name string      `json:"name"`
	Kind ChannelKind `json:"kind"`
	// Target is the e-mail addresses, or a URL's scheme and host. The rest of a URL is secret.
	Target string `json:"target"`
	// Creator is the user with whose rights the channel reads jobs.
	Creator string   `json:"creator"`
	Events  []string `json:"events"`
	// LongWait is how long a job must have been queued for long_wait, such as 1h.
	LongWait   string `json:"long_wait"`
	SharedOnly bool   `json:"shared_only"`
	Paused     bool   `json:"paused"`
	// Warning says why the channel can send nothing, if it cannot.
	Warning   string    `json:"warning,omitempty"`
	CreatedAt time.Time `json:"created_at"`
	// Secret signs a webhook's requests. Only the reply that makes it holds it.
	Secret string `json:"secret,omitempty"`
}

// ChannelList is a workspace's channels, or a user's.
type ChannelList struct {
	Channels []Channel `json:"channels"`
	// Email says whether the server can send e-mail.
	Email bool `json:"email"`
}

// NewChannel asks for a channel.
type NewChannel struct {
	Name string      `json:"name" binding:"required"`
	Kind ChannelKind `json:"kind" binding:"required"`
	// Target is a URL, or e-mail addresses with commas between.
	Target string `json:"target" binding:"required"`
	// Events are failure and hang by default.
	Events []string `json:"events,omitempty"`
	// LongWait is 1h by default.
	LongWait string `json:"long_wait,omitempty"`
	// SharedOnly leaves out private jobs.
	SharedOnly bool `json:"shared_only,omitempty"`
}

// ChannelChange changes what it names. A channel's target never changes.
type ChannelChange struct {
	Events     []string `json:"events,omitempty"`
	LongWait   string   `json:"long_wait,omitempty"`
	SharedOnly *bool    `json:"shared_only,omitempty"`
	// Paused drops what is still to be sent, and what happens until it is unset.
	Paused *bool `json:"paused,omitempty"`
	// NewSecret replaces a webhook's secret.
	NewSecret bool `json:"new_secret,omitempty"`
}

// DeliveryState is how far a notification has come.
type DeliveryState string

// The states of a delivery. An array's summary is held until the array has ended.
const (
	DeliveryHeld    DeliveryState = "held"
	DeliveryPending DeliveryState = "pending"
	DeliverySent    DeliveryState = "sent"
	DeliveryFailed  DeliveryState = "failed"
)

// Delivery is one notification to one channel.
type Delivery struct {
	// ID is the same in every try.
	ID    string `json:"id"`
	Event string `json:"event"`
	// Workspace and JobID are left out for a test, and for a job that has been deleted.
	Workspace string        `json:"workspace,omitempty"`
	JobID     int64         `json:"job_id,omitempty"`
	State     DeliveryState `json:"state"`
	Tries     int           `json:"tries"`
	// Error is why the last try failed.
	Error     string     `json:"error,omitempty"`
	CreatedAt time.Time  `json:"created_at"`
	NextTryAt *time.Time `json:"next_try_at" extensions:"x-nullable"`
}

// DeliveryList is a channel's last deliveries, newest first.
type DeliveryList struct {
	Deliveries []Delivery `json:"deliveries"`
}

// WebhookNetworks are the private and other special ranges that webhooks may reach.
type WebhookNetworks struct {
	// Networks are like 10.1.0.0/16, or single addresses.
	Networks []string `json:"networks" binding:"required"`
}

// Notification is the body of a plain webhook.
type Notification struct {
	// ID is the delivery's, by which a receiver knows a repeat.
	ID    string    `json:"id"`
	Event string    `json:"event"`
	Time  time.Time `json:"time"`
	// Summary is one line, and Message what more there is to say.
	Summary string `json:"summary"`
	Message string `json:"message,omitempty"`
	// URL is the console's page, and LineURL the line that the verdict names.
	URL     string         `json:"url"`
	LineURL string         `json:"line_url,omitempty"`
	Job     *NotifiedJob   `json:"job,omitempty"`
	Array   *NotifiedArray `json:"array,omitempty"`
	Verdict *Verdict       `json:"verdict,omitempty"`
	Alert   *Alert         `json:"alert,omitempty"`
	Waiting *Waiting       `json:"waiting,omitempty"`
}

// NotifiedJob is a job as it was when the event happened.
type NotifiedJob struct {
	ID        int64    `json:"id"`
	Name      string   `json:"name"`
	Workspace string   `json:"workspace"`
	Owner     string   `json:"owner"`
	State     JobState `json:"state"`
	Attempt   int      `json:"attempt"`
}

// NotifiedArray counts an array's jobs by state, as they are when it is sent.
type NotifiedArray struct {
	ID     int64            `json:"id"`
	States map[JobState]int `json:"states"`
}
