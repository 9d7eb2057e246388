package server

import (
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/trainyard/trainyard/client"
)

// @ID listChannels
// @Summary List a workspace's notification channels
// @Tags Notifications
// @Param workspace path string true "The workspace's name"
// @Success 200 {object} client.ChannelList
// @Router /api/v1/workspaces/{workspace}/channels [get]
func (a *api) listChannels(c *gin.Context) error {
	return reply(c, http.StatusOK)(a.Notifications.Channels(c.Request.Context(), callerOf(c), c.Param("workspace")))
}

// @ID listOwnChannels
// @Summary List the notification channels for your own jobs
// @Tags Notifications
// @Success 200 {object} client.ChannelList
// @Router /api/v1/me/channels [get]
func (a *api) listOwnChannels(c *gin.Context) error { return a.listChannels(c) }

// @ID createChannel
// @Summary Add a channel for a workspace's jobs
// @Tags Notifications
// @Param workspace path string true "The workspace's name"
// @Description Only this reply holds a webhook's secret.
// @Param body body client.NewChannel true "Where to send what"
// @Success 201 {object} client.Channel
// @Failure 409 {object} client.Problem "The name is taken, or there are too many channels"
// @Router /api/v1/workspaces/{workspace}/channels [post]
func (a *api) createChannel(c *gin.Context) error {
	var request client.NewChannel
	if err := bindJSON(c, &request); err != nil {
		return err
	}
	return reply(c, http.StatusCreated)(a.Notifications.CreateChannel(c.Request.Context(), callerOf(c), c.Param("workspace"), request))
}

// @ID createOwnChannel
// @Summary Add a channel for your own jobs
// @Tags Notifications
// @Description Only this reply holds a webhook's secret.
// @Param body body client.NewChannel true "Where to send what"
// @Success 201 {object} client.Channel
// @Failure 409 {object} client.Problem "The name is taken, or there are too many channels"
// @Router /api/v1/me/channels [post]
func (a *api) createOwnChannel(c *gin.Context) error { return a.createChannel(c) }

// @ID changeChannel
// @Summary Change a workspace's channel
// @Tags Notifications
// @Param workspace path string true "The workspace's name"
// @Param channel path string true "The channel's name"
// @Param body body client.ChannelChange true "What to change"
// @Success 200 {object} client.Channel
// @Failure 409 {object} client.Problem "No secret key opens the channel"
// @Router /api/v1/workspaces/{workspace}/channels/{channel} [patch]
func (a *api) changeChannel(c *gin.Context) error {
	var request client.ChannelChange
	if err := bindJSON(c, &request); err != nil {
		return err
	}
	return reply(c, http.StatusOK)(a.Notifications.ChangeChannel(c.Request.Context(), callerOf(c), c.Param("workspace"), c.Param("channel"), request))
}

// @ID changeOwnChannel
// @Summary Change a channel of your own
// @Tags Notifications
// @Param channel path string true "The channel's name"
// @Param body body client.ChannelChange true "What to change"
// @Success 200 {object} client.Channel
// @Failure 409 {object} client.Problem "No secret key opens the channel"
// @Router /api/v1/me/channels/{channel} [patch]
func (a *api) changeOwnChannel(c *gin.Context) error { return a.changeChannel(c) }

// @ID deleteChannel
// @Summary Delete a workspace's channel
// @Tags Notifications
// @Param workspace path string true "The workspace's name"
// @Param channel path string true "The channel's name"
// @Success 204
// @Router /api/v1/workspaces/{workspace}/channels/{channel} [delete]
func (a *api) deleteChannel(c *gin.Context) error {
	return replyEmpty(c, a.Notifications.DeleteChannel(c.Request.Context(), callerOf(c), c.Param("workspace"), c.Param("channel")))
}

// @ID deleteOwnChannel
// @Summary Delete a channel of your own
// @Tags Notifications
// @Param channel path string true "The channel's name"
// @Success 204
// @Router /api/v1/me/channels/{channel} [delete]
func (a *api) deleteOwnChannel(c *gin.Context) error { return a.deleteChannel(c) }

// @ID testChannel
// @Summary Send a test to a workspace's channel
// @Tags Notifications
// @Param workspace path string true "The workspace's name"
// @Param channel path string true "The channel's name"
// @Description It is tried once, and the delivery's state says how that went.
// @Success 200 {object} client.Delivery
// @Failure 429 {object} client.Problem "The channel has had too many tests"
// @Router /api/v1/workspaces/{workspace}/channels/{channel}/test [post]
func (a *api) testChannel(c *gin.Context) error {
	return reply(c, http.StatusOK)(a.Notifications.TestChannel(c.Request.Context(), callerOf(c), c.Param("workspace"), c.Param("channel")))
}

// @ID testOwnChannel
// @Summary Send a test to a channel of your own
// @Tags Notifications
// @Param channel path string true "The channel's name"
// @Description It is tried once, and the delivery's state says how that went.
// @Success 200 {object} client.Delivery
// @Failure 429 {object} client.Problem "The channel has had too many tests"
// @Router /api/v1/me/channels/{channel}/test [post]
func (a *api) testOwnChannel(c *gin.Context) error { return a.testChannel(c) }

// @ID listDeliveries
// @Summary List the last deliveries of a workspace's channel
// @Tags Notifications
// @Param workspace path string true "The workspace's name"
// @Param channel path string true "The channel's name"
// @Success 200 {object} client.DeliveryList
// @Router /api/v1/workspaces/{workspace}/channels/{channel}/deliveries [get]
func (a *api) listDeliveries(c *gin.Context) error {
	return reply(c, http.StatusOK)(a.Notifications.Deliveries(c.Request.Context(), callerOf(c), c.Param("workspace"), c.Param("channel")))
}

// @ID listOwnDeliveries
// @Summary List the last deliveries of a channel of your own
// @Tags Notifications
// @Param channel path string true "The channel's name"
// @Success 200 {object} client.DeliveryList
// @Router /api/v1/me/channels/{channel}/deliveries [get]
func (a *api) listOwnDeliveries(c *gin.Context) error { return a.listDeliveries(c) }

// @ID getWebhookNetworks
// @Summary List the private ranges that webhooks may reach
// @Tags Notifications
// @Success 200 {object} client.WebhookNetworks
// @Router /api/v1/webhook-networks [get]
func (a *api) getWebhookNetworks(c *gin.Context) error {
	return reply(c, http.StatusOK)(a.Notifications.WebhookNetworks(c.Request.Context(), callerOf(c)))
}

// @ID setWebhookNetworks
// @Summary Replace the private ranges that webhooks may reach
// @Tags Notifications
// @Param body body client.WebhookNetworks true "The whole list"
// @Success 200 {object} client.WebhookNetworks
// @Router /api/v1/webhook-networks [put]
func (a *api) setWebhookNetworks(c *gin.Context) error {
	var request client.WebhookNetworks
	if err := bindJSON(c, &request); err != nil {
		return err
	}
	return reply(c, http.StatusOK)(a.Notifications.SetWebhookNetworks(c.Request.Context(), callerOf(c), request))
}
