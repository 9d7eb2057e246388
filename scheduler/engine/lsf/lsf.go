// Package lsf runs a pool on LSF or one of its open relatives, through bsub,
// bjobs, bhosts, lshosts, bkill and blaunch. It asks each site what it has.
package lsf

import (
	"context"
	"fmt"
	"sync"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/scheduler/engine"
	"github.com/trainyard/trainyard/scheduler/engine/batch"
)

// Kind is the engine, for the list of those that an admin can add.
var Kind = engine.Kind{
	Name: "lsf", Title: "LSF",
	NewSettings: func() engine.Settings { return &Settings{} },
	Open: func(ctx context.Context, site engine.Site, settings engine.Settings) (engine.Engine, error) {
		own := *settings.(*Settings)
		return batch.Open(ctx, site, own.Settings, &manager{settings: own, fields: allFields()})
	},
}

// Settings are an LSF pool's.
type Settings struct {
	Queue string   `json:"queue,omitempty" help:"The queue. Without one, jobs go to the default queue, and batch scripts to the one that they name."`
	Hosts []string `json:"hosts,omitempty" help:"The hosts or host groups that the pool shows and uses. By default it is all of them."`
	batch.Settings
	GPUsPerNode int `json:"gpus_per_node,omitempty" help:"For a cluster that does not report GPUs: how many each host has. Without bsub -gpu, a job with GPUs then takes whole hosts."`
}

// Check returns what is wrong, by json name.
func (s *Settings) Check() map[string]string {
	wrong := s.Settings.Check()
	if s.Queue != "" && !batch.PlainName(s.Queue) {
		wrong["queue"] = "must be a queue's name"
	}
	for _, host := range s.Hosts {
		if !batch.PlainName(host) {
			wrong["hosts"] = "must be names of hosts or host groups"
		}
	}
	if s.Containers == batch.Pyxis {
		wrong["containers"] = "must be apptainer or singularity, since Pyxis is Slurm's"
	}
	if s.GPUsPerNode < 0 || s.GPUsPerNode > engine.MaxGPUsPerNode {
		wrong["gpus_per_node"] = fmt.Sprintf("must be from 0 to %d", engine.MaxGPUsPerNode)
	}
	return wrong
}

type manager struct {
	settings Settings

	mu sync.Mutex
	// site is nil until it has been asked.
	site *site
	// fields are those that bjobs -o has not refused, and nil if it has no -o or no -json.
	fields []string
}

// site is what a cluster's commands offer. A relative takes some options that it
// lacks for others, as -env for "-e nv", so nothing is sent on trial.
type site struct {
	// modern says that bsub has -gpu, and with it -rn and units in rusage.
	modern bool
	// launcher starts a command on another host of the job. There may be none.
	launcher []string
}

func (*manager) Title() string            { return "LSF" }
func (*manager) Dialect() jobspec.Dialect { return jobspec.LSF }

func (*manager) Cancel(ids []string) []string { return append([]string{"bkill"}, ids...) }

// unreachable has what commands say when they get no answer from the cluster.
var unreachable = []string{"is down", "cannot connect", "not responding", "timed out", "timeout", "still trying", "library call", "try later", "try again"}

func (*manager) Answer(words string) batch.Answer {
	switch {
	case batch.Says(words, "threshold reached", "Too many pending"):
		return batch.Later
	case batch.Says(words, "aborted by esub"): // after the site's own prose, which may well end in "try again"
		return batch.Never
	case batch.Says(words, unreachable...):
		return batch.Unknown
	case batch.Says(words, "Job not submitted", "illegal option", "invalid option"):
		return batch.Never
	}
	return batch.Unknown
}

func (m *manager) survey(ctx context.Context, run batch.Run) (site, error) {
	m.mu.Lock()
	known := m.site
	m.mu.Unlock()
	if known != nil {
		return *known, nil
	}
	var found site
	// Without a command nothing is submitted, and only a bsub that lacks the option complains of it.
	result, err := run(ctx, "bsub", "-gpu", "num=1")
	if err != nil {
		return found, err
	}
	if words := batch.Words(result); result.Status == 127 || batch.Says(words, unreachable...) {
		return found, batch.Failure("bsub -gpu, without a command,", result)
	}
	found.modern = !batch.Says(batch.Words(result), "illegal option", "invalid option", "usage:", "Bad argument", "group name")
	if result, err = run(ctx, "/bin/sh", "-c", "command -v blaunch >/dev/null && echo blaunch || { command -v lsrun >/dev/null && echo lsrun; }"); err != nil {
		return found, err
	}
	found.launcher = launchers()[batch.Words(result)]
	m.mu.Lock()
	defer m.mu.Unlock()
	m.site = &found
	return found, nil
}
