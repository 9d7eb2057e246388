package shellhelp

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trainyard/trainyard/internal/quote"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/runner/wire"
)

// triedVariable says that the site's set-up has been looked for.
const triedVariable = "TRAINYARD_MODULES"

// moduleSetUps are what a login would read, for Lmod and for Environment Modules.
var moduleSetUps = []string{
	"/etc/profile.d/z00_lmod.sh", "/etc/profile.d/lmod.sh", "/etc/profile.d/modules.sh", "/etc/profile.d/00-modules.sh",
	"/usr/share/lmod/lmod/init/profile", "/usr/share/Modules/init/sh", "/usr/share/modules/init/sh", "/opt/apps/lmod/lmod/init/profile",
}

var loadVerbs = []string{"load", "add", "try-load", "try-add"}

// fromML reads Lmod's short form: names load, and names after a dash unload.
func fromML(args []string) []string {
	verbs := append(strings.Fields(`unload rm del purge list avail av spider show whatis help use unuse swap switch sw restore r save reset
		refresh update keyword is-loaded is-avail`), loadVerbs...)
	words := slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return strings.HasPrefix(arg, "--") })
	switch {
	case len(words) == 0:
		return []string{"list"}
	case slices.Contains(verbs, words[0]):
		return args
	}
	return append([]string{"ml"}, words...)
}

// module handles one name at a time, since each may bring those after it into view.
func (p Place) module(args []string) string {
	program := firstFile([]string{os.Getenv("LMOD_CMD"), os.Getenv("MODULES_CMD")})
	if program == "" && os.Getenv(triedVariable) == "" {
		return setUpModules() + "export " + triedVariable + "=1\n__trainyard module " + quote.Words(args...)
	}
	bySite := func(args ...string) string {
		return `eval "$(` + quote.Words(append([]string{program, "sh"}, args...)...) + `)"`
	}
	words := slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return strings.HasPrefix(arg, "-") && args[0] != "ml" })
	verb := cmp.Or(words...)
	switch {
	case len(words) > 2 && verb == "ml", len(words) > 2 && slices.Contains(loadVerbs, verb):
		return quote.Words("__trainyard", "module", verb, words[1]) + " && " + quote.Words(slices.Concat([]string{"__trainyard", "module", verb}, words[2:])...)
	case len(words) == 2 && verb == "ml" && strings.HasPrefix(words[1], "-"):
		return p.module([]string{"unload", words[1][1:]})
	case len(words) == 2 && (verb == "ml" || slices.Contains(loadVerbs, verb)):
		if program != "" && exec.Command("/bin/sh", "-c", bySite("is-avail", words[1])).Run() == nil {
			return bySite("load", words[1])
		}
		return p.loadOwn(words[1])
	case program != "":
		return bySite(args...)
	case strings.HasPrefix(verb, "is-"):
		return "return 1"
	}
	warn("warning: there are no environment modules here, so the job goes on without `module %s`", strings.Join(args, " "))
	return ""
}

// loadOwn asks the runner for what the site does not have.
func (p Place) loadOwn(name string) string {
	var answer Answer
	if socket, err := wire.OpenSocket(p.Socket); err == nil {
		if conn, err := socket.Dial(context.Background()); err == nil && json.NewEncoder(conn).Encode(Question{Name: name, Env: variables(os.Environ())}) == nil {
			_ = Read(conn, &answer) // without an answer, there is no such module
		}
	}
	switch {
	case !answer.Found:
		warn("warning: there is no module %s here, so the job goes on without it", name)
	case answer.Error != "":
		warn("module load %s: %s", name, answer.Error)
		return "return 1"
	}
	return answer.Text
}

func variables(pairs []string) map[string]string {
	env := map[string]string{}
	for _, pair := range pairs {
		if name, value, ok := strings.Cut(pair, "="); ok {
			env[name] = value
		}
	}
	return env
}

// setUpModules returns text that sets the variables of the site's set-up, if it has
// one. That runs in a shell of its own, since it may not bear the script's set -eu.
func setUpModules() string {
	file := firstFile([]string{filepath.Join(os.Getenv("MODULESHOME"), "init", "profile"), filepath.Join(os.Getenv("MODULESHOME"), "init", "sh")}, moduleSetUps)
	if file == "" {
		return ""
	}
	cmd := exec.Command(cmp.Or(firstFile([]string{"/bin/bash"}), "/bin/sh"), "-c", `. "$0" >/dev/null; env -0`, file)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(pair string) bool {
		return strings.HasPrefix(pair, "BASH_ENV=") || strings.HasPrefix(pair, "SHELLOPTS=")
	})
	listed, _ := cmd.Output() // what it did set is of use
	var text strings.Builder
	for name, value := range variables(strings.Split(string(listed), "\x00")) {
		if jobspec.IsShellName(name) && value != os.Getenv(name) && !slices.Contains([]string{"BASH_ENV", "ENV", "SHLVL", "PWD", "OLDPWD", "_"}, name) {
			text.WriteString("export " + name + "=" + quote.Words(value) + "\n")
		}
	}
	return text.String()
}
