package cli

import "github.com/spf13/cobra"

// Group returns a command that only holds others, for those that join the root from outside.
func Group(name, short string, children ...*cobra.Command) *cobra.Command {
	return group(name, short, children...)
}
