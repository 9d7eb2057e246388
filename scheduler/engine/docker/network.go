package docker

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"strconv"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"
)

// networkFor returns the network of a gang on so many hosts, or "" for its workspace's own.
func (p *pool) networkFor(hosts int) string {
	switch {
	case p.settings.HostNetwork:
		return hostNetwork
	case hosts > 1:
		return cmp.Or(p.settings.GangNetwork, hostNetwork)
	}
	return ""
}

// interfaceOn returns the runner's Interface on a network of networkFor's.
func (p *pool) interfaceOn(network string) string {
	switch network {
	case "":
		return ""
	case hostNetwork:
		return p.settings.Interface
	}
	// On an overlay, the way to the server is by a second interface, which peers cannot reach.
	return "eth0"
}

// join returns Docker's name for a network of networkFor's, and makes a
// workspace's if it is missing. One for each job would use up the 30 or so that a daemon has addresses for.
func (h *host) join(ctx context.Context, network string, workspace int64) (string, error) {
	if network != "" {
		return network, nil
	}
	name := fmt.Sprintf("%s-workspace%d", h.site.Mark, workspace)
	h.installing.Lock()
	defer h.installing.Unlock()
	_, err := h.docker.NetworkInspect(ctx, name, client.NetworkInspectOptions{})
	if errdefs.IsNotFound(err) {
		// The bridge's name also keeps a second network of this name from being made.
		hash := sha256.Sum256([]byte(name))
		_, err = h.docker.NetworkCreate(ctx, name, client.NetworkCreateOptions{
			Driver: "bridge", Labels: map[string]string{labelPool: h.site.Mark, labelWorkspace: strconv.FormatInt(workspace, 10)},
			// NCCL, in a job on the host's network, passes over interfaces named docker…, but would pick a br-….
			Options: map[string]string{"com.docker.network.bridge.name": fmt.Sprintf("docker%x", hash[:4])},
		})
	}
	return name, err
}
