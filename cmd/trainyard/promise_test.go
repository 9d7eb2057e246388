package main

import (
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/trainyard/trainyard/internal/releases"
)

func TestPromisedCommandsAndFlags(t *testing.T) {
	releases.KeepLines(t, "commands.txt", callsOf("trainyard", commandTree(t)))
}

// callsOf has a line for each way to name a command or its flag, so that a renamed one may live on as an alias.
func callsOf(path string, cmd *cobra.Command) []string {
	calls := []string{path}
	add := func(flag *pflag.Flag) {
		value := " VALUE"
		if flag.NoOptDefVal != "" {
			value = ""
		}
		if calls = append(calls, path+" --"+flag.Name+value); flag.Shorthand != "" {
			calls = append(calls, path+" -"+flag.Shorthand+" is --"+flag.Name)
		}
	}
	cmd.LocalFlags().VisitAll(add)
	cmd.InheritedFlags().VisitAll(add)
	for _, child := range cmd.Commands() {
		for _, name := range append([]string{child.Name()}, child.Aliases...) {
			calls = append(calls, callsOf(path+" "+name, child)...)
		}
	}
	return calls
}

func TestPromisedSettings(t *testing.T) {
	var settings []string
	newConfig().settings.VisitAll(func(flag *pflag.Flag) {
		settings = append(settings, keyOf(flag.Name)+" "+variableOf(flag.Name)+" "+flag.Value.Type())
	})
	releases.KeepLines(t, "settings.txt", settings)
}
