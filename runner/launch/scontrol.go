package launch

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
)

func (g *Gang) scontrol(args []string) (int, error) {
	words := slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return strings.HasPrefix(arg, "-") })
	shows := func(what string, least int) bool {
		return len(words) > 1 && words[0] == "show" && len(words[1]) >= least && strings.HasPrefix(what, strings.ToLower(words[1]))
	}
	if shows("jobid", len("job")) {
		nodes, _ := g.component(0)
		_, err := fmt.Printf("JobId=%d JobName=%s\n   JobState=RUNNING Partition=%s\n   NodeList=%s\n   BatchHost=%s\n   NumNodes=%d NumTasks=%d\n   WorkDir=%s\n",
			g.Facts.JobID, g.Facts.Name, os.Getenv("SLURM_JOB_PARTITION"), compressHosts(g.hosts(nodes)), g.Nodes[0].Host,
			len(nodes), len(g.spread(nodes, slots)), os.Getenv("SLURM_SUBMIT_DIR"))
		return 0, err
	}
	compresses := shows("hostlistsorted", len("hostl"))
	if !compresses && !shows("hostnames", len("host")) {
		return 1, errors.New("this stand-in has only `show hostnames`, `show hostlist` and `show job`")
	}
	hosts, err := expandHosts(cmp.Or(strings.Join(words[2:], ","), os.Getenv("SLURM_JOB_NODELIST")))
	if err != nil {
		return 1, err
	}
	if compresses {
		hosts = []string{compressHosts(hosts)}
	}
	_, err = fmt.Println(strings.Join(hosts, "\n"))
	return 0, err
}
