package care

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service"
)

// maxChannels of a workspace or a user bounds the rows that one job's change writes.
const maxChannels = 20

// shelf is the channels that a request is about: a workspace's, or the caller's own.
type shelf struct {
	caller rbac.Caller
	// grant and workspaceID are nil for the caller's own.
	grant       *rbac.Grant
	workspaceID *int64
	channels    []models.Channel
}

func openShelf(q models.Queries, caller rbac.Caller, workspace string) (s *shelf, err error) {
	s = &shelf{caller: caller}
	if workspace != "" {
		// A read-only token may look. The server's guard keeps it from every change.
		caller.Limits.ReadOnly = false
		if s.grant, err = service.EnterWith(q, caller, workspace, rbac.ManageSettings); err != nil {
			return nil, err
		}
		s.workspaceID = &s.grant.Workspace.ID
	} else if caller.Limits.Confined() {
		return nil, service.Forbidden("your own channels are for all your workspaces, and this token is for one; sign in, or use a token for all")
	}
	s.channels, err = q.Channels(s.workspaceID, caller.UserID)
	return s, err
}

func (s *shelf) find(name string) (*models.Channel, error) {
	at := slices.IndexFunc(s.channels, func(c models.Channel) bool { return c.Name == name })
	if at < 0 {
		return nil, service.NotFound("channel")
	}
	return &s.channels[at], nil
}

func (s *shelf) audit(tx *models.Tx, action string, channel *models.Channel, detail string) error {
	if s.grant == nil {
		return service.Audit(tx, s.caller, action, "channel/"+channel.Name, detail)
	}
	return service.AuditIn(tx, s.grant, action, "channel/"+channel.Name, detail)
}

// withChannel runs a change on a locked channel.
func (n *Notifications) withChannel(ctx context.Context, caller rbac.Caller, workspace, name string, change func(*models.Tx, *shelf, *models.Channel) error) error {
	return n.db.Write(ctx, func(tx *models.Tx) error {
		s, err := openShelf(tx.Queries, caller, workspace)
		if err != nil {
			return err
		}
		channel, err := s.find(name)
		if err != nil {
			return err
		}
		if channel, err = tx.LockChannel(channel.ID); err != nil {
			return service.NotFoundAs("channel", err)
		}
		return change(tx, s, channel)
	})
}

// Channels lists a workspace's channels. Here and below, the workspace "" means the caller's own.
func (n *Notifications) Channels(ctx context.Context, caller rbac.Caller, workspace string) (client.ChannelList, error) {
	q, list := n.db.Read(ctx), client.ChannelList{Channels: []client.Channel{}, Email: n.mail != nil}
	s, err := openShelf(q, caller, workspace)
	if err != nil {
		return list, err
	}
	for i := range s.channels {
		view, err := n.view(q, s, &s.channels[i])
		if err != nil {
			return list, err
		}
		list.Channels = append(list.Channels, view)
	}
	return list, nil
}

// CreateChannel adds a channel, which reads jobs with the caller's rights.
func (n *Notifications) CreateChannel(ctx context.Context, caller rbac.Caller, workspace string, request client.NewChannel) (view client.Channel, err error) {
	err = n.db.Write(ctx, func(tx *models.Tx) error {
		s, err := openShelf(tx.Queries, caller, workspace)
		if err != nil {
			return err
		}
		if len(s.channels) >= maxChannels {
			return service.Conflict("too_many_channels", "there are %d channels already, which is the limit; delete one", maxChannels)
		}
		allowed, err := allowedNetworks(tx.Queries)
		if err != nil {
			return err
		}
		channel, problems := n.newChannel(request, allowed)
		if len(problems) > 0 {
			return service.Invalid(problems)
		}
		channel.WorkspaceID, channel.UserID = s.workspaceID, caller.UserID
		if err := tx.CreateChannel(channel); errors.Is(err, models.ErrDuplicate) {
			return service.Conflict("name_taken", "there is a channel named %s already; choose another name", channel.Name)
		} else if err != nil {
			return err
		}
		var secret string
		if channel.Kind != client.ChannelEmail {
			secret = n.giveSecret(channel, strings.TrimSpace(request.Target))
		}
		view, err = n.save(tx, s, channel, "channel.create", secret)
		return err
	})
	return view, err
}

// ChangeChannel changes what a channel is told. Its target cannot change, or
// one person could redirect what is read with another's rights.
func (n *Notifications) ChangeChannel(ctx context.Context, caller rbac.Caller, workspace, name string, change client.ChannelChange) (view client.Channel, err error) {
	err = n.withChannel(ctx, caller, workspace, name, func(tx *models.Tx, s *shelf, channel *models.Channel) error {
		if change.SharedOnly != nil && !*change.SharedOnly && channel.SharedOnly && channel.UserID != caller.UserID && !s.grant.Reach(rbac.ReadJobs).All {
			return service.MissingRight(rbac.ReadJobs)
		}
		if problems := applyChange(channel, change); len(problems) > 0 {
			return service.Invalid(problems)
		}
		var secret string
		if change.NewSecret {
			hook, err := channel.Open(n.keys)
			if err != nil {
				return service.Conflict("sealed", "%s", unopened)
			}
			secret = n.giveSecret(channel, hook.URL)
		}
		view, err = n.save(tx, s, channel, "channel.change", secret)
		return err
	})
	return view, err
}

// DeleteChannel deletes a channel, and what it has yet to send.
func (n *Notifications) DeleteChannel(ctx context.Context, caller rbac.Caller, workspace, name string) error {
	return n.withChannel(ctx, caller, workspace, name, func(tx *models.Tx, s *shelf, channel *models.Channel) error {
		if err := tx.DeleteChannel(channel.ID); err != nil {
			return err
		}
		return s.audit(tx, "channel.delete", channel, channel.Target)
	})
}

func (n *Notifications) giveSecret(channel *models.Channel, url string) string {
	secret := "tywh_" + rand.Text() + rand.Text()
	channel.Seal(n.keys, models.Hook{URL: url, Secret: secret})
	return secret
}

func (n *Notifications) save(tx *models.Tx, s *shelf, channel *models.Channel, action, newSecret string) (client.Channel, error) {
	if err := tx.SaveChannel(channel); err != nil {
		return client.Channel{}, err
	}
	detail := fmt.Sprintf("%s to %s, for %s; shared only: %t, paused: %t, new secret: %t",
		channel.Kind, channel.Target, strings.Join(channel.Events, ", "), channel.SharedOnly, channel.Paused, newSecret != "")
	if err := s.audit(tx, action, channel, detail); err != nil {
		return client.Channel{}, err
	}
	view, err := n.view(tx.Queries, s, channel)
	view.Secret = newSecret
	return view, err
}

// Why a channel can send nothing.
const (
	unopened = "none of the server's secret keys opens this channel's URL; create the channel again"
	noMail   = "this server sends no e-mail; an admin can start it with --smtp-server and --smtp-from"
)

func (n *Notifications) view(q models.Queries, s *shelf, channel *models.Channel) (client.Channel, error) {
	creator, err := q.User(channel.UserID)
	if err != nil {
		return client.Channel{}, err
	}
	view := client.Channel{
		Name: channel.Name, Kind: channel.Kind, Target: channel.Target, Creator: creator.Username, Events: channel.Events,
		LongWait: jobspec.Duration(channel.LongWait).String(), SharedOnly: channel.SharedOnly, Paused: channel.Paused, CreatedAt: channel.CreatedAt,
	}
	if channel.Kind == client.ChannelEmail && n.mail == nil {
		view.Warning = noMail
	} else if _, err := channel.Open(n.keys); err != nil && channel.Kind != client.ChannelEmail {
		view.Warning = unopened
	}
	if s.grant == nil {
		return view, nil
	}
	reach, err := reachOf(q, channel, s.grant.Workspace)
	if !reach.Own && !reach.Shared {
		view.Warning = fmt.Sprintf("nothing is sent, because its creator %s may not read jobs or change settings here; create the channel again", creator.Username)
	}
	return view, err
}
