package service

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
)

// Refuse returns an error that callers see with this status and stable code.
func Refuse(status int, code, format string, args ...any) *client.Problem {
	return &client.Problem{Title: http.StatusText(status), Status: status, Code: code, Detail: fmt.Sprintf(format, args...)}
}

// BadRequest is for input that cannot be read.
func BadRequest(format string, args ...any) *client.Problem {
	return Refuse(http.StatusBadRequest, "bad_request", format, args...)
}

// Invalid is for input that can be read and is wrong, field by field.
func Invalid(problems jobspec.Problems) *client.Problem {
	problem := Refuse(http.StatusUnprocessableEntity, "invalid", "the request is not valid")
	problem.Errors = problems
	return problem
}

// NotFound is for a thing that is missing, or that the caller may not see.
func NotFound(kind string) *client.Problem {
	problem := Refuse(http.StatusNotFound, "not_found", "there is no such %s, or you may not see it; check how it is spelled", kind)
	problem.Missing = kind
	return problem
}

// Hidden is for a thing that exists, and that the caller may not see. The caller
// is told NotFound, and the audit log the truth.
func Hidden(kind string) error { return hiddenError{NotFound(kind)} }

type hiddenError struct{ *client.Problem }

func (e hiddenError) Unwrap() error { return e.Problem }

// IsHidden reports whether an error came from Hidden.
func IsHidden(err error) bool {
	_, hidden := errors.AsType[hiddenError](err)
	return hidden
}

// NotFoundAs turns a missing row into NotFound, and leaves other errors as they are.
func NotFoundAs(kind string, err error) error {
	if errors.Is(err, models.ErrNotFound) {
		return NotFound(kind)
	}
	return err
}

// Forbidden is for a thing that the caller may see, and may not do this to.
func Forbidden(format string, args ...any) *client.Problem {
	return Refuse(http.StatusForbidden, "forbidden", format, args...)
}

// MissingRight names the right that the caller lacks.
func MissingRight(right rbac.Right) *client.Problem {
	problem := Forbidden("you lack the right %s for this; an admin of the workspace can give you a role that has it", right)
	problem.Right = string(right)
	return problem
}

// ReadOnlyToken is for a change that is asked for with a token that may only read.
func ReadOnlyToken() *client.Problem {
	return Refuse(http.StatusForbidden, "read_only_token", "this token is read-only; use one with the scope full")
}

// Conflict is for a request that the present state rules out.
func Conflict(code, format string, args ...any) *client.Problem {
	return Refuse(http.StatusConflict, code, format, args...)
}

// TooLarge is for input beyond a stated limit.
func TooLarge(format string, args ...any) *client.Problem {
	return Refuse(http.StatusRequestEntityTooLarge, "too_large", format, args...)
}

// statusClientGone is nginx's status for a caller who left before the answer.
const statusClientGone = 499

// CodeStoreAway is an outage, which clients wait out. Like a 500, its cause belongs in the log.
const CodeStoreAway = "store_away"

// CodeDiskFull lasts until an admin makes room. Its cause also belongs in the log.
const CodeDiskFull = "disk_full"

// Explain turns any error into what the caller is told. An unforeseen error
// becomes a 500 without its text, which belongs in the server's log.
func Explain(err error) *client.Problem {
	if problem, ok := errors.AsType[*client.Problem](err); ok {
		return problem
	}
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return TooLarge("the request is larger than the limit of %s", jobspec.Size(tooLarge.Limit).Rounded())
	}
	if problems, ok := errors.AsType[jobspec.Problems](err); ok {
		return Invalid(problems)
	}
	if errors.Is(err, context.Canceled) {
		return Refuse(statusClientGone, "canceled", "the request was canceled")
	}
	if models.IsFull(err) {
		return Refuse(http.StatusInsufficientStorage, CodeDiskFull, "the disk of the server or its database is full; ask an admin to free some space, and try again")
	}
	if models.IsAway(err) {
		return Refuse(http.StatusServiceUnavailable, CodeStoreAway, "the server cannot reach its database or storage; try again in a moment")
	}
	return Refuse(http.StatusInternalServerError, "internal", "the server failed; try again, or ask an admin to look at its log")
}
