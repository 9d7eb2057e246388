// Package care keeps notification channels, and sends what they are to tell.
package care

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"strings"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/service"
	"github.com/trainyard/trainyard/service/care/send"
)

// Notifications keeps channels, and sends what is in their outbox.
type Notifications struct {
	db   *models.DB
	keys models.Keys
	// origin is where links lead, such as https://trainyard.example.com.
	origin string
	// mail is nil if the server sends no e-mail.
	mail *send.MailServer
}

// NewNotifications takes the console's origin, for links, and the mail server or nil.
func NewNotifications(db *models.DB, keys models.Keys, origin string, mail *send.MailServer) *Notifications {
	return &Notifications{db: db, keys: keys, origin: origin, mail: mail}
}

// maxNetworks is far more than a site has, and keeps the check of each dial short.
const maxNetworks = 200

// WebhookNetworks lists the special ranges that webhooks may reach.
func (n *Notifications) WebhookNetworks(ctx context.Context, caller rbac.Caller) (list client.WebhookNetworks, err error) {
	if err := service.RequireAdmin(caller); err != nil {
		return list, err
	}
	list.Networks, err = n.db.Read(ctx).WebhookNetworks()
	return list, err
}

// SetWebhookNetworks replaces them. It holds from the next try, for every channel.
func (n *Notifications) SetWebhookNetworks(ctx context.Context, caller rbac.Caller, wanted client.WebhookNetworks) (list client.WebhookNetworks, err error) {
	if err := service.RequireAdmin(caller); err != nil {
		return list, err
	}
	var problems jobspec.Problems
	if len(wanted.Networks) > maxNetworks {
		problems.Add("networks", "may hold at most %d; join some into larger ones", maxNetworks)
		return list, service.Invalid(problems)
	}
	list.Networks = []string{}
	for _, text := range wanted.Networks {
		network, err := send.ParseNetwork(text)
		if err != nil {
			problems.Add("networks", "%v", err)
		}
		list.Networks = append(list.Networks, network.String())
	}
	if len(problems) > 0 {
		return list, service.Invalid(problems)
	}
	slices.Sort(list.Networks)
	list.Networks = slices.Compact(list.Networks)
	return list, n.db.Write(ctx, func(tx *models.Tx) error {
		if err := tx.SetWebhookNetworks(list.Networks); err != nil {
			return err
		}
		return service.Audit(tx, caller, "webhook_networks.set", "account", strings.Join(list.Networks, ", "))
	})
}

func allowedNetworks(q models.Queries) ([]netip.Prefix, error) {
	stored, err := q.WebhookNetworks()
	if err != nil {
		return nil, err
	}
	allowed := make([]netip.Prefix, len(stored))
	for i, text := range stored {
		if allowed[i], err = netip.ParsePrefix(text); err != nil {
			return nil, err
		}
	}
	return allowed, nil
}

// reachOf returns which of a workspace's jobs a channel may tell of now: those
// that its creator may read, and none once the creator could not make it again.
func reachOf(q models.Queries, channel *models.Channel, workspace *models.Workspace) (models.Reach, error) {
	user, err := q.User(channel.UserID)
	if err != nil || user.Disabled {
		return models.Reach{}, err
	}
	grant, err := rbac.GrantIn(q, rbac.Caller{UserID: user.ID, Admin: user.Admin}, workspace)
	switch {
	case errors.Is(err, models.ErrNotFound):
		return models.Reach{}, nil
	case err != nil, channel.WorkspaceID != nil && !grant.Has(rbac.ManageSettings):
		return models.Reach{}, err
	}
	return grant.Reach(rbac.ReadJobs), nil
}
