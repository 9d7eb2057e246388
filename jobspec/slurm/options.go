package slurm

import (
	"fmt"
	"slices"
	"strings"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/jobspec/reading"
)

// sbatch's long options. All are listed, since a prefix counts only if it is unique.
const (
	withValue = "account acctg-freq array batch bb bbf begin chdir cluster-constraint clusters comment constraint container container-id " +
		"core-spec cores-per-socket cpu-freq cpus-per-gpu cpus-per-task deadline delay-boot dependency distribution error exclude export " +
		"export-file extra extra-node-info gid gpu-bind gpu-freq gpus gpus-per-node gpus-per-socket gpus-per-task gres gres-flags hint input " +
		"job-name kill-on-invalid-dep licenses mail-type mail-user mcs-label mem mem-bind mem-per-cpu mem-per-gpu mincpus network nodefile " +
		"nodelist nodes ntasks ntasks-per-core ntasks-per-gpu ntasks-per-node ntasks-per-socket open-mode output partition power prefer priority " +
		"profile qos reservation segment signal sockets-per-node switches tasks-per-node thread-spec threads-per-core time time-min tmp tres-bind " +
		"tres-per-task uid wait-all-nodes wckey wrap"
	// withoutValue includes those whose value is optional, and so must follow an =.
	withoutValue = "contiguous exclusive get-user-env help hold ignore-pbs nice no-kill no-requeue oom-kill-step overcommit oversubscribe " +
		"parsable propagate quiet reboot requeue spread-job stepmgr test-only usage use-min-nodes verbose version wait"
	shortOptions = "A:account a:array B:extra-node-info b:begin C:constraint c:cpus-per-task D:chdir d:dependency e:error F:nodefile G:gpus " +
		"H:hold h:help i:input J:job-name k:no-kill L:licenses M:clusters m:distribution N:nodes n:ntasks O:overcommit o:output p:partition " +
		"Q:quiet q:qos S:core-spec s:oversubscribe t:time V:version v:verbose W:wait w:nodelist x:exclude"
)

// nextComponent stands among settings where a heterogeneous job's next part starts.
const nextComponent = "hetjob"

func known(name string) bool { return takesValue(name) || listed(withoutValue, name) }

func takesValue(name string) bool { return listed(withValue, name) }

func listed(list, name string) bool { return slices.Contains(strings.Fields(list), name) }

// longName returns the option that a prefix stands for. A site's own stays as it is.
func longName(prefix string) (string, error) {
	matches := slices.DeleteFunc(strings.Fields(withValue+" "+withoutValue), func(name string) bool { return !strings.HasPrefix(name, prefix) })
	switch {
	case prefix == "workdir":
		return "chdir", nil
	case len(matches) == 1:
		prefix = matches[0]
	case len(matches) > 1 && !known(prefix):
		return "", fmt.Errorf("has --%s, which could be --%s or --%s: write it out", prefix, matches[0], matches[1])
	}
	if prefix == "tasks-per-node" {
		return "ntasks-per-node", nil
	}
	return prefix, nil
}

// ParseArgs reads options as sbatch does, up to the first word that is none:
// on a command line, the script and its arguments.
func ParseArgs(args []string) (settings []reading.Setting, rest []string, err error) {
	return parseArgs(args, false)
}

func parseArgs(args []string, inScript bool) (settings []reading.Setting, rest []string, err error) {
	for len(args) > 0 {
		word := args[0]
		switch {
		case word == "--":
			return settings, args[1:], nil
		case word == ":", inScript && (strings.EqualFold(word, nextComponent) || strings.EqualFold(word, "packjob")):
			settings, args = append(settings, reading.Setting{Name: nextComponent}), args[1:]
			continue
		case len(word) < 2 || word[0] != '-':
			return settings, args, nil
		}
		args = args[1:]
		var name, value string
		var joined bool
		if long, isLong := strings.CutPrefix(word, "--"); isLong {
			name, value, joined = strings.Cut(long, "=")
			if name, err = longName(name); err != nil {
				return nil, nil, err
			}
		} else {
			// Letters without values may share a dash with the next.
			for value = word[1:]; ; settings = append(settings, reading.Setting{Name: "--" + name}) {
				_, after, found := strings.Cut(" "+shortOptions, " "+value[:1]+":")
				if !found {
					return nil, nil, fmt.Errorf("has %s, which is no option of sbatch", jobspec.Excerpt(word))
				}
				name, _, _ = strings.Cut(after, " ")
				if value = value[1:]; takesValue(name) || value == "" {
					break
				}
			}
			joined = value != ""
		}
		// In a script, a word after a site's own option can only be its value.
		if !joined && (takesValue(name) || inScript && !known(name) && len(args) > 0 && !strings.HasPrefix(args[0], "-")) {
			if len(args) == 0 {
				return nil, nil, fmt.Errorf("has %s without its value", jobspec.Excerpt(word))
			}
			value, args = args[0], args[1:]
		}
		settings = append(settings, reading.Setting{Name: "--" + name, Value: value})
	}
	return settings, nil, nil
}

// directives returns the script's settings. As in Slurm, they end at its first command.
func directives(r *reading.Reader, text string) (settings []reading.Setting) {
	firstCommand := 0
	for i, line := range strings.Split(text, "\n") {
		code := strings.TrimSpace(line)
		options, isDirective := strings.CutPrefix(line, "#SBATCH")
		switch loose := strings.Fields(strings.TrimPrefix(code, "#")); {
		case isDirective && firstCommand > 0:
			r.Warn(i+1, "%s is ignored, as Slurm ignores it: it comes after the first command, on line %d", jobspec.Excerpt(code), firstCommand)
		case isDirective:
			settings = append(settings, optionLine.Read(r, i+1, options)...)
		case code != "" && code[0] != '#':
			if firstCommand == 0 {
				firstCommand = i + 1
			}
		case len(loose) > 1 && strings.EqualFold(loose[0], "SBATCH") && loose[1][0] == '-' && !strings.HasPrefix(code, "# "):
			r.Warn(i+1, "%s is ignored, as Slurm ignores it: #SBATCH must be in capitals, and start its line", jobspec.Excerpt(code))
		}
	}
	return settings
}

var optionLine = reading.Directive{
	Dialect: jobspec.Slurm, Mark: "#SBATCH", Parse: parseArgs,
	Advice: "put a value with spaces in quotes, no space around =, and # before a comment",
}

func advice(option string) string {
	switch name := strings.TrimPrefix(option, "--"); {
	case listed("mail-type mail-user", name):
		return reading.AdviceMail
	case listed("begin hold deadline", name):
		return reading.AdviceHold
	case listed("nice priority", name):
		return reading.AdvicePriority
	case listed("wait", name):
		return reading.AdviceInteractive
	case listed("ntasks-per-socket gpus-per-socket sockets-per-node cores-per-socket ntasks-per-core extra-node-info", name):
		return "nodes are not divided into sockets here; ask per node or per task"
	case known(name):
		return ""
	}
	if nearest := jobspec.Nearest(option[2:], strings.Fields(withValue+" "+withoutValue)); nearest != "" {
		return "it is no option of sbatch; did you mean --" + nearest + "?"
	}
	return "it is no option of sbatch, and may be your site's own"
}
