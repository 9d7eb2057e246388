// Trainyard is a self-hosted platform for distributed training. This one
// binary is its server, its CLI and its runner.
package main

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/trainyard/trainyard/cmd/trainyard/cli"
	"github.com/trainyard/trainyard/cmd/trainyard/compat"
	_ "github.com/trainyard/trainyard/cmd/trainyard/early" // a runner never reaches main
)

func main() {
	if compat.Invoked() {
		os.Exit(compat.Main(context.Background()))
	}
	os.Exit(cli.Execute(context.Background(), ownCommands()...))
}

// ownCommands are those that the package cli lacks.
func ownCommands() []*cobra.Command {
	return []*cobra.Command{serveCommand(), adminCommand(), backupCommand(), restoreCommand(), compat.Command(), versionCommand()}
}
