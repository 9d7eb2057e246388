// Package lsftest is a stand-in for LSF, since IBM's cannot be had for tests. It
// really runs jobs, on this machine, and prints what IBM's manual and a run of
// volclava 2.2 show. Its two hosts have 16 slots each.
package lsftest

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"testing"
)

// Flavour is the product that is imitated.
type Flavour string

// The flavours.
const (
	// IBM has -gpu with 4 GPUs a host, every bjobs field, and blaunch.
	IBM Flavour = "ibm"
	// Volclava has none of those, misreads some options, and gets exit codes wrong.
	Volclava Flavour = "volclava"
)

// Cluster is a stand-in's folder.
type Cluster struct {
	Dir string
	// Env has the NAME=value that put its commands on PATH.
	Env []string
}

// Job is a submitted job.
type Job struct {
	ID                 int
	User, Stat, Reason string
	Options            map[string]string
	Script             string
}

// Start makes a cluster. The test binary is its commands, so TestMain must call Serve first.
func Start(t testing.TB, flavour Flavour) *Cluster {
	c := &Cluster{Dir: t.TempDir()}
	c.Env = []string{"PATH=" + c.Dir + ":" + os.Getenv("PATH"), "LSF_ENVDIR=" + c.Dir}
	self, err := os.Executable()
	must(err)
	for _, name := range []string{"bsub", "bjobs", "bkill", "bhosts", "lshosts", "bqueues", "sbatchd", map[Flavour]string{IBM: "blaunch", Volclava: "lsrun"}[flavour]} {
		must(os.Symlink(self, filepath.Join(c.Dir, name)))
	}
	c.Set(string(flavour), true)
	return c
}

// Set turns a condition on or off: "full" keeps jobs pending, "down" fails every
// command, and "forgetful" drops ended jobs.
func (c *Cluster) Set(condition string, on bool) {
	if file := filepath.Join(c.Dir, condition); on {
		must(os.WriteFile(file, nil, 0o644))
	} else {
		must(os.Remove(file))
	}
}

func (c *Cluster) is(condition string) bool {
	_, err := os.Stat(filepath.Join(c.Dir, condition))
	return err == nil
}

// End has the cluster end a job for a reason, such as TERM_RUNLIMIT.
func (c *Cluster) End(id int, reason string) { c.write(fmt.Sprint("end-", id), []byte(reason)) }

func (c *Cluster) write(name string, data []byte) {
	draft := filepath.Join(c.Dir, "draft-"+name+strconv.Itoa(os.Getpid()))
	must(os.WriteFile(draft, data, 0o644))
	must(os.Rename(draft, filepath.Join(c.Dir, name)))
}

func (c *Cluster) save(job Job) {
	data, err := json.Marshal(job)
	must(err)
	c.write(fmt.Sprintf("job-%04d", job.ID), data)
}

// Jobs returns every job, the first first.
func (c *Cluster) Jobs() (jobs []Job) {
	files, err := filepath.Glob(filepath.Join(c.Dir, "job-*"))
	must(err)
	for _, file := range files {
		var job Job
		data, err := os.ReadFile(file)
		must(err)
		must(json.Unmarshal(data, &job))
		jobs = append(jobs, job)
	}
	return jobs
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}
