package cli

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/trainyard/trainyard/runner/probe"
	"github.com/trainyard/trainyard/scheduler/engine/container"
)

func (a *app) blockMetadataCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "block-metadata", Short: "On a Docker host, keep containers from cloud metadata addresses", Args: takes(0, 0),
		Long: "Run this as root on each Docker host; it needs no server. It installs firewall rules, and a systemd unit that does so at each boot.",
	}
	uid := cmd.Flags().Uint32("uid", 0, "also hold this `user` on the host's own network, where gangs across servers run")
	show := cmd.Flags().Bool("print", false, "print the script that installs the rules, and change nothing")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		user := ""
		if *uid != 0 {
			user = fmt.Sprint(*uid)
		}
		script := probe.BlockScript(container.MetadataRanges, user)
		if *show {
			_, err := fmt.Fprint(cmd.OutOrStdout(), script)
			return err
		}
		if runtime.GOOS != "linux" || os.Geteuid() != 0 {
			return errors.New("run this as root on the Docker host, or --print the script and run that there")
		}
		if output, err := exec.CommandContext(cmd.Context(), "/bin/sh", "-c", script).CombinedOutput(); err != nil {
			return fmt.Errorf("the rules could not be installed, for which the host needs iptables and ip6tables: %w: %s", err, output)
		}
		_ = os.Remove(probe.BlockUnitLink) // linking tells
		err := errors.Join(os.MkdirAll(filepath.Dir(probe.BlockUnitLink), 0o755), os.WriteFile(probe.BlockScriptPath, []byte(script), 0o644),
			os.WriteFile(probe.BlockUnitPath, []byte(probe.BlockUnit), 0o644), os.Symlink(probe.BlockUnitPath, probe.BlockUnitLink))
		if err != nil {
			return fmt.Errorf("the rules are in place, but will not last across a reboot: %w", err)
		}
		if _, err := os.Stat("/run/systemd/system"); err != nil {
			a.say("The rules are in place. systemd does not run here, so have the host run %s at each boot.", probe.BlockScriptPath)
			return nil
		}
		if output, err := exec.CommandContext(cmd.Context(), "/bin/sh", "-c", "systemctl daemon-reload && systemctl restart "+filepath.Base(probe.BlockUnitPath)).CombinedOutput(); err != nil {
			return fmt.Errorf("the rules are in place, but their unit does not start: %w: %s", err, output)
		}
		a.say("The rules are in place, and %s restores them at each boot.", filepath.Base(probe.BlockUnitPath))
		return nil
	}
	return cmd
}
