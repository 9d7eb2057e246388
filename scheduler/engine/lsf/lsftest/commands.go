package lsftest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// Serve exits as one of the cluster's commands, if the binary was started as one.
func Serve() {
	c := &Cluster{Dir: os.Getenv("LSF_ENVDIR")}
	name := filepath.Base(os.Args[0])
	command := map[string]func([]string) int{
		"bsub": c.bsub, "bjobs": c.bjobs, "bkill": c.bkill, "bhosts": c.bhosts, "lshosts": c.lshosts, "bqueues": c.bqueues,
		"sbatchd": c.sbatchd, "blaunch": c.blaunch, "lsrun": c.lsrun,
	}[name]
	if command == nil {
		return
	}
	if c.is("down") && name != "sbatchd" {
		os.Exit(fail(255, "LSF is down. Please wait ..."))
	}
	os.Exit(command(os.Args[1:]))
}

func fail(status int, format string, args ...any) int {
	fmt.Fprintf(os.Stderr, format+"\n", args...)
	return status
}

func (c *Cluster) ibm() bool { return c.is(string(IBM)) }

// parse splits options from what follows them, and returns the first that it does not know.
func parse(args []string, flags, valued string) (options map[string]string, rest []string, unknown string) {
	options = map[string]string{}
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		switch name := args[0][1:]; {
		case slices.Contains(strings.Fields(flags), name):
			options[name], args = "yes", args[1:]
		case slices.Contains(strings.Fields(valued), name) && len(args) > 1:
			options[name], args = args[1], args[2:]
		default:
			return nil, nil, name
		}
	}
	return options, args, ""
}

func (c *Cluster) bsub(args []string) int {
	flags, valued := "x H", "J o e n R q P G m W"
	if c.ibm() {
		flags, valued = flags+" rn", valued+" gpu g app sla U alloc_flags env cwd oo eo M"
	}
	options, rest, unknown := parse(args, flags, valued)
	if !c.ibm() && slices.Contains([]string{"env", "oo", "eo"}, unknown) {
		panic("volclava would take -" + unknown + " for another option")
	}
	if unknown != "" {
		return fail(255, "bsub: illegal option -- %s\nUsage: bsub [ -h ] [ -V ] [ -x ] [ -H ] [ -r ] [ -N ] [ -B ] [ -I | -K | -Ip | -Is ]", unknown)
	}
	script, _ := io.ReadAll(os.Stdin)
	job := Job{Stat: "PEND", Options: options, Script: cmp.Or(strings.Join(rest, " "), string(script))}
	for line := range strings.Lines(job.Script) { // even after the first command
		if words := strings.Fields(line); len(words) > 2 && words[0] == "#BSUB" {
			options[words[1][1:]] = cmp.Or(options[words[1][1:]], words[2])
		}
	}
	slots, _ := strconv.Atoi(options["n"])
	switch queue := options["q"]; {
	case job.Script == "":
		return fail(255, "No command is specified. Job not submitted.")
	case queue != "" && queue != "normal" && queue != "gpu":
		return fail(255, "%s: No such queue. Job not submitted.", queue)
	case slots > 32:
		return fail(255, "Too many processors requested. Job not submitted.")
	case !c.ibm() && (strings.Contains(options["R"], "MB") || strings.Contains(options["R"], "ngpus") || strings.Contains(options["R"], "affinity")):
		return fail(255, "Bad resource requirement syntax. Job not submitted.")
	}
	me, err := user.Current()
	must(err)
	for job.ID = 1; os.Mkdir(filepath.Join(c.Dir, fmt.Sprint("id-", job.ID)), 0o755) != nil; {
		job.ID++
	}
	job.User = me.Username
	c.save(job)
	daemon := exec.Command(filepath.Join(c.Dir, "sbatchd"), strconv.Itoa(job.ID))
	daemon.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	must(daemon.Start())
	if options["q"] == "" {
		fmt.Printf("Job <%d> is submitted to default queue <normal>.\n", job.ID)
	} else {
		fmt.Printf("Job <%d> is submitted to queue <%s>.\n", job.ID, options["q"])
	}
	return 0
}

const noSlots = "Not enough job slot(s): 2 hosts;"

func (c *Cluster) bjobs(args []string) int {
	options, _, unknown := parse(args, "a w p json", "u J o")
	if unknown != "" {
		return fail(255, "bjobs: invalid option -- %s\nUsage: bjobs [-h] [-V] [-w |-l] [-a] [-d] [-p] [-s] [-r]", unknown)
	}
	known := "JOBID USER STAT QUEUE FROM_HOST EXEC_HOST JOB_NAME SUBMIT_TIME"
	if c.ibm() {
		known += " EXIT_CODE EXIT_REASON PEND_REASON ESTIMATED_START_TIME"
	}
	fields := strings.Fields(strings.ToUpper(options["o"]))
	for _, field := range fields {
		if !slices.Contains(strings.Fields(known), field) {
			return fail(99, "<%s> in the format string is not a valid field name.", field)
		}
	}
	jobs := slices.DeleteFunc(c.Jobs(), func(job Job) bool {
		ended := job.Stat == "DONE" || job.Stat == "EXIT"
		return !strings.HasPrefix(job.Options["J"], strings.TrimSuffix(options["J"], "*")) ||
			ended && (options["a"] == "" || c.is("forgetful")) || options["p"] != "" && job.Stat != "PEND"
	})
	if options["json"] != "" {
		return printJSON(jobs, fields)
	}
	if len(jobs) == 0 {
		return fail(254, "Job <%s> is not found", options["J"])
	}
	fmt.Println("JOBID   USER    STAT  QUEUE      FROM_HOST   EXEC_HOST   JOB_NAME   SUBMIT_TIME")
	for _, job := range jobs {
		fmt.Printf("%-7d %-7s %-5s normal     node1       -           %s Dec 25 04:32\n", job.ID, job.User, job.Stat, job.Options["J"])
		if options["p"] != "" {
			fmt.Println(" " + noSlots)
		}
	}
	return 0
}

func printJSON(jobs []Job, fields []string) int {
	records := []map[string]string{}
	for _, job := range jobs {
		all := map[string]string{"JOBID": strconv.Itoa(job.ID), "USER": job.User, "STAT": job.Stat, "JOB_NAME": job.Options["J"], "EXIT_REASON": job.Reason}
		if job.Stat == "PEND" {
			all["PEND_REASON"], all["ESTIMATED_START_TIME"] = noSlots, time.Now().Add(time.Hour).Format("Jan _2 15:04")
		}
		record := map[string]string{}
		for _, field := range fields {
			record[field] = all[field]
		}
		records = append(records, record)
	}
	text, err := json.MarshalIndent(map[string]any{"COMMAND": "bjobs", "JOBS": len(jobs), "RECORDS": records}, "", "\t")
	must(err)
	if fmt.Printf("%s\n", text); len(jobs) == 0 {
		return 255
	}
	return 0
}

func (c *Cluster) bkill(ids []string) (status int) {
	jobs := c.Jobs()
	for _, id := range ids {
		switch at := slices.IndexFunc(jobs, func(job Job) bool { return strconv.Itoa(job.ID) == id }); {
		case at < 0:
			status = fail(255, "Job <%s>: No matching job found", id)
		case jobs[at].Stat == "DONE" || jobs[at].Stat == "EXIT":
			status = fail(255, "Job <%s>: Job has already finished", id)
		default:
			c.End(jobs[at].ID, "TERM_OWNER: job killed by owner")
			fmt.Printf("Job <%s> is being terminated\n", id)
		}
	}
	return status
}

func (c *Cluster) bhosts(args []string) int {
	if !slices.Contains(args, "-gpu") {
		fmt.Println("HOST_NAME          STATUS          JL/U    MAX  NJOBS    RUN  SSUSP  USUSP    RSV ")
		fmt.Println("node1              ok                 -     16      7      7      0      0      0")
		fmt.Println("node2              closed_Full        -     16     16     16      0      0      0")
		fmt.Println("node3              unavail            -      1      0      0      0      0      0")
		return 0
	}
	if !c.ibm() {
		return fail(255, "bhosts: invalid option -- g")
	}
	fmt.Println("HOST_NAME            GPU_ID                MODEL     MUSED      MRSV  NJOBS    RUN   SUSP    RSV ")
	for _, host := range []string{"node1", "node2"} {
		for i := range 4 {
			fmt.Printf("%-20s %6d  TeslaV100_SXM2_16GB      555M        0M %6d      0      0      0\n", host, i, i/3)
			host = ""
		}
	}
	return 0
}

func (*Cluster) lshosts([]string) int {
	fmt.Println("HOST_NAME      type    model  cpuf ncpus maxmem maxswp server RESOURCES")
	fmt.Println("node1         linux  IntelI5 100.0     2 24102M      -    Yes (cs)")
	fmt.Println("node2         linux  IntelI5 100.0     2  23.5G      -    Yes (cs)")
	fmt.Println("node3       UNKNOWN UNKNOWN_   1.0     -      -      -    Yes ()")
	return 0
}

func (*Cluster) bqueues([]string) int {
	fmt.Println("QUEUE_NAME      PRIO STATUS          MAX JL/U JL/P JL/H NJOBS  PEND   RUN  SUSP ")
	fmt.Println("gpu              40  Open:Active       -    -    -    -     0     0     0     0")
	fmt.Println("normal           30  Open:Active       -    -    -    -     0     0     0     0")
	return 0
}
