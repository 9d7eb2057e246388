package lsf

import (
	"fmt"
	"slices"
	"strings"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/jobspec/reading"
)

// bsub's options. They are whole words, and their case matters.
const (
	withValue = "a alloc_flags app b C c clusters cn_cu cn_mem core_isolation csm cwd D data datagrp E e env eo Ep eptl ext F f freq G g gpu " +
		"hostfile i is J Jd jobaff jsdl k L ln_mem ln_slots Lp M m mig n network nnodes notify o oo outdir P p pack ptl Q q R rnc S s sla smt sp " +
		"stage step_cgroup T t U u v W w wa We wt"
	withoutValue = "ar B H h hl I Ip Is IS ISp ISs IX K N Ne r rn ti tty ul V x XF Zs"
)

func listed(list, name string) bool { return slices.Contains(strings.Fields(list), name) }

// ParseArgs reads options as bsub does, up to the first word that is none: on a
// command line, the job's command.
func ParseArgs(args []string) (settings []reading.Setting, rest []string, err error) {
	return parseArgs(args, false)
}

func parseArgs(args []string, inScript bool) (settings []reading.Setting, rest []string, err error) {
	for len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-' {
		s := reading.Setting{Name: args[0]}
		args = args[1:]
		switch name := s.Name[1:]; {
		case name == "-":
			return settings, args, nil
		case listed(withoutValue, name):
		case listed(withValue, name) && len(args) == 0:
			return nil, nil, fmt.Errorf("has %s without its value", s.Name)
		case listed(withValue, name):
			s.Value, args = args[0], args[1:]
		case strings.Contains("nWM", name[:1]) && strings.ContainsAny(name[1:min(2, len(name))], "0123456789"),
			name[0] == 'R' && strings.Contains(name, "["):
			s.Name, s.Value = s.Name[:2], name[1:] // as in -n4 and -R"span[hosts=1]"
		case !inScript:
			return nil, nil, fmt.Errorf("has %s, which is no option of bsub", jobspec.Excerpt(s.Name))
		case len(args) > 0 && !strings.HasPrefix(args[0], "-"):
			s.Value, args = args[0], args[1:]
		}
		settings = append(settings, s)
	}
	return settings, args, nil
}

// directives returns the script's settings. As in LSF, they count wherever they stand.
func directives(r *reading.Reader, text string) (settings []reading.Setting) {
	lines := strings.Split(text, "\n")
	for i := 0; i < len(lines); i++ {
		line, code := i+1, strings.TrimSpace(lines[i])
		options, isDirective := strings.CutPrefix(lines[i], "#BSUB")
		if loose := strings.Fields(strings.TrimPrefix(code, "#")); !isDirective {
			if len(loose) > 1 && code[0] == '#' && strings.EqualFold(loose[0], "BSUB") && loose[1][0] == '-' {
				r.Warn(line, "%s is ignored, as IBM's LSF ignores it: #BSUB must be one word in capitals, and start its line", jobspec.Excerpt(code))
			}
			continue
		}
		// Only a comment can go on with it: the shell would run any other line.
		parts := []string{options}
		for strings.HasSuffix(lines[i], `\`) && strings.HasPrefix(lines[i+1], "#") {
			i++
			parts[len(parts)-1] = strings.TrimSuffix(parts[len(parts)-1], `\`)
			parts = append(parts, strings.TrimPrefix(lines[i][1:], "BSUB"))
		}
		settings = append(settings, optionLine.Read(r, line, strings.Join(parts, " "))...)
	}
	return settings
}

var optionLine = reading.Directive{
	Dialect: jobspec.LSF, Mark: "#BSUB", Parse: parseArgs,
	Advice: "put a value with spaces in quotes, and # before a comment",
}

func advice(option string) string {
	switch name := option[1:]; {
	case listed("B N Ne u notify", name):
		return reading.AdviceMail
	case listed("b H t", name):
		return reading.AdviceHold
	case listed("I Ip Is IS ISp ISs IX K XF tty", name):
		return reading.AdviceInteractive
	case name == "sp":
		return reading.AdvicePriority
	case name == "M":
		return `it limits each process and reserves nothing; -R "rusage[mem=16GB]" gives an instance memory`
	case name == "We":
		return "it is only an estimate; -W sets a limit, which also lets the job fill gaps in the queue"
	case listed("E Ep", name):
		return "put the command in the script"
	case listed(withValue+" "+withoutValue, name):
		return ""
	}
	return "it is no option of bsub"
}
