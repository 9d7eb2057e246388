package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/trainyard/trainyard/cmd/trainyard/cli"
	"github.com/trainyard/trainyard/internal/manual"
)

var repository = os.DirFS("../..")

func readManual(t *testing.T) []manual.Page {
	t.Helper()
	pages, err := manual.Read(repository)
	if err != nil {
		t.Fatal(err)
	}
	return pages
}

// commandTree returns the program's commands, with no flag parsed yet.
func commandTree(t *testing.T) (root *cobra.Command) {
	defer func(args []string) { os.Args = args }(os.Args)
	os.Args = []string{"trainyard", "probe"}
	probe := &cobra.Command{Use: "probe", Run: func(cmd *cobra.Command, _ []string) { root = cmd.Root() }}
	if status := cli.Execute(t.Context(), append(ownCommands(), probe)...); status != 0 {
		t.Fatalf("exit status %d", status)
	}
	root.RemoveCommand(probe)
	return root
}

// checkCall does all that comes before a command runs.
func checkCall(t *testing.T, args []string) error {
	cmd, args, err := commandTree(t).Find(args)
	if err != nil {
		return err
	}
	cmd.InitDefaultHelpFlag()
	if err := cmd.ParseFlags(args); err != nil {
		return err
	}
	if cmd.Name() == "serve" {
		if _, err := load(t, "# only flags\n", nil, args...); err != nil {
			return err
		}
	}
	if args = cmd.Flags().Args(); cmd.HasSubCommands() && len(args) > 0 && cmd.Use == cmd.Name() {
		return fmt.Errorf("%s has no command %s", cmd.CommandPath(), args[0])
	}
	return errors.Join(cmd.ValidateArgs(args), cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
}

func TestTheManualsCommandsParse(t *testing.T) {
	for _, page := range readManual(t) {
		for _, block := range page.Blocks {
			if !block.IsShell() {
				continue
			}
			calls, err := block.Calls()
			for _, call := range calls {
				if args, ok := manual.TrainyardArgs(call); ok {
					err = errors.Join(err, checkCall(t, args))
				}
			}
			if err != nil {
				t.Errorf("%s: %v", block.Where, err)
			}
		}
	}
	for _, wrong := range []string{"task", "job lsit", "job list --states queued", "job logs", "job list --limit many", "serve now", "serve --listen 8080"} {
		if checkCall(t, strings.Fields(wrong)) == nil {
			t.Errorf("%s passes", wrong)
		}
	}
}

var (
	commandName = regexp.MustCompile(`^[a-z][a-z-]*$`)
	flagName    = regexp.MustCompile(`^\[?(?:--([a-z][a-z0-9-]*)|-([a-zA-Z]))(?:$|[]=])`)
)

// checkMention checks the names in a part of a command line, such as `pool remove NAME [--force]` or `--follow`.
func checkMention(root *cobra.Command, words []string) error {
	cmd, whole := root, words[0] == "trainyard"
	if whole {
		words = words[1:]
	}
	for ; len(words) > 0 && cmd.HasSubCommands() && commandName.MatchString(words[0]); words = words[1:] {
		next, _, _ := cmd.Find(words[:1]) // it is cmd if there is no such command
		if next == cmd && (whole || cmd != root) && cmd.Use == cmd.Name() {
			return fmt.Errorf("%s has no command %s", cmd.CommandPath(), words[0])
		} else if next == cmd {
			break
		}
		cmd = next
	}
	if cmd == root && !whole && !strings.HasPrefix(words[0], "--") {
		return nil // it is other code
	}
	for _, word := range words {
		if word == "--" {
			break
		}
		if name := flagName.FindStringSubmatch(word); name != nil && !hasFlag(cmd, name[1], name[2]) {
			return fmt.Errorf("%s has no flag %s", cmd.CommandPath(), word)
		}
	}
	return nil
}

// hasFlag also looks at the commands below.
func hasFlag(cmd *cobra.Command, long, short string) bool {
	cmd.InitDefaultHelpFlag() // which also merges the parents' flags
	return cmd.Flags().Lookup(long) != nil || cmd.Flags().ShorthandLookup(short) != nil ||
		slices.ContainsFunc(cmd.Commands(), func(child *cobra.Command) bool { return hasFlag(child, long, short) })
}

func TestTheManualsInlineCommandsExist(t *testing.T) {
	// On these pages a flag that stands alone is mostly one of Slurm's, LSF's or a launcher's.
	foreignFlags := []string{"docs/job-files.md", "docs/batch-scripts.md", "docs/batch-commands.md", "docs/slurm-lsf.md", "docs/limits.md"}
	root := commandTree(t)
	for _, page := range readManual(t) {
		for _, span := range page.Spans {
			words := strings.Fields(span.Text)
			if len(words) == 0 || strings.HasPrefix(words[0], "-") && slices.Contains(foreignFlags, page.Path) {
				continue
			}
			if err := checkMention(root, words); err != nil {
				t.Errorf("%s: %v", span.Where, err)
			}
		}
	}
	for _, wrong := range []string{"trainyard task", "job lsit", "pool remove NAME [--now]", "job list -z", "--no-such-flag=1"} {
		if checkMention(root, strings.Fields(wrong)) == nil {
			t.Errorf("%s passes", wrong)
		}
	}
}

var variableName = regexp.MustCompile(`TRAINYARD_[A-Z0-9_]*[A-Z0-9]`)

// knownVariables has the settings, and the names in the source. Only a variable for tests may be known from a test.
func knownVariables(t *testing.T) map[string]bool {
	known := map[string]bool{}
	newConfig().settings.VisitAll(func(flag *pflag.Flag) { known[variableOf(flag.Name)] = true })
	err := fs.WalkDir(repository, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && name != "." && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		if err != nil || !slices.Contains([]string{".go", ".sh", ".yml", ".yaml"}, path.Ext(name)) {
			return err
		}
		text, err := fs.ReadFile(repository, name)
		for _, variable := range variableName.FindAllString(string(text), -1) {
			if strings.HasPrefix(variable, "TRAINYARD_TEST") || !strings.HasSuffix(name, "_test.go") {
				known[variable] = true
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return known
}

func TestTheManualsVariablesExist(t *testing.T) {
	known := knownVariables(t)
	known["TRAINYARD_RUNTIME_FABRIC"] = true // it is named after the example's runtime
	for _, page := range readManual(t) {
		text, err := fs.ReadFile(repository, page.Path)
		if err != nil {
			t.Fatal(err)
		}
		for _, variable := range variableName.FindAllString(string(text), -1) {
			if !known[variable] {
				t.Errorf("%s: nothing reads or sets %s", page.Path, variable)
			}
		}
	}
	if known["TRAINYARD_ONLY_IN_THIS_TEST"] {
		t.Error("a name in a test passes")
	}
}

func TestTheManualsConfigFilesLoad(t *testing.T) {
	blocks := manual.Blocks(readManual(t), "yaml config")
	if len(blocks) == 0 {
		t.Error("the manual shows no config file")
	}
	for _, block := range blocks {
		if _, err := load(t, block.Text, nil); err != nil {
			t.Errorf("%s: %v", block.Where, err)
		}
	}
}
