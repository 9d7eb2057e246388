package frontend

import (
	"net/url"
	"slices"
	"strings"

	"github.com/trainyard/trainyard/client"
)

const ownChannelsPath = "/account/notifications"

// notificationsView is a workspace's channels or, without one, the caller's own.
type notificationsView struct {
	frame
	Path     string
	Channels []channelView
	Kinds    []option
	// Signed is a channel whose secret has just been made.
	Signed     *client.Channel
	FailedTest string
	// Form adds a channel, Change is a refused change of one, and Networks is for account admins.
	Form, Change, Networks form
}

type channelView struct {
	client.Channel
	Path       string
	Deliveries []client.Delivery
}

// shownDeliveries are in sight, and the older ones folded away.
const shownDeliveries = 5

func (c channelView) Latest() []client.Delivery {
	return c.Deliveries[:min(len(c.Deliveries), shownDeliveries)]
}

func (c channelView) Older() []client.Delivery { return c.Deliveries[len(c.Latest()):] }

type eventChoice struct {
	Value, Label string
	Chosen       bool
}

// Choices returns the checkboxes of a channel's events.
func (notificationsView) Choices(chosen []string) (choices []eventChoice) {
	labels := map[string]string{
		client.NotifyFailure: "A job fails", client.NotifySuccess: "A job succeeds", client.NotifyHang: "A job hangs, or seems to",
		client.NotifyPreemption: "A job is preempted", client.NotifyLongWait: "A job waits long in the queue",
	}
	for _, event := range client.ChannelEvents {
		choices = append(choices, eventChoice{event, labels[event], slices.Contains(chosen, event)})
	}
	return choices
}

func (v *visit) channelsPath() string {
	if v.workspaceName() == "" {
		return ownChannelsPath
	}
	return workspacePath(v.workspaceName()) + "/notifications"
}

func (c *console) showNotifications(v *visit) error {
	return c.renderNotifications(v, notificationsView{})
}

func (c *console) renderNotifications(v *visit, view notificationsView) error {
	list, err := c.Notifications.Channels(v.ctx, v.caller, v.workspaceName())
	if err != nil {
		return err
	}
	if v.workspaceName() == "" {
		view.frame = v.frame("My notifications", "own-notifications")
	} else if view.frame, err = v.workspaceFrame("Notifications", "notifications"); err != nil {
		return err
	}
	view.Path = v.channelsPath()
	for _, channel := range list.Channels {
		last, err := c.Notifications.Deliveries(v.ctx, v.caller, v.workspaceName(), channel.Name)
		if err != nil {
			return err
		}
		view.Channels = append(view.Channels, channelView{channel, view.Path + "/" + url.PathEscape(channel.Name), last.Deliveries})
	}
	view.Kinds = []option{{string(client.ChannelSlack), "Slack"}, {string(client.ChannelWebhook), "Webhook (JSON)"}}
	if list.Email {
		view.Kinds = append(view.Kinds, option{string(client.ChannelEmail), "E-mail"})
	}
	if view.Form.Values == nil {
		view.Form.Values = url.Values{"events": {client.NotifyFailure, client.NotifyHang}}
	}
	if v.caller.Admin && view.Workspace == nil && view.Networks.Values == nil {
		allowed, err := c.Notifications.WebhookNetworks(v.ctx, v.caller)
		if err != nil {
			return err
		}
		view.Networks.Values = url.Values{"networks": {strings.Join(allowed.Networks, "\n")}}
	}
	return v.render(max(view.Form.status(), view.Change.status(), view.Networks.status()), "notifications", view)
}

// events is never nil, which would mean "as before" where no box is ticked.
func (f form) events() []string { return append([]string{}, f.Values["events"]...) }

func (c *console) createChannel(v *visit) error {
	f := v.form()
	channel, err := c.Notifications.CreateChannel(v.ctx, v.caller, v.workspaceName(), client.NewChannel{
		Name: f.text("name"), Kind: client.ChannelKind(f.text("kind")), Target: f.text("target"),
		Events: f.events(), LongWait: f.text("long_wait"), SharedOnly: f.Values.Has("shared_only"),
	})
	if err != nil {
		return c.renderNotifications(v, notificationsView{Form: f.refused(v.explain(err))})
	}
	return c.channelSaved(v, channel)
}

func (c *console) changeChannel(v *visit) error {
	f := v.form()
	channel, err := c.Notifications.ChangeChannel(v.ctx, v.caller, v.workspaceName(), v.r.PathValue("channel"), client.ChannelChange{
		Events: f.events(), LongWait: f.text("long_wait"), SharedOnly: new(f.Values.Has("shared_only")),
		Paused: new(f.Values.Has("paused")), NewSecret: f.Values.Has("new_secret"),
	})
	if err != nil {
		return c.renderNotifications(v, notificationsView{Change: f.refused(v.explain(err))})
	}
	return c.channelSaved(v, channel)
}

func (c *console) channelSaved(v *visit, channel client.Channel) error {
	if channel.Secret != "" {
		return c.renderNotifications(v, notificationsView{Signed: &channel})
	}
	return v.done(v.channelsPath(), "Saved "+channel.Name+".")
}

func (c *console) testChannel(v *visit) error {
	name := v.r.PathValue("channel")
	delivery, err := c.Notifications.TestChannel(v.ctx, v.caller, v.workspaceName(), name)
	if err != nil {
		return err
	}
	if delivery.State != client.DeliverySent {
		return c.renderNotifications(v, notificationsView{FailedTest: "The test of " + name + " failed: " + delivery.Error})
	}
	return v.done(v.channelsPath(), "Sent a test to "+name+".")
}

func (c *console) deleteChannel(v *visit) error {
	name := v.r.PathValue("channel")
	if err := c.Notifications.DeleteChannel(v.ctx, v.caller, v.workspaceName(), name); err != nil {
		return err
	}
	return v.done(v.channelsPath(), "Deleted "+name+".")
}

func (c *console) setWebhookNetworks(v *visit) error {
	f := v.form()
	if _, err := c.Notifications.SetWebhookNetworks(v.ctx, v.caller, client.WebhookNetworks{Networks: f.names("networks")}); err != nil {
		return c.renderNotifications(v, notificationsView{Networks: f.refused(v.explain(err))})
	}
	return v.done(ownChannelsPath, "Saved the networks.")
}
