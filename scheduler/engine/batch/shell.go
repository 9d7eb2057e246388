package batch

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/trainyard/trainyard/internal/quote"
	"github.com/trainyard/trainyard/scheduler/engine/sshlogin"
)

const (
	// commandTimeout is above Slurm's MessageTimeout, and ends an LSF command that would try for ever.
	commandTimeout = 25 * time.Second
	// begin parts a script's output from what a user's start-up files print.
	begin = "--trainyard--\n"
)

// clusterVariables start the names of those that the clusters' commands need.
// Jobs inherit what sbatch and bsub have, so none of the server's others may reach them.
var clusterVariables = []string{
	"PATH=", "LD_LIBRARY_PATH=", "LANG=", "KRB5CCNAME=", "SLURM_CONF", "LSF_", "LSB_DEFAULT", "LSB_SHAREDIR=", "EGO_",
	"MODULE", "LMOD_", "BASH_FUNC_module%%=", "BASH_FUNC__module_raw%%=", "BASH_FUNC_ml%%=",
}

func clusterEnv(pairs []string) []string {
	return slices.DeleteFunc(pairs, func(pair string) bool {
		return !slices.ContainsFunc(clusterVariables, func(prefix string) bool { return strings.HasPrefix(pair, prefix) })
	})
}

// shell runs scripts on the login node. They travel on standard input, which no other user can list.
type shell struct {
	settings Settings
	mark     string
	// ssh is nil if the server is the login node.
	ssh *sshlogin.Client

	mu       sync.Mutex
	accounts map[string]*unixAccount
}

// unixAccount is a Unix user on the login node.
type unixAccount struct {
	shell *shell
	name  string
	// sudo says that it is not the one who logs in.
	sudo bool
	// root is its private folder for this pool.
	root    string
	machine string
	env     map[string]string
	// copying lets one start copy the runner while the others wait.
	copying sync.Mutex
}

// account returns a user's, or for "" that of the one who logs in.
func (s *shell) account(ctx context.Context, user string) (*unixAccount, error) {
	s.mu.Lock()
	known := s.accounts[user]
	s.mu.Unlock()
	if known != nil {
		return known, nil
	}
	a := &unixAccount{shell: s, name: user, sudo: user != "", env: map[string]string{}}
	if a.sudo {
		login, err := s.account(ctx, "")
		if err != nil || login.name == user {
			return login, err
		}
		a.env = login.env
	}
	if err := a.explore(ctx); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.accounts[user] = cmp.Or(s.accounts[user], a)
	return s.accounts[user], nil
}

// errUnusable marks an account that answered, and cannot serve.
var errUnusable = errors.New("cannot run jobs")

func (a *unixAccount) explore(ctx context.Context) error {
	// Many sites put their commands on PATH only at a login.
	result, err := a.execute(ctx, a.shell.ssh != nil && !a.sudo, `id -un; uname -m; printf '%s\n' "${HOME:-$(getent passwd "$(id -u)" | cut -d: -f6)}"; env -0`)
	if err != nil {
		return err
	}
	lines := strings.SplitN(result.Stdout, "\n", 4)
	if result.Status != 0 || len(lines) < 4 {
		return fmt.Errorf("the Unix user %s %w: %s", cmp.Or(a.name, "who logs in"), errUnusable, Words(result))
	}
	a.name, a.machine = lines[0], lines[1]
	if !a.sudo {
		for _, pair := range clusterEnv(strings.Split(lines[3], "\x00")) {
			if name, value, _ := strings.Cut(pair, "="); variable().MatchString(name) {
				a.env[name] = value
			}
		}
	}
	a.root = path.Join(cmp.Or(forUser(a.shell.settings.WorkDir, a.name), lines[2]+"/.trainyard"), a.shell.mark+"-"+a.name)
	if !plainPath().MatchString(a.root) {
		return fmt.Errorf("the Unix user %s %w in %q: give the pool a work_dir of letters, digits and _.@+=-", a.name, errUnusable, a.root)
	}
	// Someone else may have made the folder first, where all can write.
	result, err = a.execute(ctx, false, fmt.Sprintf(`mkdir -p %s && { [ -e %[2]s ] || mkdir -m 700 %[2]s || [ -e %[2]s ]; } || exit
if [ -L %[2]s ] || [ ! -O %[2]s ]; then echo %[2]s belongs to someone else >&2; exit 1; fi
chmod 700 %[2]s && mkdir -p %[2]s/records %[2]s/attempts`, path.Dir(a.root), a.root))
	if err == nil && result.Status != 0 {
		err = fmt.Errorf("the Unix user %s %w without a work_dir to write in: %s", a.name, errUnusable, Words(result))
	}
	return err
}

// run is the Run of this account.
func (a *unixAccount) run(ctx context.Context, args ...string) (Result, error) {
	result, err := a.execute(ctx, false, "exec "+quote.Words(args...))
	if err != nil {
		err = fmt.Errorf("%s: %w", args[0], err)
	}
	return result, err
}

// must runs a script that must succeed, and returns its output.
func (a *unixAccount) must(ctx context.Context, script string) (string, error) {
	result, err := a.execute(ctx, false, script)
	if err == nil && result.Status != 0 {
		err = fmt.Errorf("use %s: %.1000s", a.root, cmp.Or(strings.TrimSpace(result.Stderr), fmt.Sprint("status ", result.Status)))
	}
	return result.Stdout, err
}

// execute runs a script, if asked in the environment that the user has after a login.
func (a *unixAccount) execute(ctx context.Context, asLogin bool, script string) (Result, error) {
	// The braces keep a script that was cut short from running at all.
	text := "{\nprintf %s " + quote.Words(begin) + "\n"
	for _, name := range slices.Sorted(maps.Keys(a.env)) {
		value := quote.Words(a.env[name])
		if asLogin && name == "PATH" {
			value = `"$PATH":` + value
		} else if asLogin {
			text += fmt.Sprintf(`[ -n "${%s-}" ] || `, name)
		}
		text += fmt.Sprintf("export %s=%s\n", name, value)
	}
	for _, name := range slices.Sorted(maps.Keys(a.shell.settings.Env)) {
		text += fmt.Sprintf("export %s=%s\n", name, quote.Words(a.shell.settings.Env[name]))
	}
	text += script + "\nexit\n} </dev/null\n"
	interpreter := []string{"/bin/sh", "-s"}
	if asLogin {
		interpreter = []string{"bash", "-l", "-s"}
	}
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	result, err := a.pipe(ctx, interpreter, strings.NewReader(text))
	_, output, began := strings.Cut(result.Stdout, begin)
	if err == nil && !began {
		return Result{Stderr: Words(result), Status: cmp.Or(result.Status, 1)}, nil
	}
	result.Stdout = output
	return result, err
}

// pipe runs a command with arguments that everyone may see, and that also a csh leaves alone.
func (a *unixAccount) pipe(ctx context.Context, args []string, stdin io.Reader) (Result, error) {
	if a.sudo {
		args = append([]string{"sudo", "-n", "-H", "-u", a.name, "--"}, args...)
	}
	if a.shell.ssh != nil {
		return a.shell.ssh.Run(ctx, "cd / && "+quote.Words(args...), stdin)
	}
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Env = clusterEnv(os.Environ())
	for _, name := range []string{"HOME", "USER", "LOGNAME"} {
		if value, ok := os.LookupEnv(name); ok {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	cmd.Dir, cmd.Stdin, cmd.Stdout, cmd.Stderr = "/", stdin, &stdout, &stderr
	// A group of its own can be ended whole, and misses the server's Ctrl-C.
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setpgid: true}, time.Second
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	err := cmd.Run()
	result := Result{Stdout: stdout.String(), Stderr: stderr.String()}
	switch {
	case ctx.Err() != nil:
		return result, fmt.Errorf("no answer in time: %w", ctx.Err())
	case cmd.ProcessState == nil || !cmd.ProcessState.Exited():
		return result, err
	}
	result.Status = cmd.ProcessState.ExitCode()
	return result, nil
}
