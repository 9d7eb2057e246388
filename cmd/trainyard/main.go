// Trainyard is a self-hosted platform for distributed training. This one
// binary is its server, its CLI and its runner.
package main

import (
	"context"
	"os"

	"github.com/trainyard/trainyard/cmd/trainyard/cli"
	"github.com/trainyard/trainyard/runner"
)

func main() {
	if runner.Invoked() {
		os.Exit(runner.Main())
	}
	os.Exit(cli.Execute(context.Background(), serveCommand(), adminCommand(), versionCommand()))
}
