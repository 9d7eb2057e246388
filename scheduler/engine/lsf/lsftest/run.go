package lsftest

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/trainyard/trainyard/runner/proc"
)

// sbatchd runs one job.
func (c *Cluster) sbatchd(args []string) int {
	jobs := c.Jobs()
	job := jobs[slices.IndexFunc(jobs, func(job Job) bool { return strconv.Itoa(job.ID) == args[0] })]
	reason := func() string {
		data, _ := os.ReadFile(filepath.Join(c.Dir, fmt.Sprint("end-", job.ID))) // mostly there is none
		return string(data)
	}
	for c.is("full") && reason() == "" {
		time.Sleep(20 * time.Millisecond)
	}
	job.Stat = "EXIT"
	if reason() == "" && c.run(job, reason) {
		job.Stat = "DONE"
	}
	if c.ibm() {
		job.Reason = reason()
	} else if strings.HasPrefix(reason(), "TERM_RUNLIMIT") {
		job.Stat = "DONE"
	}
	c.save(job)
	return 0
}

func number(pattern, text string) int {
	match := regexp.MustCompile(pattern + `(\d+)`).FindStringSubmatch(text)
	if match == nil {
		return 0
	}
	value, _ := strconv.Atoi(match[1]) // it is digits
	return value
}

func (c *Cluster) run(job Job, reason func() string) (succeeded bool) {
	slots := max(1, number("", job.Options["n"]))
	perHost := cmp.Or(number("ptile=", job.Options["R"]), slots)
	var counted, each []string
	for i := 1; slots > 0; i, slots = i+1, slots-perHost {
		host := fmt.Sprint("node", i)
		counted, each = append(counted, host, strconv.Itoa(min(slots, perHost))), append(each, slices.Repeat([]string{host}, min(slots, perHost))...)
	}
	script := filepath.Join(c.Dir, fmt.Sprint("script-", job.ID))
	must(os.WriteFile(script, []byte(job.Script), 0o700))
	cmd := exec.Command("/bin/sh", "-c", script)
	cmd.Env = append(os.Environ(), fmt.Sprint("LSB_JOBID=", job.ID), "LSB_JOBNAME="+job.Options["J"], "LSB_JOBINDEX=0", "HOSTNAME=node1",
		"LSB_MCPU_HOSTS="+strings.Join(counted, " ")+" ", "LSB_HOSTS="+strings.Join(each, " "))
	if gpus := number("num=", job.Options["gpu"]); gpus > 0 {
		cmd.Env = append(cmd.Env, "CUDA_VISIBLE_DEVICES="+strings.Join([]string{"3", "2", "1", "0"}[:gpus], ","))
	}
	// LSF's own shell outlasts the signals, and so the job shows as RUN until the script has died.
	cmd.Args[2] = "trap : INT TERM USR2; " + script
	job.Stat = "RUN"
	c.save(job)
	must(cmd.Start())
	ended := make(chan error)
	go func() { ended <- cmd.Wait() }()
	var signals []syscall.Signal
	for pause := 20 * time.Millisecond; ; {
		select {
		case err := <-ended:
			return err == nil && signals == nil
		case <-time.After(pause):
		}
		if signals == nil && reason() != "" {
			if signals, pause = []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGKILL}, 10*time.Second; strings.HasPrefix(reason(), "TERM_RUNLIMIT") {
				signals = slices.Insert(signals, 0, syscall.SIGUSR2)
			}
		}
		if len(signals) > 0 {
			signalSession(signals[0])
			signals = signals[1:]
		}
	}
}

// signalSession misses a process that has called setsid, as volclava does.
func signalSession(signal syscall.Signal) {
	table, err := proc.Table()
	must(err)
	for _, p := range proc.Descendants(table, os.Getpid()) {
		if session, _ := unix.Getsid(p.PID); session == os.Getpid() {
			p.Signal(signal)
		}
	}
}

func onHost(host string, args []string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "HOSTNAME="+host), os.Stdout, os.Stderr
	return cmd
}

func (*Cluster) blaunch(args []string) int {
	hosts := os.Getenv("LSB_HOSTS")
	if args[0] == "-z" {
		hosts, args = args[1], args[2:]
	}
	var tasks []*exec.Cmd
	for host := range strings.FieldsSeq(hosts) {
		if !slices.Contains(strings.Fields(os.Getenv("LSB_HOSTS")), host) {
			return fail(255, "blaunch: %s is not a host of the job", host)
		}
		tasks = append(tasks, onHost(host, []string{"/bin/sh", "-c", "exec " + strings.Join(args, " ")}))
		must(tasks[len(tasks)-1].Start())
	}
	status := 0
	for _, task := range tasks {
		if task.Wait() != nil {
			status = task.ProcessState.ExitCode()
		}
	}
	return status
}

func (*Cluster) lsrun(args []string) int {
	if len(args) < 4 || args[0] != "-m" || args[2] != "--" {
		return fail(255, "lsrun: invalid option")
	}
	_ = onHost(args[1], args[3:]).Run() // volclava's returns 0 whatever happens
	return 0
}
