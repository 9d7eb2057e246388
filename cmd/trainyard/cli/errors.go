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
	case unreachable:
		return text + "\nStart it with `trainyard serve`, or give its address in TRAINYARD_URL or to `trainyard login`."
	case refused && problem.Code == "not_found" && a.entered != "":
		return fmt.Sprintf("%s (looked in the workspace %q; -w chooses another)", text, a.entered)
	case refused && problem.Status == http.StatusUnauthorized && os.Getenv(tokenVariable) != "":
		return text + "\nPut a new token in TRAINYARD_TOKEN, or unset it and run `trainyard login`."
	case refused && problem.Status == http.StatusUnauthorized:
		return text + "\nSign in with `trainyard login`."
	}
	return text
}
