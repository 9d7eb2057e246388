package frontend

import (
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/service"
)

// form is what a visitor typed, kept as text so that it can be shown again,
// and why it was refused. Inputs are named like the fields of the API, so
// that a service's problems find them.
type form struct {
	Values url.Values
	// Refusal is nil until the form has been refused.
	Refusal *client.Problem
}

// maxFormBytes is the API's limit too. It takes the largest secret or setting, of which encoding can make three times as much.
const maxFormBytes = 1 << 20

func (v *visit) readForm() error {
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, maxFormBytes)
	if err := v.r.ParseForm(); err != nil {
		return unreadableForm(err)
	}
	return nil
}

func (v *visit) form() form { return form{Values: v.r.PostForm} }

func (f form) text(name string) string { return strings.TrimSpace(f.Values.Get(name)) }

func (f form) checked(name string) bool { return f.Values.Get(name) != "" }

// lines returns a textarea's text. Browsers send its line ends as CRLF, and a
// shell would take the CR for part of a word.
func (f form) lines(name string) string { return strings.ReplaceAll(f.text(name), "\r\n", "\n") }

// names returns the words of an input, which spaces or commas part.
func (f form) names(name string) []string {
	return strings.Fields(strings.ReplaceAll(f.text(name), ",", " "))
}

func (f form) moment(name string, problems *jobspec.Problems) *jobspec.Moment {
	return ifGiven(f, name, problems, func(text string) (jobspec.Moment, error) { return jobspec.ParseMoment(text, f.zone()) })
}

// zone is the one that zone.js has named, or else UTC.
func (f form) zone() *time.Location {
	if zone, err := time.LoadLocation(f.text("zone")); err == nil {
		return zone
	}
	return time.UTC
}

// dayStart turns a date into the moment at which it begins for the visitor, and leaves other text as it is.
func (f form) dayStart(name string) string {
	if day, err := time.ParseInLocation(time.DateOnly, f.text(name), f.zone()); err == nil {
		return iso(day)
	}
	return f.text(name)
}

// field is one input, with its label, value and problems.
type field struct {
	Name, Label, Value string
	// Kind is the input's type, or textarea or select.
	Kind                        string
	Hint, Placeholder, Complete string
	Required, Focused           bool
	Options                     []option
	// Owner is the id of the form, for an input that stands outside it.
	Owner    string
	Problems []string
}

type option struct{ Value, Label string }

// Field returns an input for the "field" partial.
func (f form) Field(name, label string) field {
	return field{Name: name, Label: label, Value: f.Values.Get(name), Kind: "text", Complete: "off", Problems: f.problemsOf(name, label)}
}

// parsed reads an input that may be left empty, and records why it cannot.
func parsed[T any](f form, name string, problems *jobspec.Problems, parse func(string) (T, error)) (value T) {
	if text := f.text(name); text != "" {
		var err error
		if value, err = parse(text); err != nil {
			problems.Add(name, "%s", err)
		}
	}
	return value
}

// ifGiven is parsed for an input whose emptiness differs from 0.
func ifGiven[T any](f form, name string, problems *jobspec.Problems, parse func(string) (T, error)) *T {
	if f.text(name) == "" {
		return nil
	}
	return new(parsed(f, name, problems, parse))
}

// wholeNumber parses a number no less than least.
func wholeNumber(least int) func(string) (int, error) {
	return func(text string) (int, error) {
		n, err := strconv.Atoi(text)
		if err != nil || n < least {
			return 0, errors.New("must be a whole number of " + strconv.Itoa(least) + " or more")
		}
		return n, nil
	}
}

// typed is the opposite of parsed: a zero value leaves the input empty.
func typed[T interface {
	comparable
	String() string
}](value T) string {
	var zero T
	if value == zero {
		return ""
	}
	return value.String()
}

func unreadableForm(err error) error {
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return err
	}
	return service.BadRequest("the form could not be read; go back and send it again")
}
