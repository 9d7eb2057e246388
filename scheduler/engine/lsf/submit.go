package lsf

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/runner/keeper"
	"github.com/trainyard/trainyard/scheduler/engine/batch"
)

// launchers has each way to start a command on another host. lsrun loses exit codes, which keepers do not need.
func launchers() map[string][]string {
	return map[string][]string{"blaunch": {"blaunch", "-z", keeper.NodeName}, "lsrun": {"lsrun", "-m", keeper.NodeName, "--"}}
}

// Submission asks for the same on every host, which is all that LSF's relatives can do.
func (m *manager) Submission(ctx context.Context, run batch.Run, r batch.Request) (s batch.Submission, err error) {
	site, err := m.survey(ctx, run)
	if err != nil {
		return s, err
	}
	if len(r.Groups) > 1 {
		return s, batch.Refuse("on LSF, all roles with GPUs must have the same number and type of them, and the other roles must fit beside those")
	}
	group := r.Groups[0]
	if len(group.Nodes) > 1 && site.launcher == nil {
		group.Nodes = [][]batch.Member{slices.Concat(group.Nodes...)}
		if r.Script != nil || !slices.ContainsFunc(group.Candidates, group.PerNode().Fits) {
			return s, batch.Refuse("this cluster has neither blaunch nor lsrun, so a job can have only one host")
		}
	}
	each := group.PerNode()
	slots := max(each.CPUs, 1)
	if r.Launches {
		slots = each.Tasks // launchers start one task a slot
	}
	total := slots * len(group.Nodes)
	if r.Script != nil {
		total = group.Total().Tasks
	}
	s.Plan = keeper.Plan{Nodes: group.Seats(), Local: true, HostLauncher: site.launcher, WholeNodes: each.GPUs > 0 && !site.modern}

	options := map[string]string{}
	if r.Script != nil {
		maps.Copy(options, r.Script.Site)
	}
	selection := options["select"]
	delete(options, "select")
	if !staysEnclosed(selection) {
		return s, batch.Refuse("select[%s] is not a plain selection", selection)
	}
	s.Args = []string{"bsub", "-J", r.Name, "-o", "/dev/null", "-n", strconv.Itoa(total), "-R", requirement(r, group, site, selection, slots)}
	for _, name := range slices.Sorted(maps.Keys(options)) {
		if !slices.Contains(jobspec.LSF.SiteOptions(), name) || !site.modern && !slices.Contains([]string{"P", "G", "m"}, name) {
			return s, batch.Refuse("this cluster's bsub has no -%s", name)
		}
	}
	// Some take the first of an option, and some the last, so each is given once.
	options["q"] = cmp.Or(m.settings.Queue, strings.ReplaceAll(group.Queue, ",", " "))
	options["P"] = cmp.Or(m.settings.Account, options["P"])
	options["m"] = cmp.Or(strings.Join(m.settings.Hosts, " "), options["m"])
	if r.Minutes > 0 {
		options["W"] = strconv.Itoa(r.Minutes)
	}
	if each.GPUs > 0 && site.modern {
		options["gpu"] = fmt.Sprintf("num=%d/host:j_exclusive=yes", each.GPUs)
		if group.GPUType != "" {
			options["gpu"] += ":gmodel=" + group.GPUType
		}
	}
	for _, name := range slices.Sorted(maps.Keys(options)) {
		if options[name] != "" && !slices.Contains(m.settings.Options, "-"+name) {
			s.Args = append(s.Args, "-"+name, options[name])
		}
	}
	if site.modern {
		s.Args = append(s.Args, "-rn") // a token serves once
	}
	if s.Plan.WholeNodes || r.Spec.Takes(jobspec.ResourceCPUs) {
		s.Args = append(s.Args, "-x")
	}
	s.Args = append(s.Args, m.settings.Options...)
	return s, nil
}

// staysEnclosed reports whether a selection keeps within the parentheses put around it. A bracket
// would open another section, such as a rusage for more GPUs, and "a) || (b" would undo the excluded hosts.
func staysEnclosed(selection string) bool {
	depth := 0
	for _, letter := range selection {
		switch letter {
		case '(':
			depth++
		case ')':
			depth--
		}
		if depth < 0 {
			return false
		}
	}
	return depth == 0 && !strings.ContainsAny(selection, "[]{}")
}

// requirement is the one -R that relatives allow.
func requirement(r batch.Request, group batch.Group, site site, selection string, slots int) string {
	var terms, sections []string
	if selection != "" {
		terms = append(terms, "("+selection+")")
	}
	for _, host := range group.Excluded {
		terms = append(terms, "hname!='"+host+"'")
	}
	if len(terms) > 0 {
		sections = append(sections, "select["+strings.Join(terms, " && ")+"]")
	}
	each := group.PerNode()
	if each.Memory > 0 && site.modern {
		sections = append(sections, fmt.Sprintf("rusage[mem=%dMB/host]", each.MiB()))
	} else if each.Memory > 0 {
		sections = append(sections, fmt.Sprintf("rusage[mem=%d]", each.MiB()))
	}
	if len(group.Nodes) == 1 {
		sections = append(sections, "span[hosts=1]")
	} else {
		sections = append(sections, fmt.Sprintf("span[ptile=%d]", slots))
	}
	if cores := min(group.CPUsPerTask, each.CPUs/slots); r.Script != nil && site.modern && cores > 1 {
		sections = append(sections, fmt.Sprintf("affinity[core(%d)]", cores))
	}
	return strings.Join(sections, " ")
}
