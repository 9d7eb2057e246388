package cli

import (
	"cmp"
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
)

func orDash(text string) string { return cmp.Or(text, "-") }

func yesNo(value bool) string {
	if value {
		return "yes"
	}
	return "no"
}

func localTime(moment time.Time) string { return moment.Local().Format(time.DateTime) }

func byteSize(size int64) string { return jobspec.Size(size).Rounded() }

// brief writes a length of time in its two largest units.
func brief(length time.Duration) string {
	switch seconds := int64(max(length, 0).Round(time.Second) / time.Second); {
	case seconds < 60:
		return fmt.Sprintf("%ds", seconds)
	case seconds < 3600:
		return fmt.Sprintf("%dm%02ds", seconds/60, seconds%60)
	case seconds < 86400:
		return fmt.Sprintf("%dh%02dm", seconds/3600, seconds%3600/60)
	default:
		return fmt.Sprintf("%dd%02dh", seconds/86400, seconds%86400/3600)
	}
}

func runningTime(job client.Job) string {
	switch {
	case job.StartedAt == nil:
		return "-"
	case job.FinishedAt == nil:
		return brief(time.Since(*job.StartedAt))
	}
	return brief(job.FinishedAt.Sub(*job.StartedAt))
}

func shorten(text string, most int) string {
	if runes := []rune(text); len(runes) > most {
		return string(runes[:most-1]) + "…"
	}
	return text
}

// isPlain reports whether a word means only itself to a shell.
func isPlain(word string) bool {
	return word != "" && !strings.ContainsFunc(word, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_-+=.,:/@%", r)
	})
}
