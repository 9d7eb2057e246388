package server

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/coder/websocket"
	"github.com/gin-gonic/gin"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/internal/prose"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/scheduler"
	"github.com/trainyard/trainyard/service"
	"github.com/trainyard/trainyard/service/tunnels"
)

// maxCloseReason is all that a WebSocket's last frame holds.
const maxCloseReason = 123

// @ID execInJob
// @Summary Run a shell or a command in a running instance
// @Description A WebSocket whose binary messages carry an SSH connection, without SSH's own authentication. Open one session channel; send pty-req for a terminal, then shell, which starts what the query names. It takes window-change and signal, and ends with exit-status. If the server ends it, the WebSocket's close frame says why. Needs the right jobs.exec.
// @Tags Jobs
// @Param workspace path string true "The workspace's name"
// @Param id path int true "The job's id" format(int64)
// @Param instance query string false "By default the first that runs"
// @Param arg query []string false "The program and its arguments; by default a shell" collectionFormat(multi)
// @Param env query []string false "More variables, each as NAME=VALUE" collectionFormat(multi)
// @Param dir query string false "The folder to start in; by default the working folder"
// @Success 101 "Switching to a WebSocket"
// @Router /api/v1/workspaces/{workspace}/jobs/{id}/exec [get]
func (a *api) execInJob(c *gin.Context) error {
	return a.tunnel(c, func(ctx context.Context, ref service.JobRef, query url.Values) (*tunnels.Tunnel, error) {
		want := client.Exec{Instance: query.Get("instance"), Args: query["arg"], Env: query["env"], Dir: query.Get("dir")}
		return a.Tunnels.Exec(ctx, callerOf(c), ref, want)
	})
}

// @ID forwardJobPort
// @Summary Reach a port on which a running instance listens
// @Description A WebSocket whose binary messages carry an SSH connection, without SSH's own authentication. Each direct-tcpip channel is one connection to the port that the query names. If the server ends it, the WebSocket's close frame says why. Needs the right jobs.exec.
// @Tags Jobs
// @Param workspace path string true "The workspace's name"
// @Param id path int true "The job's id" format(int64)
// @Param instance query string false "By default the first that runs"
// @Param port query int true "The instance's TCP port" minimum(1) maximum(65535)
// @Success 101 "Switching to a WebSocket"
// @Router /api/v1/workspaces/{workspace}/jobs/{id}/port-forward [get]
func (a *api) forwardJobPort(c *gin.Context) error {
	return a.tunnel(c, func(ctx context.Context, ref service.JobRef, query url.Values) (*tunnels.Tunnel, error) {
		port, _ := strconv.Atoi(query.Get("port")) // 0 is refused
		return a.Tunnels.Forward(ctx, callerOf(c), ref, query.Get("instance"), port)
	})
}

// tunnel upgrades only once the runner has answered, so that refusals are ordinary problems.
func (a *api) tunnel(c *gin.Context, open func(context.Context, service.JobRef, url.Values) (*tunnels.Tunnel, error)) error {
	ref, err := jobRef(c)
	if err != nil {
		return err
	}
	ctx, caller := c.Request.Context(), callerOf(c)
	// Not bindQuery, which takes only text: arguments are bytes.
	query, err := url.ParseQuery(c.Request.URL.RawQuery)
	if err != nil {
		return service.BadRequest("the query cannot be read: %v", err)
	}
	if !strings.EqualFold(c.GetHeader("Upgrade"), "websocket") {
		if err := a.Tunnels.Check(ctx, caller, ref); err != nil {
			return err
		}
		return service.Refuse(http.StatusUpgradeRequired, "websocket_required", "this route is a WebSocket; a proxy before the server must pass on the Upgrade header")
	}
	opened, err := open(ctx, ref, query)
	if err != nil {
		return err
	}
	socket, err := websocket.Accept(c.Writer, c.Request, nil)
	if err != nil {
		opened.Close()
		return nil //nolint:nilerr // Accept has answered
	}
	// The socket outlives ctx, to say why it ends.
	user := websocket.NetConn(context.WithoutCancel(ctx), socket, websocket.MessageBinary)
	err = opened.Carry(ctx, user, func(ctx context.Context) (rbac.Caller, error) {
		return a.Access.Reauthenticate(ctx, caller, bearerToken(c))
	})
	opened.Close()
	reason := service.Explain(err).Detail
	_ = socket.Close(websocket.StatusPolicyViolation, prose.Cut(reason, maxCloseReason)) // the user may have left
	return nil
}

func (a *runnerAPI) answerTunnel(w http.ResponseWriter, r *http.Request, link *scheduler.Link) error {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	answered := false
	err := a.tunnels.Answer(ctx, link.Instance.ID, r.PathValue("id"), func() (io.ReadWriter, error) {
		answered = true
		socket, err := websocket.Accept(w, r, nil)
		if err != nil {
			return nil, err
		}
		context.AfterFunc(ctx, func() { _ = socket.CloseNow() })
		return websocket.NetConn(ctx, socket, websocket.MessageBinary), nil
	})
	if errors.Is(err, models.ErrNotFound) {
		http.NotFound(w, r)
	} else if !answered {
		return err
	}
	return nil
}
