package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/runner/wire"
)

const (
	// systemPath is searched first, since no dataset can be mounted over it.
	systemPath = "/usr/local/bin:/usr/bin:/bin"
	// credentialHelper reads the token from git's own variables. printf is built into the shell, so no process has it as an argument.
	credentialHelper = `!f() { test "$1" != get || printf 'username=%s\npassword=%s\n' "$TRAINYARD_GIT_USER" "$TRAINYARD_GIT_TOKEN"; }; f`
	// sshCommand reads no settings, and knows no key but the code source's.
	sshCommand = `ssh -F /dev/null -o BatchMode=yes -o StrictHostKeyChecking=yes -o IdentitiesOnly=yes -o IdentityAgent=none -o ConnectTimeout=60 ` +
		`-o "UserKnownHostsFile=\"$HOME/known_hosts\"" -o "IdentityFile=\"$HOME/key\""`
	// tokenUser is taken by hosts that ask for a name with a token and do not mind which.
	tokenUser = "x-access-token"
)

// checkout runs git for one repository. The job's own variables never reach
// it: they could send a shared code source's credential anywhere.
type checkout struct {
	in      *instance
	options []string
	env     variables
	secrets masks
}

// checkOut fills the empty working folder from a repository, and returns the commit.
func (in *instance) checkOut(ctx context.Context, source *wire.Git) (string, error) {
	commit, err := in.withGit(ctx, source)
	if err == nil {
		return commit, nil
	}
	advice := "Check the code source's URL, its branch or commit, and that its token or deploy key may read the repository."
	if _, notRun := errors.AsType[*startError](err); notRun {
		advice = "Install git on the node, or in the job's image."
	} else if strings.Contains(err.Error(), "Host key verification failed") {
		advice = "Put the server's key in the code source's known hosts. ssh-keyscan prints it; check it against what the host publishes."
	}
	return "", &startError{code: 1, message: fmt.Sprintf("git could not check out %s: %v", source.URL, err), advice: advice}
}

func (in *instance) withGit(ctx context.Context, source *wire.Git) (commit string, err error) {
	remote, err := jobspec.ParseGitURL(source.URL)
	if err != nil {
		return "", fmt.Errorf("its URL %w", err)
	}
	var problems jobspec.Problems
	if problems.CheckGitRef("code_ref", source.Ref); len(problems) > 0 {
		return "", problems
	}
	home, err := os.MkdirTemp(in.sandbox.Temp, "git")
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(home)) }()
	for name, text := range map[string]string{"key": source.DeployKey, "known_hosts": source.KnownHosts} {
		if text != "" {
			if err := os.WriteFile(filepath.Join(home, name), []byte(strings.TrimSpace(text)+"\n"), 0o600); err != nil {
				return "", err
			}
		}
	}
	c := &checkout{in: in, secrets: newMasks(source.Token, source.DeployKey), env: variables{
		"PATH": in.gitPath(), "HOME": home, "TMPDIR": home, "LC_ALL": "C", "GIT_CONFIG_NOSYSTEM": "1", "GIT_TERMINAL_PROMPT": "0",
		// This also binds submodules and redirects.
		"GIT_ALLOW_PROTOCOL": "https:http:ssh", "GIT_SSH_COMMAND": sshCommand,
	}}
	c.options = []string{"git", "-c", "core.hooksPath=/dev/null", "-c", "protocol.version=2", "-c", "gc.auto=0", "-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=300"}
	if source.Token != "" {
		c.env["TRAINYARD_GIT_USER"], c.env["TRAINYARD_GIT_TOKEN"] = cmp.Or(source.Username, tokenUser), source.Token
		// Only this host is answered, wherever a redirect or a submodule leads.
		c.options = append(c.options, "-c", fmt.Sprintf("credential.%s://%s.helper=%s", remote.Scheme, remote.Host, credentialHelper))
	}
	return c.run(ctx, source)
}

// gitPath leaves out the folders in which a job could have put a program of its own.
func (in *instance) gitPath() string {
	folders := slices.DeleteFunc(filepath.SplitList(in.boot.Env["PATH"]), func(folder string) bool {
		return !filepath.IsAbs(folder) || in.sandbox.OnStorage(folder)
	})
	return strings.Join(append([]string{systemPath}, folders...), ":")
}

func (c *checkout) git(ctx context.Context, args ...string) (string, error) {
	return c.in.runHelper(ctx, program{args: slices.Concat(c.options, args), env: c.env, dir: c.in.sandbox.Work}, c.secrets)
}

func (c *checkout) run(ctx context.Context, source *wire.Git) (string, error) {
	for _, args := range [][]string{{"init", "--quiet", "--template="}, {"config", "remote.origin.url", source.URL}} {
		if _, err := c.git(ctx, args...); err != nil {
			return "", err
		}
	}
	fetched, err := c.fetch(ctx, cmp.Or(source.Commit, source.Ref, "HEAD"))
	if err != nil {
		return "", err
	}
	// The branch may have moved since a peer fetched it.
	commit, err := c.in.link.agreeOnCommit(ctx, fetched)
	if err == nil && commit != fetched {
		_, err = c.fetch(ctx, commit)
	}
	if err == nil {
		_, err = c.git(ctx, "checkout", "--quiet", "--detach", commit, "--")
	}
	if _, missing := os.Lstat(filepath.Join(c.in.sandbox.Work, ".gitmodules")); err == nil && missing == nil {
		_, err = c.git(ctx, "submodule", "--quiet", "update", "--init", "--recursive", "--checkout")
	}
	return commit, err
}

// fetch gets one commit without its history if it can, and returns its hash.
func (c *checkout) fetch(ctx context.Context, ref string) (string, error) {
	fetch := []string{"fetch", "--quiet", "--no-tags", "--no-recurse-submodules"}
	found := "FETCH_HEAD"
	_, err := c.git(ctx, append(fetch, "--depth=1", "--", "origin", ref)...)
	switch {
	case err == nil:
	case strings.Trim(strings.ToLower(ref), "0123456789abcdef") == "":
		// No server knows a short hash, and some refuse any.
		if _, err := c.git(ctx, "rev-parse", "--verify", "--quiet", "FETCH_HEAD"); err == nil {
			fetch = append(fetch, "--unshallow")
		}
		found = ref
		_, err = c.git(ctx, append(fetch, "--", "origin", "+refs/heads/*:refs/remotes/origin/*", "+refs/tags/*:refs/tags/*")...)
	case strings.Contains(err.Error(), "does not support shallow"):
		_, err = c.git(ctx, append(fetch, "--", "origin", ref)...)
	}
	if err != nil {
		return "", err
	}
	commit, err := c.git(ctx, "rev-parse", "--verify", "--quiet", found+"^{commit}")
	if err != nil || !wire.IsCommit(commit) {
		return "", cmp.Or(ctx.Err(), fmt.Errorf("the repository has no commit %s", ref))
	}
	return commit, nil
}

// agreeOnCommit proposes a commit for the job, and returns the one that it runs.
func (l *link) agreeOnCommit(ctx context.Context, proposed string) (agreed string, err error) {
	err = retry(ctx, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		answer, err := l.ask(ctx, http.MethodPost, wire.CommitPath, []byte(proposed))
		if err != nil {
			return err
		}
		defer func() { _ = answer.Close() }()
		body, err := io.ReadAll(io.LimitReader(answer, wire.MaxCommitBytes))
		if agreed = string(body); err == nil && !wire.IsCommit(agreed) {
			return errors.New("the server's answer is no commit")
		}
		return err
	})
	return agreed, err
}
