package care

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/service"
	"github.com/trainyard/trainyard/service/care/send"
)

const (
	maxNameLength = 63
	// maxURLBytes leaves room for the long signatures in some services' URLs.
	maxURLBytes     = 4096
	defaultLongWait = time.Hour
)

func (n *Notifications) newChannel(request client.NewChannel, allowed []netip.Prefix) (*models.Channel, jobspec.Problems) {
	channel := &models.Channel{
		Name: request.Name, Kind: request.Kind, Events: []string{client.NotifyFailure, client.NotifyHang}, LongWait: defaultLongWait,
	}
	problems := applyChange(channel, client.ChannelChange{Events: request.Events, LongWait: request.LongWait, SharedOnly: &request.SharedOnly})
	service.CheckName(&problems, "name", request.Name, maxNameLength, "-")
	var err error
	switch request.Kind {
	case client.ChannelWebhook, client.ChannelSlack:
		channel.Target, err = originOf(strings.TrimSpace(request.Target), allowed)
	case client.ChannelEmail:
		var recipients []string
		recipients, err = send.ParseRecipients(request.Target)
		channel.Target = strings.Join(recipients, ", ")
		if n.mail == nil {
			problems.Add("kind", "cannot be email: %s", noMail)
		}
	default:
		problems.Add("kind", "must be webhook, slack or email")
	}
	if err != nil {
		problems.Add("target", "%v", err)
	}
	return channel, problems
}

// originOf checks a webhook's URL, and returns the part that is no secret. A
// host's name is not looked up: only the address that is dialled can be trusted.
func originOf(target string, allowed []netip.Prefix) (string, error) {
	if len(target) > maxURLBytes {
		return "", fmt.Errorf("must have at most %d characters", maxURLBytes)
	}
	parsed, err := url.Parse(target)
	if err != nil || parsed.Scheme != "https" && parsed.Scheme != "http" || parsed.Hostname() == "" ||
		strings.ContainsFunc(target+parsed.Host, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", errors.New("must be a URL like https://example.com/hook, in ASCII and without spaces")
	}
	if port, err := strconv.ParseUint(parsed.Port(), 10, 16); parsed.Port() != "" && (err != nil || port == 0) {
		return "", errors.New("must have a port from 1 to 65535")
	}
	if address, err := netip.ParseAddr(parsed.Hostname()); err == nil {
		if err := send.CheckAddress(address, allowed); err != nil {
			return "", fmt.Errorf("is refused: %w", err)
		}
	}
	return parsed.Scheme + "://" + parsed.Host, nil
}

func applyChange(channel *models.Channel, change client.ChannelChange) (problems jobspec.Problems) {
	if change.Events != nil {
		channel.Events = slices.DeleteFunc(slices.Clone(client.ChannelEvents), func(event string) bool { return !slices.Contains(change.Events, event) })
		if len(change.Events) == 0 || slices.ContainsFunc(change.Events, func(event string) bool { return !slices.Contains(client.ChannelEvents, event) }) {
			problems.Add("events", "must be one or more of %s", strings.Join(client.ChannelEvents, ", "))
		}
	}
	if change.LongWait != "" {
		wait, err := jobspec.ParseDuration(change.LongWait)
		if channel.LongWait = time.Duration(wait); err != nil || channel.LongWait < time.Second {
			problems.Add("long_wait", "must be a time of a second or more, such as 30m or 2h")
		}
	}
	if change.SharedOnly != nil {
		channel.SharedOnly = *change.SharedOnly
	}
	if change.Paused != nil {
		channel.Paused = *change.Paused
	}
	if change.NewSecret && channel.Kind == client.ChannelEmail {
		problems.Add("new_secret", "is for webhooks; an e-mail channel has no secret")
	}
	return problems
}
