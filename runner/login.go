package runner

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/trainyard/trainyard/internal/quote"
)

// loginTime is far above any profile that does not wait for a person.
const loginTime = time.Minute

// logIn adds to env what a login by this shell sets, for LSF's -L. The job's own variables
// stay, and so does its PATH, behind the folders that the profile adds.
func (in *instance) logIn(shell string, env variables) {
	ctx, cancel := context.WithTimeout(in.link.orders.stopping, loginTime)
	defer cancel()
	// Through a file, since a profile may print anything.
	path := filepath.Join(in.sandbox.Scratch(), ".trainyard", "login")
	_, err := in.runHelper(ctx, program{args: []string{shell, "-l", "-c", "env -0 >" + quote.Words(path)}, env: env, dir: in.sandbox.Work}, in.link.masks())
	var listed []byte
	if err == nil {
		in.tasks.asCommand(func() { listed, err = os.ReadFile(path) })
	}
	if err != nil {
		in.link.notify(fmt.Sprintf("The script runs without the variables of a login by %s: %v", shell, err))
		return
	}
	for pair := range strings.SplitSeq(string(listed), "\x00") {
		name, value, ok := strings.Cut(pair, "=")
		_, own := in.job.Env[name]
		switch {
		case name == "PATH":
			had := filepath.SplitList(env[name])
			added := slices.DeleteFunc(filepath.SplitList(value), func(dir string) bool { return slices.Contains(had, dir) })
			env[name] = strings.Join(append(added, had...), ":")
		case ok && !own && !slices.Contains([]string{visibleDevices, "BASH_ENV", "SHLVL", "PWD", "_"}, name) && !strings.HasPrefix(name, "BASH_FUNC_"):
			env[name] = value
		}
	}
}
