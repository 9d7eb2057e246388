// Trainyard is a self-hosted platform for distributed training. This one
// binary is its server, its CLI and its runner.
package main

import (
	"context"
	"os"

	"github.com/trainyard/trainyard/cmd/trainyard/cli"
	_ "github.com/trainyard/trainyard/cmd/trainyard/early" // a runner never reaches main
)

func main() {
	os.Exit(cli.Execute(context.Background(), serveCommand(), adminCommand(), backupCommand(), restoreCommand(), versionCommand()))
}
