// Package slurm runs a pool on a Slurm cluster, through sbatch, squeue, scontrol, scancel and srun.
package slurm

import (
	"context"
	"strings"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/scheduler/engine"
	"github.com/trainyard/trainyard/scheduler/engine/batch"
)

// Kind is the engine, for the list of those that an admin can add.
var Kind = engine.Kind{
	Name: "slurm", Title: "Slurm",
	NewSettings: func() engine.Settings { return &Settings{} },
	Open: func(ctx context.Context, site engine.Site, settings engine.Settings) (engine.Engine, error) {
		own := *settings.(*Settings)
		return batch.Open(ctx, site, own.Settings, manager{own})
	},
}

// Settings are a Slurm pool's.
type Settings struct {
	Partition string `json:"partition,omitempty" help:"The partition, or several with commas between them. Without one, jobs go to the default partition, and batch scripts to the one that they name."`
	batch.Settings
}

// Check returns what is wrong, by json name.
func (s *Settings) Check() map[string]string {
	wrong := s.Settings.Check()
	if s.Partition != "" && !batch.PlainName(s.Partition) {
		wrong["partition"] = "must be a partition's name"
	}
	return wrong
}

type manager struct{ settings Settings }

func (manager) Title() string            { return "Slurm" }
func (manager) Dialect() jobspec.Dialect { return jobspec.Slurm }

func (manager) Cancel(ids []string) []string { return append([]string{"scancel"}, ids...) }

func (manager) Answer(words string) batch.Answer {
	// What comes before Slurm's own reason is the site's prose, which may well end in "try again".
	reason := words
	if _, after, found := strings.Cut(words, "job submission failed: "); found {
		reason, _, _ = strings.Cut(after, "\n")
	}
	switch {
	case batch.Says(words, "MaxSubmitJob", "GrpSubmitJob", "queue full", "MaxJobCount", "temporarily unable"):
		return batch.Later
	case batch.Says(reason, "timed out", "timeout", "Unable to contact", "temporarily unavailable", "Transport endpoint", "Zero Bytes", "Connection re",
		"standby mode", "Protocol authentication", "Munge", "Communication", "Unexpected message", "I/O error", "configuration source", "try again"):
		return batch.Unknown
	case strings.Contains(words, "sbatch: "):
		return batch.Never
	}
	return batch.Unknown
}
