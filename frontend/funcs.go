package frontend

import (
	"fmt"
	"html/template"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
)

// templateFuncs are what every template may call.
func templateFuncs() template.FuncMap {
	return template.FuncMap{
		"static": staticPath, "workspacePath": workspacePath, "jobPath": jobPath,

		"sentence": sentence, "capital": capital, "label": label, "cause": cause, "join": strings.Join, "contains": slices.Contains[[]string],
		"count": count[int], "count64": count[int64], "size": func(bytes int64) string { return jobspec.Size(bytes).Rounded() },
		"iso": iso, "inputOf": inputOf, "partOf": partOf, "runTime": runTime, "resources": resources,
		"used": func(total, free jobspec.Decimal) jobspec.Decimal { return total - free },

		"link": func(label, path string, current bool) link { return link{label, path, current} },
		"confirmation": func(id, csrf, action, verb, question, consequence string) confirmation {
			return confirmation{id, csrf, action, verb, question, consequence}
		},

		// These refine a field in a pipeline: .Form.Field "name" "Name" | required | hint "…"
		"hint":        func(text string, f field) field { f.Hint = text; return f },
		"placeholder": func(text string, f field) field { f.Placeholder = text; return f },
		"kind":        func(kind string, f field) field { f.Kind = kind; return f },
		"complete":    func(what string, f field) field { f.Complete = what; return f },
		"options":     func(options []option, f field) field { f.Options = options; return f },
		"owned":       func(id string, f field) field { f.Owner = id; return f },
		"required":    func(f field) field { f.Required = true; return f },
		"focused":     func(f field) field { f.Focused = true; return f },
	}
}

// link is an entry of a navigation or a row of tabs.
type link struct {
	Label, Path string
	Current     bool
}

// confirmation is a dialog that asks before a form is sent.
type confirmation struct{ ID, CSRF, Action, Verb, Question, Consequence string }

// sentence turns a message written for a terminal into one for a page.
func sentence(text string) string {
	if text == "" || strings.ContainsAny(text[len(text)-1:], ".?!") {
		return capital(text)
	}
	return capital(text) + "."
}

// capital leaves a name such as worker-0 or train.py as it is written.
func capital(text string) string {
	first, _, _ := strings.Cut(text, " ")
	if text == "" || strings.ContainsAny(strings.TrimRight(first, ".:,"), "-_./[0123456789") {
		return text
	}
	initial, size := utf8.DecodeRuneInString(text)
	return string(unicode.ToUpper(initial)) + text[size:]
}

// label turns a code such as user_error into words.
func label(code any) string { return capital(strings.ReplaceAll(fmt.Sprint(code), "_", " ")) }

// cause is label for the codes of verdicts and events, some of which hold acronyms.
func cause(code string) string {
	return label(strings.NewReplacer("gpu", "GPU", "nan_", "NaN_").Replace(code))
}

func count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}

func iso(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

// runTime is how long a job ran, or has run so far.
func runTime(job client.Job) string {
	if job.StartedAt == nil {
		return ""
	}
	end := time.Now()
	if job.FinishedAt != nil {
		end = *job.FinishedAt
	}
	return shortDuration(end.Sub(*job.StartedAt))
}

// shortDuration keeps the two largest units.
func shortDuration(d time.Duration) string {
	seconds := int(max(d, 0).Seconds())
	switch {
	case seconds == 0:
		return "<1s"
	case seconds < 60:
		return fmt.Sprintf("%ds", seconds)
	case seconds < 3600:
		return fmt.Sprintf("%dm %ds", seconds/60, seconds%60)
	case seconds < 86400:
		return fmt.Sprintf("%dh %dm", seconds/3600, seconds/60%60)
	default:
		return fmt.Sprintf("%dd %dh", seconds/86400, seconds/3600%24)
	}
}

// resources sums up what a whole gang asks for.
func resources(spec jobspec.Spec) string {
	instances, gpus := spec.Totals()
	switch gpus {
	case 0:
		return count(instances, "instance")
	case jobspec.One:
		return count(instances, "instance") + ", 1 GPU"
	default:
		return fmt.Sprintf("%s, %s GPUs", count(instances, "instance"), gpus)
	}
}
