package cli

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/trainyard/trainyard/jobspec"
)

// What a wrong command or flag is likely to have meant.

// synonyms are verbs of which nobody should have to remember which a group uses.
var synonyms = [][]string{{"list", "ls"}, {"get", "show"}, {"create", "add"}, {"delete", "remove", "rm"}}

// acceptSynonyms lets each command of a group answer to those that the group has no other use for.
func acceptSynonyms(group *cobra.Command) {
	for _, verbs := range synonyms {
		for _, child := range group.Commands() {
			for _, verb := range verbs {
				if slices.Contains(verbs, child.Name()) && childNamed(group, verb) == nil {
					child.Aliases = append(child.Aliases, verb)
				}
			}
		}
	}
}

func childNamed(group *cobra.Command, name string) *cobra.Command {
	for _, child := range group.Commands() {
		if child.Name() == name || child.HasAlias(name) {
			return child
		}
	}
	return nil
}

// otherToolsCommands are habits from kubectl, Docker and Slurm, and what does the same here.
var otherToolsCommands = map[string]string{
	"trainyard ps":           "job list",
	"trainyard status":       "job list",
	"trainyard job status":   "job get",
	"trainyard job describe": "job get",
	"trainyard job kill":     "job stop",
	"trainyard job create":   "job submit",
	"trainyard job run":      "run",
	"trainyard user delete":  "user set USERNAME --disabled",
	"trainyard user remove":  "user set USERNAME --disabled",
	"trainyard user disable": "user set USERNAME --disabled",
}

// otherToolsFlags are such habits among flags.
var otherToolsFlags = map[string]string{"nodes": "replicas", "nnodes": "replicas", "time": "max-duration", "partition": "pool", "queue": "pool", "port": "listen", "since": "from"}

func unknownCommand(group *cobra.Command, name string) error {
	meant := otherToolsCommands[group.CommandPath()+" "+name]
	if jobs := childNamed(group, "job"); jobs != nil && childNamed(jobs, name) != nil {
		meant = "job " + name
	}
	if meant != "" {
		return UsageError("unknown command %q; did you mean `trainyard %s`?", name, meant)
	}
	if near := group.SuggestionsFor(name); len(near) > 0 {
		return UsageError("unknown command %q; did you mean %s?", name, strings.Join(near, " or "))
	}
	return UsageError("unknown command %q", name)
}

// explainFlagError names the flag or the command that was meant.
func explainFlagError(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	if before := cmd.Flags().Args(); cmd.HasSubCommands() && len(before) > 0 {
		return unknownCommand(cmd, before[0]) // the flag may be right for the command that was meant
	}
	var flags []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { flags = append(flags, flag.Name) })
	meant := otherToolsFlags[unknown.GetSpecifiedName()]
	if !slices.Contains(flags, meant) {
		meant = jobspec.Nearest(unknown.GetSpecifiedName(), flags)
	}
	if meant == "" {
		return err
	}
	return UsageError("%v; did you mean --%s?", err, meant)
}
