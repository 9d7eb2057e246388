package compat

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/pflag"
)

func (c *call) flags() *pflag.FlagSet {
	flags := pflag.NewFlagSet(c.name, pflag.ContinueOnError)
	flags.Usage = func() {}
	flags.SortFlags = false
	return flags
}

// parse reads the flags of a command that submits nothing, and returns its other arguments.
func (c *call) parse(flags *pflag.FlagSet, args []string) ([]string, error) {
	help := "--help"
	if c.isLSF() {
		var err error
		if args, err = fromLSF(flags, args); err != nil {
			return nil, err
		}
		help = "-h"
	}
	switch err := flags.Parse(args); {
	case errors.Is(err, pflag.ErrHelp) && c.isLSF():
		return nil, c.help(strings.ReplaceAll(flags.FlagUsages(), "    --", "-"))
	case errors.Is(err, pflag.ErrHelp):
		return nil, c.help(flags.FlagUsages())
	case err != nil:
		return nil, fmt.Errorf("%w; `%s %s` lists what Trainyard's %[2]s takes", err, c.name, help)
	}
	return flags.Args(), nil
}

// fromLSF writes LSF's flags as long ones. They are words after one dash, and single letters may share it, as in -aw.
func fromLSF(flags *pflag.FlagSet, args []string) (long []string, err error) {
	for i := 0; i < len(args); i++ {
		word, isFlag := strings.CutPrefix(args[i], "-")
		if !isFlag || word == "" {
			long = append(long, args[i])
			continue
		}
		if word == "h" || word == "help" || word == "-help" {
			return []string{"--help"}, nil
		}
		each := []string{word}
		if flags.Lookup(word) == nil {
			each = strings.Split(word, "")
		}
		for _, name := range each {
			switch flag := flags.Lookup(name); {
			case word == "uall" && flags.Lookup("u") != nil:
				long = append(long, "--u=all")
			case flag == nil || flag.NoOptDefVal == "" && len(each) > 1:
				return nil, fmt.Errorf("%s is not supported; `%s -h` lists what Trainyard's %[2]s takes", args[i], flags.Name())
			case flag.NoOptDefVal != "":
				long = append(long, "--"+name)
			case i == len(args)-1:
				return nil, fmt.Errorf("%s needs a value", args[i])
			default:
				i++
				long = append(long, "--"+name+"="+args[i])
			}
		}
	}
	return long, nil
}
