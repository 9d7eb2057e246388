package client

import (
	"context"
	"net/http"
	"net/url"
)

// Channels lists a workspace's notification channels. Here and in the other
// methods for channels, the workspace "" means the user's own.
func (c *Client) Channels(ctx context.Context, workspace string) (ChannelList, error) {
	return call[ChannelList](ctx, c, request{method: http.MethodGet, path: channelsPath(workspace)})
}

// CreateChannel adds a channel. Only this reply holds a webhook's secret.
func (c *Client) CreateChannel(ctx context.Context, workspace string, channel NewChannel) (Channel, error) {
	return call[Channel](ctx, c, request{method: http.MethodPost, path: channelsPath(workspace), body: channel})
}

// ChangeChannel changes a channel's events, pauses it or replaces its secret.
func (c *Client) ChangeChannel(ctx context.Context, workspace, name string, change ChannelChange) (Channel, error) {
	return call[Channel](ctx, c, request{method: http.MethodPatch, path: channelPath(workspace, name), body: change})
}

// DeleteChannel deletes a channel, and what it has yet to send.
func (c *Client) DeleteChannel(ctx context.Context, workspace, name string) error {
	return c.do(ctx, request{method: http.MethodDelete, path: channelPath(workspace, name)})
}

// TestChannel sends a test, once. The delivery's state says how that went.
func (c *Client) TestChannel(ctx context.Context, workspace, name string) (Delivery, error) {
	return call[Delivery](ctx, c, request{method: http.MethodPost, path: channelPath(workspace, name) + "/test"})
}

// Deliveries lists a channel's last deliveries.
func (c *Client) Deliveries(ctx context.Context, workspace, name string) (DeliveryList, error) {
	return call[DeliveryList](ctx, c, request{method: http.MethodGet, path: channelPath(workspace, name) + "/deliveries"})
}

const webhookNetworksPath = apiPath + "/webhook-networks"

// WebhookNetworks lists the special ranges that webhooks may reach.
func (c *Client) WebhookNetworks(ctx context.Context) (WebhookNetworks, error) {
	return call[WebhookNetworks](ctx, c, request{method: http.MethodGet, path: webhookNetworksPath})
}

// SetWebhookNetworks replaces the special ranges that webhooks may reach.
func (c *Client) SetWebhookNetworks(ctx context.Context, networks []string) (WebhookNetworks, error) {
	body := WebhookNetworks{Networks: append([]string{}, networks...)}
	return call[WebhookNetworks](ctx, c, request{method: http.MethodPut, path: webhookNetworksPath, body: body})
}

func channelsPath(workspace string) string {
	if workspace == "" {
		return apiPath + "/me/channels"
	}
	return workspacePath(workspace) + "/channels"
}

func channelPath(workspace, name string) string {
	return channelsPath(workspace) + "/" + url.PathEscape(name)
}
