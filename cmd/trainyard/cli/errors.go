package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
)

// The exit statuses.
const (
	exitDone      = 0
	exitFailed    = 1
	exitWrongCall = 2
)

// errReported fails a command that has already said why.
var errReported = errors.New("failed")

type usageError struct{ error }

// UsageError is a wrong call, which exits with status 2.
func UsageError(format string, args ...any) error {
	return usageError{fmt.Errorf(format, args...)}
}

// exitStatus reports a command's error and returns the status for it.
func (a *app) exitStatus(cmd *cobra.Command, err error) int {
	if err == nil {
		return exitDone
	}
	if status, ok := errors.AsType[passedStatus](err); ok {
		return int(status)
	}
	if !errors.Is(err, errReported) {
		a.say("trainyard: %s", a.explain(err))
	}
	if _, ok := errors.AsType[usageError](err); ok {
		a.say("See `%s --help`.", cmd.CommandPath())
		return exitWrongCall
	}
	return exitFailed
}

// explain words an error for a person: each wrong field on its own line, and
// what to do next.
func (a *app) explain(err error) string {
	text := err.Error()
	fields, _ := errors.AsType[jobspec.Problems](err)
	problem, refused := errors.AsType[*client.Problem](err)
	if refused {
		fields = problem.Errors
	}
	if lead, ok := strings.CutSuffix(text, fields.Error()); ok && len(fields) > 0 {
		text = strings.TrimSpace(lead)
		for _, field := range fields {
			text += "\n  " + oneLine(field.String())
		}
	}
	_, unreachable := errors.AsType[*client.UnreachableError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case errors.Is(err, context.Canceled):
		return "interrupted"
	case untrusted:
		return text + "\nIf the server has a private certificate authority, name its certificate in TRAINYARD_CA_FILE, or with `trainyard login --ca-file`."
	case errors.Is(err, http.ErrSchemeMismatch):
		return text + "\nThe server has no TLS; give its address with http://, or start it with --tls-cert and --tls-key."
	case unreachable:
		return text + "\nStart it with `trainyard serve`, or give its address in TRAINYARD_URL or to `trainyard login`."
	case refused && problem.Code == "not_found":
		return text + a.whereToLook(problem.Missing)
	case refused && commandsFor[problem.Code] != "":
		return text + "\n" + commandsFor[problem.Code]
	case refused && problem.Status == http.StatusUnauthorized && os.Getenv(tokenVariable) != "":
		return text + "\nPut a new token in TRAINYARD_TOKEN, or unset it and run `trainyard login`."
	case refused && problem.Status == http.StatusUnauthorized:
		return text + "\nSign in with `trainyard login`."
	}
	return text
}

// commandsFor follows a refusal's code with the command that gets past it.
var commandsFor = map[string]string{
	"owner":           "`trainyard member make-owner USERNAME` hands the workspace over.",
	"job_not_running": "`trainyard job get ID` says why it waits or ended.",
}

// The commands that list each sort of thing: those of the account, and those of a workspace.
var (
	accountLists = map[string]string{
		"workspace": "workspace list", "user": "user list", "pool": "pool list", "node": "pool list --nodes", "engine": "pool engines",
		"storage": "storage list", "runtime": "runtime list", "version": "runtime list", "mapping": "mapping list", "token": "token list",
		"maintenance": "pool maintenance POOL", "check": "pool checks POOL", "output": "job outputs ID", "channel": "notify list",
	}
	workspaceLists = map[string]string{
		"job": "job list", "array": "job list", "member": "member list", "role": "role list", "quota": "quota list", "grant": "storage list",
		"template": "template list", "service account": "service-account list",
		"dataset": "dataset list", "image": "image list", "code source": "code list", "secret": "secret list",
	}
)

// whereToLook is what follows the news that a sort of thing was not found.
func (a *app) whereToLook(missing string) string {
	switch {
	case missing == "user" && a.entered != "":
		return "\nAn account admin can list users with `trainyard user list`, and add one with `trainyard user create`."
	case workspaceLists[missing] != "" && a.entered != "":
		return fmt.Sprintf("\n`trainyard %s` shows those of the workspace %q; -w chooses another.", workspaceLists[missing], a.entered)
	case accountLists[missing] != "":
		return fmt.Sprintf("\n`trainyard %s` shows those that there are.", accountLists[missing])
	case a.entered != "":
		return fmt.Sprintf("\nThis looked in the workspace %q; -w chooses another.", a.entered)
	}
	return ""
}
