package compat

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/trainyard/trainyard/cmd/trainyard/cli"
	"github.com/trainyard/trainyard/cmd/trainyard/cli/folder"
)

// Command returns `trainyard compat`.
func Command() *cobra.Command {
	var shadow bool
	install := &cobra.Command{
		Use: "install FOLDER [NAME...]", Short: "Put links named " + strings.Join(names, ", ") + " in a folder", Example: "  trainyard compat install ~/.local/bin",
		Args: folderAndNames,
		RunE: func(cmd *cobra.Command, args []string) error {
			self, err := os.Executable()
			if err == nil {
				err = installLinks(self, args[0], chosen(args), shadow)
			}
			if err == nil {
				cmd.PrintErrf("Linked %s in %s.\n", strings.Join(chosen(args), ", "), args[0])
				if !slices.ContainsFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool { return folder.Same(dir, args[0]) }) {
					cmd.PrintErrln("Add that folder to PATH to use them.")
				}
			}
			return err
		},
	}
	install.Flags().BoolVar(&shadow, "shadow", false, "make the links although PATH has real commands of those names elsewhere")
	uninstall := &cobra.Command{
		Use: "uninstall FOLDER [NAME...]", Short: "Remove those links, and nothing else", Args: folderAndNames,
		RunE: func(cmd *cobra.Command, args []string) error {
			self, err := os.Executable()
			removed := 0
			for _, name := range chosen(args) {
				if path := filepath.Join(args[0], name); err == nil && isOurLink(self, path) {
					err, removed = os.Remove(path), removed+1
				}
			}
			if err == nil {
				cmd.PrintErrf("Links removed: %d.\n", removed)
			}
			return err
		},
	}
	install.ValidArgsFunction, uninstall.ValidArgsFunction = completeFolders, completeFolders
	collect := &cobra.Command{
		Use: "collect", Short: "Save the -o and -e files of jobs from bsub and sbatch as they end", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			c := newCall("collect", cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr())
			if err := c.signIn(cmd.Context()); err != nil {
				return err
			}
			return c.watchNotes(cmd.Context())
		},
	}
	return cli.Group("compat", "Answer to bsub, sbatch and their like", install, uninstall, collect)
}

func completeFolders(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return nil, cobra.ShellCompDirectiveFilterDirs
}

func folderAndNames(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return fmt.Errorf("the folder is missing; the call is: %s", cmd.UseLine())
	}
	for _, name := range args[1:] {
		if !slices.Contains(names, name) {
			return fmt.Errorf("%q is not one of %s", name, strings.Join(names, ", "))
		}
	}
	return nil
}

func chosen(args []string) []string {
	if len(args) > 1 {
		return args[1:]
	}
	return names
}

// isOurLink also knows a link to a Trainyard that has moved since.
func isOurLink(self, path string) bool {
	to, err := os.Readlink(path)
	return err == nil && (folder.Same(path, self) || filepath.Base(to) == "trainyard")
}

// installLinks makes all of the links, or none if any name is taken.
func installLinks(self, dir string, wanted []string, shadow bool) error {
	for _, name := range wanted {
		path := filepath.Join(dir, name)
		if _, err := os.Lstat(path); err == nil && !isOurLink(self, path) {
			return fmt.Errorf("%s is not Trainyard's, and is never replaced: choose another folder, or name the commands to link", path)
		}
		for _, searched := range filepath.SplitList(os.Getenv("PATH")) {
			if other, err := exec.LookPath(filepath.Join(searched, name)); err == nil && !shadow && !isOurLink(self, other) {
				return fmt.Errorf("%s exists, and a link could hide it: add --shadow if you want that, or name the commands to link", other)
			}
		}
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for _, name := range wanted {
		path := filepath.Join(dir, name)
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err := os.Symlink(self, path); err != nil {
			return err
		}
	}
	return nil
}
