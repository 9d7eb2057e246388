// Package shellhelp gives a job's shells conda, module and ml without reading any profile.
//
// Each is a function of a few words, so that a shell starts no slower. It runs this
// binary, which works out what the call means here and prints text for the shell to run.
package shellhelp

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/trainyard/trainyard/internal/quote"
)

// maxMessageBytes is above all the variables that a kernel takes.
const maxMessageBytes = 8 << 20

// Place is what the helper is told of its instance.
type Place struct {
	// Socket is where the runner takes a Question.
	Socket string
	// Conda has folders that may be conda's roots or environments.
	Conda []string
}

// String is the helper's first argument.
func (p Place) String() string { return strings.Join(append([]string{p.Socket}, p.Conda...), "\n") }

// Question asks the runner for a module of Trainyard's own, given the shell's variables.
type Question struct {
	Name string
	Env  map[string]string
}

// Answer has the text that loads it.
type Answer struct {
	Found       bool
	Text, Error string
}

// Read reads a Question or an Answer.
func Read(r io.Reader, message any) error {
	return json.NewDecoder(io.LimitReader(r, maxMessageBytes)).Decode(message)
}

// launchers keeps the stand-ins ahead of what a profile, a module or an environment brings.
const launchers = `__trainyard_lead() { case $PATH in "${TRAINYARD_LAUNCH-}/bin":*) ;; *) PATH=${TRAINYARD_LAUNCH:+$TRAINYARD_LAUNCH/bin:}$PATH ;; esac; }
__trainyard_lead
horovodrun() { "$TRAINYARD_LAUNCH/bin/horovodrun" "$@"; }
deepspeed() { "$TRAINYARD_LAUNCH/bin/deepspeed" "$@"; }
command -v source >/dev/null || eval 'source() { . "$@"; }'
`

// Prelude returns the text for a shell that starts with env. helper is the command line of Main.
func Prelude(helper []string, env map[string]string, launches bool) string {
	var text strings.Builder
	if own := env["BASH_ENV"]; own != "" {
		fmt.Fprintf(&text, "if [ -n \"${BASH_VERSION-}\" ] && [ -r %s ]; then . %[1]s; fi\n", quote.Words(own))
	}
	after := ""
	if launches {
		text.WriteString(launchers)
		after = " && __trainyard_lead"
	}
	fmt.Fprintf(&text, "__trainyard() { __trainyard_text=$(%s \"$@\") && eval \"$__trainyard_text\"%s; }\n", quote.Words(helper...), after)
	text.WriteString("conda() { __trainyard conda \"$@\"; }\n")
	// A site whose own function is inherited, and calls a program that we do not know, keeps it.
	if env["BASH_FUNC_module%%"]+env["BASH_FUNC_module()"] == "" || env["LMOD_CMD"]+env["MODULES_CMD"] != "" {
		text.WriteString("module() { __trainyard module \"$@\"; }\nml() { __trainyard ml \"$@\"; }\n")
	}
	return text.String()
}

// Main prints the text for a call of one of the functions. args are a Place, its name and its arguments.
func Main(args []string) int {
	if len(args) < 2 {
		return 2
	}
	lines := strings.Split(args[0], "\n")
	place := Place{Socket: lines[0], Conda: lines[1:]}
	var text string
	switch args[1] {
	case "conda":
		text = place.conda(args[2:])
	case "ml":
		text = place.module(fromML(args[2:]))
	default:
		text = place.module(args[2:])
	}
	if _, err := fmt.Println(text); err != nil {
		return 1
	}
	return 0
}

func warn(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "trainyard: "+format+"\n", args...)
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

func onPath(name string) (paths []string) {
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		paths = append(paths, filepath.Join(dir, name))
	}
	return paths
}

// firstFile returns the first of the paths that is a file, or "".
func firstFile(lists ...[]string) string {
	for _, paths := range lists {
		for _, path := range paths {
			if filepath.IsAbs(path) && isFile(path) {
				return path
			}
		}
	}
	return ""
}
