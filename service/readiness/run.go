package readiness

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/runner/wire"
	"github.com/trainyard/trainyard/scheduler/engine"
	"github.com/trainyard/trainyard/scheduler/engine/container"
	"github.com/trainyard/trainyard/service/pools"
)

const (
	// witnesses are the other nodes that a check of some nodes brings in. With two, they outvote one.
	witnesses = 2
	// maxPeers is how many others a node connects to. Beyond that the matrix is sampled.
	maxPeers = client.MaxMatrixNodes - 1
	// maxExclusions bounds the names that a check's jobs store, each of all nodes but its own. It allows a pool of 1,000 at once.
	maxExclusions = 1_000_000
	// enginePatience is for the engine's own test, and again for its look at the hosts.
	enginePatience = 3 * time.Minute
)

// run is one check under way.
type run struct {
	*Service
	pool  *models.Pool
	check *models.Check
	lease *models.Lease

	workspace *models.Workspace
	poolSize  int
	// seats are the nodes that take part, and step is the latest that they were given.
	seats []*seat
	step  int
	// storages are those to check, and volumes the same as the nodes are told them.
	storages []models.Storage
	volumes  []wire.Volume
	mounts   map[string]*wire.MountTable

	report client.CheckReport
	// speeds is by storage, in MB/s.
	speeds map[int64]int64
}

// seat is one node in a check.
type seat struct {
	models.Node
	number int
	// witness marks a node that is only there to be connected to and compared with.
	witness bool
	// gpus are the free ones, which its job holds.
	gpus  int
	jobID int64
	// gone says that its job takes no further part.
	gone   bool
	survey wire.Answer
	// links is the way to each of peers.
	peers []*seat
	links []wire.Link
	// cutOff says that it takes the blame for a link.
	cutOff bool
}

func (r *run) settings() client.CheckSettings { return r.check.Settings }

func (r *run) covers(node string) bool {
	return len(r.check.Nodes) == 0 || slices.Contains(r.check.Nodes, node)
}

// present returns the seats whose jobs still answer.
func (r *run) present() []*seat {
	return slices.DeleteFunc(slices.Clone(r.seats), func(s *seat) bool { return s.gone })
}

func (r *run) progress(ctx context.Context, what string) error {
	r.check.Progress = what
	return r.write(ctx, func(tx *models.Tx) error { return tx.SaveCheck(r.check) })
}

func (r *run) do(ctx context.Context) error {
	if err := cmp.Or(r.dismiss(ctx), r.progress(ctx, "testing the engine")); err != nil {
		return err
	}
	if r.pool.Removed {
		r.note("engine", "", fail, "The pool has been removed.", "Add it again.")
		return nil
	}
	r.withEngine(ctx, func(ctx context.Context, opened engine.Engine) { r.adopt(pools.Examine(ctx, opened)) })
	if err := r.prepare(ctx); err != nil || len(r.seats) == 0 {
		return err
	}
	for _, stage := range []func(context.Context) error{r.survey, r.inspectHosts, r.meet, r.judgeStorage, r.allReduce, r.dismiss} {
		if err := stage(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) withEngine(ctx context.Context, use func(context.Context, engine.Engine)) {
	ctx, cancel := context.WithTimeout(ctx, enginePatience)
	defer cancel()
	if err := r.dispatcher.Try(r.pool, func(opened engine.Engine) { use(ctx, opened) }); err != nil {
		r.note("engine", "", fail, err.Error(), "Correct the pool's settings, and check again.")
	}
}

// adopt takes in an engine's findings, less those that the jobs will answer better.
func (r *run) adopt(findings []engine.Finding) {
	for _, f := range findings {
		leftToJobs := f.Result == engine.NotChecked && slices.Contains([]string{"runner address", "output", "image"}, f.Check)
		if !leftToJobs && f.Check != nodeCheck && (f.Check != gpuCheck || f.Result != engine.Pass) {
			r.note(f.Check, f.Node, f.Result, f.Detail, f.Remedy)
		}
	}
}

const skipped = "The check's settings skip it."

func (r *run) skips(name, check string) bool {
	if !slices.Contains(r.settings().Skip, name) {
		return false
	}
	r.note(check, "", notChecked, skipped, "Take it out of skip to have it checked.")
	return true
}

// survey starts the jobs, and has each look at its own node.
func (r *run) survey(ctx context.Context) error {
	if err := cmp.Or(r.progress(ctx, "starting a job on each node"), r.submit(ctx)); err != nil {
		return err
	}
	key := rand.Text()
	answers, err := r.askEach(ctx, "", r.seats, func(s *seat) wire.Step {
		survey := &wire.Survey{Key: key, Seat: s.number, Volumes: r.volumes, Mounts: r.pool.Places && r.settings().Image == ""}
		if !s.witness {
			survey.GitURL, survey.Avoid, survey.Command = r.settings().GitURL, container.MetadataRanges, r.settings().AcceleratorCommand
		}
		return wire.Step{Survey: survey}
	})
	r.mounts = map[string]*wire.MountTable{}
	for _, s := range r.present() {
		s.survey, r.mounts[s.Name] = answers[s], answers[s].Mounts
		if s.survey.Error != "" || len(s.survey.Volumes) != len(r.volumes) {
			r.drop(s, fail, "Its job could not look around: "+s.survey.Error, "Check the pool's network interface, and that jobs may listen on it.")
		}
	}
	if err == nil {
		r.judgeNodes()
	}
	return err
}

func (r *run) inspectHosts(ctx context.Context) error {
	var nodes []string
	for _, s := range r.seats {
		if !s.witness {
			nodes = append(nodes, s.Name)
		}
	}
	err := r.progress(ctx, "reading the nodes' mounts and rules")
	r.withEngine(ctx, func(ctx context.Context, opened engine.Engine) {
		if inspector, ok := opened.(engine.Inspector); ok {
			found := inspector.Inspect(ctx, engine.Job{WorkspaceID: r.workspace.ID, Workspace: r.workspace.Name}, nodes)
			if r.mounts = found.Mounts; len(found.Findings) > 0 && !r.skips(engine.MetadataCheck, engine.MetadataCheck) {
				r.adopt(found.Findings)
			}
		}
	})
	return err
}
