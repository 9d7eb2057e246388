package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/trainyard/trainyard/client"
)

// channelCommands are the commands for one set of channels: a workspace's, or with --mine the user's own.
type channelCommands struct {
	*app
	mine bool
}

func (a *app) notifyCommand() *cobra.Command {
	c := &channelCommands{app: a}
	cmd := Group("notify", "Send news of jobs to webhooks, Slack and e-mail", c.add(), c.set(), a.webhookNetworksCommand(),
		&cobra.Command{Use: "list", Short: "List the channels", Args: takes(0, 0), RunE: c.run(c.list)},
		&cobra.Command{Use: "test NAME", Short: "Send a test, and say how it went", Args: takes(1, 1), RunE: c.run(c.test)},
		&cobra.Command{Use: "deliveries NAME", Short: "List a channel's last deliveries and their errors", Args: takes(1, 1), RunE: c.run(c.deliveries)},
		&cobra.Command{Use: "delete NAME", Short: "Delete a channel", Args: takes(1, 1), RunE: c.run(c.delete)},
	)
	cmd.PersistentFlags().BoolVar(&c.mine, "mine", false, "your own channels, for your jobs in every workspace, in place of the workspace's")
	return a.withJSON(a.withWorkspace(cmd))
}

func (c *channelCommands) run(act func(ctx context.Context, api *client.Client, workspace string, args []string) error) runFunc {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case !c.mine:
			return c.inWorkspace(act)(cmd, args)
		case c.workspaceFlag != "":
			return UsageError("--mine is for all your workspaces; leave out --workspace")
		}
		return c.onServer(func(ctx context.Context, api *client.Client, args []string) error { return act(ctx, api, "", args) })(cmd, args)
	}
}

func eventFlags(cmd *cobra.Command, events *[]string, longWait *string) {
	cmd.Flags().StringSliceVar(events, "on", nil, "the `events`, among "+strings.Join(client.ChannelEvents, ", ")+" (at first: failure, hang)")
	cmd.Flags().StringVar(longWait, "long-wait", "", "the `time` in the queue that counts as long_wait (at first: 1h)")
}

func (c *channelCommands) add() *cobra.Command {
	var request client.NewChannel
	cmd := &cobra.Command{Use: "add NAME webhook|slack|email TARGET", Args: takes(3, 3),
		Short: "Add a channel, and print a webhook's secret this once",
		Long:  "Add a channel. TARGET is a URL or e-mail addresses, or - to read it from standard input, where other users cannot see it.",
		Example: "  trainyard notify add --mine me email ada@example.com --on failure,success\n" +
			"  trainyard notify add alerts slack - < slack-url.txt"}
	eventFlags(cmd, &request.Events, &request.LongWait)
	cmd.Flags().BoolVar(&request.SharedOnly, "shared-only", false, "leave out private jobs")
	cmd.RunE = c.run(func(ctx context.Context, api *client.Client, workspace string, args []string) error {
		request.Name, request.Kind, request.Target = args[0], client.ChannelKind(args[1]), args[2]
		if request.Target == "-" {
			prompt, err := c.newPrompter(true)
			if err != nil {
				return err
			}
			if request.Target, err = prompt.password(ctx, "Target: "); err != nil {
				return err
			}
		}
		return c.printChannel(api.CreateChannel(ctx, workspace, request))
	})
	return cmd
}

func (c *channelCommands) set() *cobra.Command {
	var change client.ChannelChange
	cmd := &cobra.Command{Use: "set NAME", Short: "Change a channel's events, pause it or replace its secret", Args: takes(1, 1)}
	eventFlags(cmd, &change.Events, &change.LongWait)
	sharedOnly := optionalBool(cmd, "shared-only", "leave out private jobs, or with =false include them")
	paused := optionalBool(cmd, "paused", "send nothing, or with =false go on")
	cmd.Flags().BoolVar(&change.NewSecret, "new-secret", false, "replace a webhook's secret, and print the new one")
	cmd.RunE = c.run(func(ctx context.Context, api *client.Client, workspace string, args []string) error {
		change.SharedOnly, change.Paused = sharedOnly(), paused()
		if len(change.Events) == 0 && change.LongWait == "" && change.SharedOnly == nil && change.Paused == nil && !change.NewSecret {
			return UsageError("say what to change, with --on, --long-wait, --shared-only, --paused or --new-secret")
		}
		return c.printChannel(api.ChangeChannel(ctx, workspace, args[0], change))
	})
	return cmd
}

func (c *channelCommands) printChannel(channel client.Channel, err error) error {
	if err != nil {
		return err
	}
	if channel.Secret == "" || c.json {
		return c.done(channel, "Saved %s, for %s.", channel.Name, eventsOf(channel))
	}
	c.say("Saved %s, for %s. This secret signs its requests, and is not shown again.", channel.Name, eventsOf(channel))
	return c.print(channel, table{{channel.Secret}})
}

func eventsOf(channel client.Channel) string {
	return strings.Replace(strings.Join(channel.Events, ", "), client.NotifyLongWait, client.NotifyLongWait+" of "+channel.LongWait, 1)
}

func (c *channelCommands) list(ctx context.Context, api *client.Client, workspace string, _ []string) error {
	list, err := api.Channels(ctx, workspace)
	if err != nil {
		return err
	}
	rows := table{{"NAME", "KIND", "TARGET", "EVENTS", "SHARED ONLY", "PAUSED", "CREATOR"}}
	for _, channel := range list.Channels {
		rows.add(channel.Name, string(channel.Kind), channel.Target, eventsOf(channel), yesNo(channel.SharedOnly), yesNo(channel.Paused), channel.Creator)
		if channel.Warning != "" {
			c.say("%s: %s", channel.Name, channel.Warning)
		}
	}
	return c.print(list, rows)
}

func (c *channelCommands) test(ctx context.Context, api *client.Client, workspace string, args []string) error {
	delivery, err := api.TestChannel(ctx, workspace, args[0])
	switch {
	case err != nil:
		return err
	case delivery.State == client.DeliverySent:
		return c.done(delivery, "Sent a test to %s.", args[0])
	case c.json:
		err = c.printJSON(delivery)
	}
	return errors.Join(err, fmt.Errorf("the test failed: %s", delivery.Error))
}

func (c *channelCommands) deliveries(ctx context.Context, api *client.Client, workspace string, args []string) error {
	list, err := api.Deliveries(ctx, workspace, args[0])
	if err != nil {
		return err
	}
	rows := table{{"TIME", "EVENT", "JOB", "STATE", "TRIES", "NEXT TRY", "ERROR"}}
	for _, d := range list.Deliveries {
		job, next := "-", "-"
		if d.JobID != 0 {
			job = fmt.Sprint(d.Workspace, "/", d.JobID)
		}
		if d.NextTryAt != nil {
			next = localTime(*d.NextTryAt)
		}
		rows.add(localTime(d.CreatedAt), d.Event, job, string(d.State), fmt.Sprint(d.Tries), next, orDash(d.Error))
	}
	return c.print(list, rows)
}

func (c *channelCommands) delete(ctx context.Context, api *client.Client, workspace string, args []string) error {
	if err := api.DeleteChannel(ctx, workspace, args[0]); err != nil {
		return err
	}
	c.say("Deleted %s.", args[0])
	return nil
}

func (a *app) webhookNetworksCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "networks [NETWORK…]", Args: takes(0, -1), Example: "  trainyard notify networks 10.1.0.0/16 192.168.0.7",
		Short: "List or replace the private ranges that webhooks may reach (account admins)"}
	none := cmd.Flags().Bool("none", false, "allow none")
	cmd.RunE = a.onServer(func(ctx context.Context, api *client.Client, args []string) (err error) {
		var list client.WebhookNetworks
		switch {
		case *none && len(args) > 0:
			return UsageError("give networks or --none, not both")
		case *none || len(args) > 0:
			list, err = api.SetWebhookNetworks(ctx, args)
		default:
			list, err = api.WebhookNetworks(ctx)
		}
		if err != nil {
			return err
		}
		var rows table
		for _, network := range list.Networks {
			rows.add(network)
		}
		return a.print(list, rows)
	})
	return cmd
}
