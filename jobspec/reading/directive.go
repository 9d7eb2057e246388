package reading

import (
	"fmt"

	"github.com/trainyard/trainyard/jobspec"
)

// Directive is how a batch system writes options into a script.
type Directive struct {
	Dialect jobspec.Dialect
	// Mark starts its lines, and Advice is for a word on them that is no option.
	Mark, Advice string
	Parse        func(args []string, inScript bool) (settings []Setting, rest []string, err error)
}

// Read returns the settings in what follows the mark on a line, or refuses that line.
func (d Directive) Read(r *Reader, line int, text string) (settings []Setting) {
	words, err := Words(text, d.Dialect)
	if err == nil {
		settings, words, err = d.Parse(words, true)
	}
	if err == nil && len(words) > 0 {
		err = fmt.Errorf("has %s, which is no option: %s", jobspec.Excerpt(words[0]), d.Advice)
	}
	if err != nil {
		r.Refuse(line, d.Mark, "%v", err)
		return nil
	}
	for i := range settings {
		settings[i].Line = line
	}
	return settings
}

// CommandLine returns the settings in Options.Args, or refuses them.
func (d Directive) CommandLine(r *Reader) []Setting {
	settings, rest, err := d.Parse(r.Args, false)
	if err != nil {
		r.Refuse(0, "the command line", "%v", err)
	} else if len(rest) > 0 {
		r.Refuse(0, "the command line", "has %s, which is no option", jobspec.Excerpt(rest[0]))
	}
	return settings
}
