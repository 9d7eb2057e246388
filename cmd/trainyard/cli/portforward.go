package cli

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/trainyard/trainyard/client"
)

func (a *app) portForwardCommand() *cobra.Command {
	var instance, address string
	cmd := &cobra.Command{
		Use: "port-forward ID [LOCAL:]REMOTE", Short: "Reach a port of a running instance, such as TensorBoard's",
		Long:    "Reach a port on which a running instance listens, until Ctrl-C. A local port of 0 picks a free one.",
		Example: "  trainyard job port-forward 12 6006\n  trainyard job port-forward 12 8000:6006 --instance worker-1",
		Args:    takes(2, 2), ValidArgsFunction: a.completeJobs(client.Running),
	}
	instanceFlag(cmd, &instance)
	cmd.Flags().StringVar(&address, "address", "127.0.0.1", "the local `IP` to listen on; whoever can reach it reaches the port, without signing in")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		id, err := parseJobID(args[0])
		if err != nil {
			return err
		}
		local, remote, err := parsePorts(args[1])
		if err != nil {
			return err
		}
		ip, err := netip.ParseAddr(address)
		if err != nil {
			return UsageError("--address takes an IP address such as 127.0.0.1, not %q", address)
		}
		return a.forward(cmd.Context(), id, instance, netip.AddrPortFrom(ip, local), int(remote))
	}
	return cmd
}

func (a *app) forward(ctx context.Context, id int64, instance string, local netip.AddrPort, remote int) error {
	api, workspace, err := a.enter(ctx)
	if err != nil {
		return err
	}
	forward, err := api.Forward(ctx, workspace, id, instance, remote)
	if err != nil {
		return err
	}
	defer forward.Close()
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(local))
	if err != nil {
		return fmt.Errorf("%w\nName another local port, or write 0:%d for a free one", err, remote)
	}
	defer func() { _ = listener.Close() }()
	opened := map[string]any{"address": listener.Addr().String(), "port": remote}
	if err := a.done(opened, "Forwarding http://%s to port %d of job %d. Ctrl-C ends it.", listener.Addr(), remote, id); err != nil {
		return err
	}
	err = forward.Serve(ctx, listener, func(err error) { a.say("trainyard: a connection was refused: %s", oneLine(err.Error())) })
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// parsePorts reads [LOCAL:]REMOTE.
func parsePorts(text string) (local, remote uint16, err error) {
	first, second, paired := strings.Cut(text, ":")
	if !paired {
		second = first
	}
	from, localErr := strconv.ParseUint(first, 10, 16)
	to, remoteErr := strconv.ParseUint(second, 10, 16)
	if localErr != nil || remoteErr != nil || to == 0 {
		return 0, 0, UsageError("%q is not a port such as 6006, or a pair such as 8000:6006", text)
	}
	return uint16(from), uint16(to), nil
}
