package scheduler

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/runner/wire"
	"github.com/trainyard/trainyard/scheduler/verdict"
)

const (
	// StacksPatience is how long someone who asks for stacks waits for the runners.
	StacksPatience = 3 * time.Second
	// maxFrameRunes is above what a runner makes of a function, a file and a line.
	maxFrameRunes = 300
)

// ErrNotRunning says that a job has no command running.
var ErrNotRunning = errors.New("the job is not running")

// AskForStacks has every runner of a job take its stacks. The job's topic fires as they answer.
func AskForStacks(tx *models.Tx, jobID int64) error {
	job, err := tx.LockJob(jobID)
	if err != nil {
		return err
	}
	if job.State != client.Running {
		return ErrNotRunning
	}
	attempt, err := tx.LiveAttemptOf(jobID)
	if err != nil {
		return err
	}
	return (&gang{tx: tx, job: job, attempt: attempt}).askForStacks()
}

func (g *gang) askForStacks() error {
	g.attempt.StacksRound, g.attempt.StacksAskedAt = g.attempt.StacksRound+1, new(models.Now())
	return g.tx.SaveAttempt(g.attempt)
}

func (g *gang) applyStacks(instance *models.Instance, stacks *wire.Stacks) error {
	if stacks.Round <= instance.StacksRound || stacks.Round > g.attempt.StacksRound {
		return nil
	}
	stored := models.InstanceStack{InstanceID: instance.ID, Processes: []client.Process{}}
	for _, process := range stacks.Processes[:min(len(stacks.Processes), wire.MaxProcesses)] {
		process.Name, process.State, process.Wait = boundedFrame(process.Name), boundedFrame(process.State), boundedFrame(process.Wait)
		process.Frames = slices.Clone(process.Frames[:min(len(process.Frames), wire.MaxFrames)])
		for i, frame := range process.Frames {
			process.Frames[i] = boundedFrame(frame)
		}
		stored.Processes = append(stored.Processes, client.Process(process))
	}
	instance.StacksRound = stacks.Round
	g.tx.Notify(models.JobTopic(g.job.ID), models.PoolTopic(g.job.PoolID))
	if err := g.tx.SaveStacks(stored); err != nil {
		return err
	}
	return g.tx.SaveInstance(instance)
}

func boundedFrame(text string) string {
	return fmt.Sprintf("%.*s", maxFrameRunes, models.Storable(text))
}

// awaited names the running instances that have yet to answer the latest request.
func awaited(attempt *models.Attempt, instances []models.Instance) (names []string) {
	for _, instance := range instances {
		if instance.State == client.InstanceRunning && instance.StacksRound < attempt.StacksRound {
			names = append(names, instance.Name)
		}
	}
	return names
}

// StacksOf compares the answers so far to an attempt's latest request. It
// returns models.ErrNotFound if there was none.
func StacksOf(q models.Queries, attempt *models.Attempt) (client.Stacks, error) {
	if attempt.StacksAskedAt == nil {
		return client.Stacks{}, models.ErrNotFound
	}
	instances, err := q.Instances(attempt.ID)
	if err != nil {
		return client.Stacks{}, err
	}
	processes, err := q.Stacks(attempt.ID)
	if err != nil {
		return client.Stacks{}, err
	}
	// Parameter servers and evaluators are always somewhere else.
	ranked := slices.DeleteFunc(slices.Clone(instances), func(i models.Instance) bool {
		return i.Rank == jobspec.NoRank || i.StacksRound < attempt.StacksRound
	})
	gang := make([]verdict.Snapshot, len(ranked))
	for i, instance := range ranked {
		gang[i] = verdict.Snapshot{Instance: instance.Name, Processes: processes[instance.ID]}
	}
	stacks := verdict.Compare(gang)
	stacks.Attempt, stacks.TakenAt, stacks.Missing = attempt.Number, *attempt.StacksAskedAt, awaited(attempt, instances)
	return stacks, nil
}
