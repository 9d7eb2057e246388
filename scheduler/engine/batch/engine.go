package batch

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/trainyard/trainyard/internal/quote"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/scheduler/engine"
	"github.com/trainyard/trainyard/scheduler/engine/sshlogin"
)

// pollsPerNodeList is how much more rarely the nodes are listed than the jobs.
const pollsPerNodeList = 6

// Engine runs a pool on a batch cluster.
type Engine struct {
	ctx      context.Context
	site     engine.Site
	settings Settings
	manager  Manager
	shell    *shell
	views    *poller[view]
	nodes    *poller[[]Node]

	mu sync.Mutex
	// changes has what Start and Stop did, until a view shows it.
	changes map[int64]change
	// delays has each attempt whose latest start failed.
	delays map[int64]delay
}

// change is an attempt that was started, or without a record stopped.
type change struct {
	at     time.Time
	record *record
}

// Open reaches nothing yet. The engine lets go when ctx ends.
func Open(ctx context.Context, site engine.Site, settings Settings, manager Manager) (*Engine, error) {
	e := &Engine{
		ctx: ctx, site: site, settings: settings, manager: manager, changes: map[int64]change{}, delays: map[int64]delay{},
		shell: &shell{settings: settings, mark: site.Mark, accounts: map[string]*unixAccount{}},
	}
	if settings.SSH != "" {
		user, address, err := sshlogin.ParseTarget(settings.SSH)
		if err == nil {
			e.shell.ssh, err = sshlogin.New(ctx, sshlogin.Config{Address: address, User: user, Key: settings.SSHKey, HostKeys: settings.SSHHostKeys})
		}
		if err != nil {
			return nil, err
		}
	}
	e.views = newPoller(ctx, min(leastGap, settings.poll()), e.look)
	e.nodes = newPoller(ctx, min(leastGap, settings.poll()), func(ctx context.Context) ([]Node, error) {
		login, err := e.shell.account(ctx, "")
		if err != nil {
			return nil, err
		}
		return manager.Nodes(ctx, login.run)
	})
	return e, nil
}

// Traits name no isolation: that is the cluster's, between its Unix users.
func (e *Engine) Traits() engine.Traits {
	return engine.Traits{Places: true, Images: e.settings.Containers != ""}
}

func (e *Engine) clusterNodes(ctx context.Context) ([]Node, error) {
	every := pollsPerNodeList * e.settings.poll()
	if last := e.nodes.last(); last != nil && last.err != nil {
		every = e.settings.poll()
	}
	polled, err := e.nodes.recent(ctx, every)
	return polled.value, err
}

// Nodes reports the nodes, without this pool's own attempts among what others use.
func (e *Engine) Nodes(ctx context.Context) ([]engine.Node, error) {
	listed, err := e.clusterNodes(ctx)
	if err != nil {
		return nil, err
	}
	nodes, byName := make([]engine.Node, len(listed)), map[string]*engine.Node{}
	for i, node := range listed {
		nodes[i], byName[node.Name] = node.Node, &nodes[i]
		nodes[i].GPUs = slices.Clone(node.GPUs)
	}
	last := e.views.last()
	if last == nil {
		return nodes, nil
	}
	for _, seen := range last.value {
		for _, state := range seen.states {
			node := byName[state.Node]
			if node == nil || state.Ended {
				continue
			}
			node.ForeignCPUs = max(0, node.ForeignCPUs-max(0, state.CPUs))
			node.ForeignMemory = max(0, node.ForeignMemory-max(jobspec.Size(0), state.Memory))
			for i, own := len(node.GPUs)-1, state.GPUs; i >= 0 && own > 0; i-- {
				if node.GPUs[i].Foreign {
					node.GPUs[i].Foreign, own = false, own-1
				}
			}
		}
	}
	return nodes, nil
}

// userOf returns a job's Unix user, or "" for the one who logs in.
func (e *Engine) userOf(job engine.Job) (string, error) {
	user := cmp.Or(e.settings.Users[job.Owner], e.settings.Users["@"+job.Workspace], e.settings.User)
	if user == "" && len(e.settings.Users) > 0 {
		// The one who logs in can become every mapped user.
		return "", Refuse("%s has no Unix user on this cluster; an admin can add one to the pool's users", job.Owner)
	}
	return user, nil
}

func (e *Engine) accountOf(ctx context.Context, job engine.Job) (*unixAccount, error) {
	user, err := e.userOf(job)
	if err != nil {
		return nil, err
	}
	return e.shell.account(ctx, user)
}

func (e *Engine) outputOf(a *unixAccount, job engine.Job) string {
	return path.Join(cmp.Or(forUser(e.settings.OutputPath, a.name), a.root+"/outputs"), e.site.OutputPath(job))
}

// OutputRoot tells people where the output folders are.
func (e *Engine) OutputRoot() string {
	return cmp.Or(e.settings.OutputPath, path.Join(cmp.Or(e.settings.WorkDir, "~/.trainyard"), e.site.Mark+"-"+userPlaceholder, "outputs"))
}

// OutputLocation tells people where a job's own folder is.
func (e *Engine) OutputLocation(ctx context.Context, job engine.Job) (string, error) {
	a, err := e.accountOf(ctx, job)
	if err != nil {
		return "", err
	}
	if _, address, err := sshlogin.ParseTarget(e.settings.SSH); err == nil {
		return address[:strings.LastIndexByte(address, ':')+1] + e.outputOf(a, job), nil
	}
	return e.outputOf(a, job), nil
}

// OutputDir returns a job's output folder on the server, or "".
func (e *Engine) OutputDir(job engine.Job) string {
	user, err := e.userOf(job)
	if err != nil {
		return ""
	}
	// The server's own mount serves while the login node is away.
	login, _, _ := sshlogin.ParseTarget(e.settings.SSH)
	name := cmp.Or(user, login)
	if name == "" {
		a, err := e.shell.account(e.ctx, "")
		if err != nil {
			return ""
		}
		if name = a.name; e.settings.ServerOutputPath == "" {
			return e.outputOf(a, job)
		}
	}
	if e.settings.ServerOutputPath == "" {
		return ""
	}
	return path.Join(forUser(e.settings.ServerOutputPath, name), e.site.OutputPath(job))
}

// RemoveOutput deletes a job's output folder, as the job's Unix user.
func (e *Engine) RemoveOutput(ctx context.Context, job engine.Job) error {
	a, err := e.accountOf(ctx, job)
	if err == nil {
		_, err = a.must(ctx, removal(e.outputOf(a, job)))
	}
	return err
}

// removal returns a script that deletes a folder, even one that a job has made read-only.
func removal(dir string) string {
	return fmt.Sprintf("rm -rf %[1]s 2>/dev/null || { chmod -R u+rwX %[1]s; rm -rf %[1]s; }", quote.Words(dir))
}
