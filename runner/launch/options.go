package launch

import (
	"fmt"
	"strconv"
	"strings"
)

// syntax lists a launcher's options. Each has its names joined by |, the main
// one first, and ends with = if it takes a value, or ? if one may be attached.
type syntax string

type optionKind struct {
	name         string
	needs, takes bool
}

// options holds what was given, by main name.
type options struct {
	values map[string][]string
	// rest is from the first word on that is no option.
	rest []string
	// unknown has the long options that were passed over, as they were written.
	unknown []string
}

func (s syntax) kinds() map[string]optionKind {
	kinds := map[string]optionKind{}
	for entry := range strings.FieldsSeq(string(s)) {
		names := strings.Split(strings.TrimRight(entry, "=?"), "|")
		for _, name := range names {
			kinds[name] = optionKind{name: names[0], needs: strings.HasSuffix(entry, "="), takes: strings.ContainsAny(entry, "=?")}
		}
	}
	return kinds
}

// parse passes an unknown long option over with a warning: sites and releases add their own.
func (s syntax) parse(args []string) (options, error) {
	o, err := s.read(args)
	for _, word := range o.unknown {
		name, _, _ := strings.Cut(word, "=")
		complain("warning: the option %s is not known, and is left out", name)
	}
	return o, err
}

// read follows getopt_long, and also takes whole long names after one dash.
func (s syntax) read(args []string) (options, error) {
	o, kinds := options{values: map[string][]string{}}, s.kinds()
	take := func(word string, kind optionKind, value string, attached bool) error {
		if kind.needs && !attached {
			if len(args) == 0 {
				return fmt.Errorf("%s needs a value", word)
			}
			value, args = args[0], args[1:]
		}
		o.values[kind.name] = append(o.values[kind.name], value)
		return nil
	}
	for len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-' {
		word := args[0]
		if args = args[1:]; word == "--" {
			break
		}
		name, value, attached := strings.Cut(strings.TrimLeft(word, "-"), "=")
		kind, known := kinds[name]
		var err error
		switch long := strings.HasPrefix(word, "--"); {
		case known && (long || len(name) > 1):
			err = take(word, kind, value, attached)
		case long:
			if kind, known = uniquelyBegunBy(name, kinds); known {
				err = take(word, kind, value, attached)
			} else {
				o.unknown = append(o.unknown, word)
			}
		default:
			for letters := word[1:]; letters != "" && err == nil; {
				if kind, known = kinds[letters[:1]]; !known {
					return o, fmt.Errorf("the option -%s in %s is not known", letters[:1], word)
				}
				if value, letters = "", letters[1:]; kind.takes {
					value, letters = letters, ""
				}
				err = take(word, kind, value, value != "")
			}
		}
		if err != nil {
			return o, err
		}
	}
	o.rest = args
	return o, nil
}

func uniquelyBegunBy(prefix string, kinds map[string]optionKind) (found optionKind, unique bool) {
	for name, kind := range kinds {
		if strings.HasPrefix(name, prefix) {
			if found.name != "" && found.name != kind.name {
				return found, false
			}
			found = kind
		}
	}
	return found, found.name != ""
}

func (o options) has(name string) bool { return len(o.values[name]) > 0 }

// get returns an option's last value.
func (o options) get(name string) string {
	if !o.has(name) {
		return ""
	}
	return o.values[name][len(o.values[name])-1]
}

// maxCount keeps a slip from starting tasks without end. It is far above any node's cores times any gang.
const maxCount = 1 << 20

// count reads a number of things, or keeps the first error. The empty text is 0.
func count(what, text string, failure *error) int {
	number, err := strconv.Atoi(text)
	if text != "" && (err != nil || number < 0 || number > maxCount) {
		if *failure == nil {
			*failure = fmt.Errorf("%s must be a number from 0 to %d, not %q", what, maxCount, text)
		}
		return 0
	}
	return number
}
