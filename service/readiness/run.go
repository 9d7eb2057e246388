package readiness

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/internal/prose"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/runner/wire"
	"github.com/trainyard/trainyard/scheduler"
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

// prepare chooses the nodes, the storage and the workspace.
func (r *run) prepare(ctx context.Context) (err error) {
	q := r.db.Read(ctx)
	if r.pool, err = q.Pool(r.pool.ID); err != nil {
		return err
	}
	nodes, err := q.Nodes(r.pool.ID)
	if err != nil {
		return err
	}
	if r.workspace, err = r.chooseWorkspace(q); err != nil {
		return err
	}
	switch r.poolSize = len(nodes); {
	case r.pool.Error != "":
		r.note("engine", "", fail, "The pool cannot be reached: "+r.pool.Error, "Test its connection, and mend what that names.")
	case len(nodes) == 0:
		r.note(jobCheck, "", notChecked, "The pool has reported no nodes.", "Test its connection, and check again.")
	case len(nodes)*cmp.Or(len(r.check.Nodes), len(nodes)) > maxExclusions:
		r.note(jobCheck, "", notChecked, "These are too many nodes for one check.", fmt.Sprintf("Name at most %d at a time.", maxExclusions/len(nodes)))
	case r.workspace == nil:
		r.note(jobCheck, "", notChecked, "There is no workspace to hold the check's jobs.", "Create one, or name another in the check's settings.")
	case r.pool.NeedsImage && r.settings().Image == "":
		r.note(jobCheck, "", notChecked, "The pool has no default image to run the check's jobs in.", "Name any image in the check's settings, best the one that jobs use.")
	default:
		return cmp.Or(r.chooseSeats(q, nodes), r.chooseStorage(q))
	}
	return nil
}

func (r *run) chooseWorkspace(q models.Queries) (*models.Workspace, error) {
	all, err := q.Workspaces()
	if err != nil {
		return nil, err
	}
	quotas, err := q.QuotasIn(r.pool.ID)
	named := r.settings().Workspace
	at := slices.IndexFunc(all, func(w models.Workspace) bool {
		return w.Name == named || named == "" && (len(quotas) == 0 || slices.ContainsFunc(quotas, func(quota models.Quota) bool { return quota.WorkspaceID == w.ID }))
	})
	if at < 0 {
		return nil, err
	}
	return &all[at], err
}

func (r *run) chooseSeats(q models.Queries, nodes []models.Node) error {
	live, err := q.LiveAttempts(r.pool.ID)
	if err != nil {
		return err
	}
	closed, err := q.OpenMaintenance(r.pool.ID)
	r.judgeGPUCounts(nodes)
	for _, name := range r.check.Nodes {
		if !slices.ContainsFunc(nodes, func(node models.Node) bool { return node.Name == name }) {
			r.note(jobCheck, name, notChecked, "The pool no longer has this node.", "Check that the cluster still lists it.")
		}
	}
	spare := witnesses
	for _, node := range nodes {
		s := &seat{Node: node, number: len(r.seats), witness: !r.covers(node.Name)}
		inUpkeep := slices.ContainsFunc(closed, func(m models.Maintenance) bool { return len(m.Nodes) > 0 && m.Covers(node.Name) })
		switch {
		case node.Unavailable != "":
			r.note(nodeCheck, node.Name, fail, "The node takes no work: "+node.Unavailable, "Bring it back in its engine, or take it out of the pool.")
		case !s.witness:
			s.gpus, r.seats = idleGPUs(node, live), append(r.seats, s)
		case spare > 0 && !inUpkeep:
			spare, r.seats = spare-1, append(r.seats, s)
		}
	}
	if !slices.ContainsFunc(r.seats, func(s *seat) bool { return !s.witness }) {
		r.seats = nil
	}
	return err
}

// idleGPUs counts the devices of a node that nobody has any part of.
func idleGPUs(node models.Node, live []models.Attempt) int {
	taken, unnamed := map[int]bool{}, 0
	for device, gpu := range node.GPUs {
		if gpu.Foreign {
			taken[device] = true
		}
	}
	for _, attempt := range live {
		for _, instance := range attempt.Instances {
			if instance.Node == node.Name && len(instance.Devices) == 0 {
				unnamed += instance.GPUs.Ceil()
			} else if instance.Node == node.Name {
				for _, device := range instance.Devices {
					taken[device] = true
				}
			}
		}
	}
	return max(0, len(node.GPUs)-len(taken)-unnamed)
}

func (r *run) chooseStorage(q models.Queries) error {
	storages, err := q.Storages()
	if err != nil {
		return err
	}
	for _, storage := range storages {
		if r.skips(storage.Name, storageCheck(storage)) || storage.Kind == "pvc" && !r.clusterMounts(storage) {
			continue
		}
		grants, err := q.GrantsOf(storage.ID)
		if err != nil {
			return err
		}
		// Jobs need not be able to write at the top, only in their workspaces' folders.
		volume := wire.Volume{Name: storage.Name, Label: scheduler.StorageLabel(&storage), Path: storage.MountPath, ReadOnly: storage.ReadOnly, Folders: []string{"."}}
		for _, grant := range grants {
			if !grant.ReadOnly && !slices.Contains(volume.Folders, grant.Folder) {
				volume.Folders = append(volume.Folders, grant.Folder)
			}
		}
		r.storages, r.volumes = append(r.storages, storage), append(r.volumes, volume)
	}
	return nil
}

func (r *run) skips(name, check string) bool {
	if !slices.Contains(r.settings().Skip, name) {
		return false
	}
	r.note(check, "", notChecked, "The check's settings skip it.", "Take it out of skip to have it checked.")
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

// peersOf returns the indexes that one of count nodes connects to. A sample has its
// nearest neighbour, and others spread over the pool; each node is as often a target as a source.
func peersOf(index, count int) (peers []int) {
	tried := min(count-1, maxPeers)
	for i := range tried {
		peers = append(peers, (index+1+i*(count-1)/tried)%count)
	}
	return peers
}

func (r *run) meet(ctx context.Context) error {
	present := r.present()
	if len(present) < 2 {
		r.note(peersCheck, "", notChecked, "Fewer than two nodes took part.", "Check again when two nodes can run the check's jobs.")
		return nil
	}
	r.report.Sampled = len(present)-1 > maxPeers
	answers, err := r.askEach(ctx, "measuring the links", present, func(s *seat) wire.Step {
		meeting := &wire.Meeting{}
		for _, at := range peersOf(slices.Index(present, s), len(present)) {
			peer := present[at]
			s.peers, meeting.Peers = append(s.peers, peer), append(meeting.Peers, wire.Neighbour{Seat: peer.number, Address: peer.survey.Address})
		}
		return wire.Step{Meet: meeting}
	})
	for _, s := range present {
		if s.links = answers[s].Links; len(s.links) != len(s.peers) {
			s.peers, s.links = nil, nil
		}
	}
	r.judgeLinks()
	return err
}

func (r *run) allReduce(ctx context.Context) error {
	if r.skips(allReduceCheck, allReduceCheck) {
		return nil
	}
	gang := slices.DeleteFunc(r.present(), func(s *seat) bool { return s.survey.PyTorch.Missing || s.cutOff })
	if len(gang) == 0 {
		r.note(allReduceCheck, "", notChecked, "No node that is connected has PyTorch in the check's job.", "Name an image or a python_env with PyTorch in the check's settings.")
		return nil
	}
	withGPUs := slices.DeleteFunc(slices.Clone(gang), func(s *seat) bool { return len(s.survey.GPUs.Devices) == 0 })
	onGPUs := len(withGPUs) >= min(len(gang), 2)
	if onGPUs {
		gang = withGPUs
	}
	answers, err := r.askEach(ctx, "running an all-reduce", gang, func(s *seat) wire.Step {
		return wire.Step{AllReduce: &wire.AllReduce{Master: gang[0].survey.Master, Rank: slices.Index(gang, s), Size: len(gang), GPUs: onGPUs}}
	})
	for _, s := range r.present() {
		if !slices.Contains(gang, s) {
			r.note(allReduceCheck, s.Name, notChecked, "It was left out for lack of PyTorch, a free GPU or a link.", "Check again when it has what the others have.")
		}
	}
	r.judgeAllReduce(gang, answers)
	return err
}

func (r *run) judgeAllReduce(gang []*seat, answers map[*seat]wire.Answer) {
	for _, s := range gang {
		// One rank's fault fails them all, so no node takes the blame.
		if outcome := answers[s].PyTorch; outcome.Error != "" || outcome.Output == "" {
			host, _, _ := net.SplitHostPort(gang[0].survey.Master)
			r.note(allReduceCheck, "", fail, fmt.Sprintf("It failed on %s, with %s as the first rank's address: %s", s.Name, host, cmp.Or(outcome.Error, "it gave no answer")),
				"Set NCCL_SOCKET_IFNAME or GLOO_SOCKET_IFNAME to the interface between the nodes, and open all TCP ports on it.")
			return
		}
	}
	detail := fmt.Sprintf("Across %s, %s.", prose.Count(len(gang), "node"), answers[gang[0]].PyTorch.Output)
	r.note(allReduceCheck, "", pass, detail, "")
}
