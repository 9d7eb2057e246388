// Package readiness checks whether a pool's nodes are fit for jobs. A check runs
// a job on each node, leads them through the same steps, and compares their answers.
package readiness

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"path"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/runner/probe"
	"github.com/trainyard/trainyard/scheduler"
	"github.com/trainyard/trainyard/scheduler/engine"
	"github.com/trainyard/trainyard/scheduler/engine/container"
	"github.com/trainyard/trainyard/service"
)

const (
	// defaultWait allows for a small pull or a cluster's scheduling cycle, and longestWait for a large image.
	defaultWait = jobspec.Duration(3 * time.Minute)
	longestWait = jobspec.Duration(time.Hour)
	// The lengths of an accelerator's name and of its command.
	maxNameLength, maxCommandLength = 60, 2000
)

// Service holds the use cases, and the loop that runs the checks.
type Service struct {
	db         *models.DB
	dispatcher *scheduler.Scheduler
}

// New returns the service, whose checks wait until some replica calls Run.
func New(dispatcher *scheduler.Scheduler) *Service {
	return &Service{db: dispatcher.DB, dispatcher: dispatcher}
}

func findPool(q models.Queries, caller rbac.Caller, name string) (*models.Pool, error) {
	if err := service.RequireAdmin(caller); err != nil {
		return nil, err
	}
	pool, err := q.PoolNamed(models.Storable(name))
	return pool, service.NotFoundAs("pool", err)
}

func view(pool *models.Pool, check *models.Check) client.Check {
	shown := client.Check{
		ID: check.ID, Pool: pool.Name, Nodes: check.Nodes, Author: check.Author, Progress: check.Progress, Result: check.Result,
		CreatedAt: check.CreatedAt, EndedAt: check.EndedAt, CheckReport: check.Report,
	}
	if check.EndedAt == nil && check.Progress == "" {
		shown.Progress = "waiting for its turn"
	}
	return shown
}

// Of returns a pool's settings for checks, and its latest checks.
func (s *Service) Of(ctx context.Context, caller rbac.Caller, name string) (client.Readiness, error) {
	q := s.db.Read(ctx)
	pool, err := findPool(q, caller, name)
	if err != nil {
		return client.Readiness{}, err
	}
	checks, err := q.Checks(pool.ID)
	shown := client.Readiness{Settings: pool.CheckSettings, Checks: make([]client.Check, len(checks))}
	for i := range checks {
		shown.Checks[i] = view(pool, &checks[i])
	}
	return shown, err
}

// Get returns one check.
func (s *Service) Get(ctx context.Context, caller rbac.Caller, name string, id int64) (client.Check, error) {
	q := s.db.Read(ctx)
	pool, err := findPool(q, caller, name)
	if err != nil {
		return client.Check{}, err
	}
	check, err := q.Check(pool.ID, id)
	if err != nil {
		return client.Check{}, service.NotFoundAs("check", err)
	}
	return view(pool, check), nil
}

// change runs an admin's change to a locked pool, and audits it.
func (s *Service) change(ctx context.Context, caller rbac.Caller, name, action string, asked any, apply func(*models.Tx, *models.Pool) error) error {
	if err := service.RequireAdmin(caller); err != nil {
		return err
	}
	detail, _ := json.Marshal(asked) // the types of requests always encode
	return s.db.Write(ctx, func(tx *models.Tx) error {
		pool, err := tx.LockPool(name)
		if err != nil {
			return service.NotFoundAs("pool", err)
		}
		if err := apply(tx, pool); err != nil {
			return err
		}
		return service.Audit(tx, caller, action, "pool/"+pool.Name, string(detail))
	})
}

// Configure replaces a pool's settings for checks.
func (s *Service) Configure(ctx context.Context, caller rbac.Caller, name string, settings client.CheckSettings) (client.CheckSettings, error) {
	return settings, s.change(ctx, caller, name, "pool.check_settings", settings, func(tx *models.Tx, pool *models.Pool) error {
		if err := validate(tx.Queries, pool, nil, settings); err != nil {
			return err
		}
		pool.CheckSettings = settings
		return tx.SaveCheckSettings(pool)
	})
}

// Start asks for a check. A pool's checks run one after another.
func (s *Service) Start(ctx context.Context, caller rbac.Caller, name string, wanted client.NewCheck) (shown client.Check, err error) {
	err = s.change(ctx, caller, name, "pool.check", wanted, func(tx *models.Tx, pool *models.Pool) error {
		check := &models.Check{PoolID: pool.ID, Nodes: slices.Compact(slices.Sorted(slices.Values(wanted.Nodes))), Settings: pool.CheckSettings, Author: caller.Username}
		var given client.CheckSettings
		if wanted.Settings != nil {
			given, check.Settings = *wanted.Settings, *wanted.Settings
		}
		err := validate(tx.Queries, pool, check.Nodes, given)
		if err == nil {
			err = ask(tx, check)
		}
		shown = view(pool, check)
		return err
	})
	return shown, err
}

func ask(tx *models.Tx, check *models.Check) error {
	return tx.AskForCheck(check, func(other *models.Check) bool { return reflect.DeepEqual(other.Settings, check.Settings) })
}

func validate(q models.Queries, pool *models.Pool, nodes []string, settings client.CheckSettings) error {
	var problems jobspec.Problems
	known, err := q.Nodes(pool.ID)
	if err != nil {
		return err
	}
	for _, name := range nodes {
		if !slices.ContainsFunc(known, func(node models.Node) bool { return node.Name == name }) {
			problems.Add("nodes", "has %.80q, which is no node of %s", name, pool.Name)
			break
		}
	}
	if settings.Workspace != "" {
		if _, err := q.WorkspaceNamed(models.Storable(settings.Workspace)); errors.Is(err, models.ErrNotFound) {
			problems.Add("workspace", "names no workspace")
		} else if err != nil {
			return err
		}
	}
	if problems.CheckImage("image", settings.Image); settings.Image != "" && !pool.Images {
		problems.Add("image", "cannot be used: the pool %s runs no containers", pool.Name)
	}
	if _, ok := problems.CheckPath("python_env", settings.PythonEnv); ok && settings.PythonEnv != "" && settings.PythonEnv[0] != '/' {
		problems.Add("python_env", "must be a folder's absolute path on the nodes")
	}
	if settings.GitURL != "" {
		if remote, err := jobspec.ParseGitURL(settings.GitURL); err != nil {
			problems.Add("git_url", "%v", err)
		} else if err := checkHost(remote.Hostname(), container.MetadataRanges); err != nil {
			problems.Add("git_url", "%v", err)
		}
	}
	if settings.GPUsPerNode < 0 || settings.GPUsPerNode > engine.MaxGPUsPerNode {
		problems.Add("gpus_per_node", "must be from 0 to %d", engine.MaxGPUsPerNode)
	}
	if settings.Wait < 0 || settings.Wait > longestWait {
		problems.Add("wait", "must be at most %s", longestWait)
	}
	problems.CheckLine("accelerator", settings.Accelerator, maxNameLength)
	if problems.CheckLine("accelerator_command", settings.AcceleratorCommand, maxCommandLength); settings.AcceleratorCommand != "" && settings.Accelerator == "" {
		problems.Add("accelerator", "is required with a command: say what it tests")
	}
	storages, err := q.Storages()
	if err != nil {
		return err
	}
	skippable := []string{engine.MetadataCheck, allReduceCheck}
	for _, storage := range storages {
		skippable = append(skippable, storage.Name)
	}
	if at := slices.IndexFunc(settings.Skip, func(name string) bool { return !slices.Contains(skippable, name) }); at >= 0 {
		problems.Add("skip", "has %.80q, and may have only: %s", settings.Skip[at], strings.Join(skippable, ", "))
	}
	return problems.Err()
}

// checkHost refuses an address in one of the networks. Git also reads decimal, octal and hex numbers as addresses.
func checkHost(host string, networks []string) error {
	address, err := netip.ParseAddr(host)
	if err == nil && probe.Within(address, networks) {
		return errors.New("has the address of a cloud's metadata service, to which Trainyard never connects")
	}
	last := path.Ext("." + strings.TrimSuffix(host, "."))[1:]
	if err != nil && (strings.Trim(last, "0123456789") == "" || strings.HasPrefix(last, "0x")) {
		return errors.New("must name its host, or give its address as four decimal numbers")
	}
	return nil
}

// BeforeResuming checks nodes whose maintenance is to end, and says why they may not take work.
func (s *Service) BeforeResuming(ctx context.Context, pool *models.Pool, nodes []string) error {
	ended, cancel := s.db.Subscribe(models.ChecksTopic)
	defer cancel()
	check := &models.Check{PoolID: pool.ID, Nodes: nodes, Settings: pool.CheckSettings, Author: models.SystemActor}
	check.Settings.Cordon = false // they stay closed as it is
	err := s.db.Write(ctx, func(tx *models.Tx) error { return ask(tx, check) })
	for err == nil && check.EndedAt == nil {
		if err = pause(ctx, ended); err == nil {
			check, err = s.db.Read(ctx).Check(pool.ID, check.ID)
		}
	}
	if err != nil {
		return err
	}
	all, err := s.db.Read(ctx).Nodes(pool.ID)
	// A batch cluster always has nodes that are down or busy with others' work, and keeps jobs off them itself.
	lenient := pool.Places && (len(nodes) == 0 || 2*len(nodes) > len(all)) &&
		slices.ContainsFunc(check.Report.With(pass), func(f client.Finding) bool { return f.Check == jobCheck })
	var reasons []string
	for _, f := range check.Report.Findings {
		if excused := lenient && (f.Check == nodeCheck || unreached(f)); (f.Result == fail || unreached(f)) && !excused {
			reasons = append(reasons, strings.TrimSuffix(f.Check+" on "+f.Node, " on ")+": "+f.Detail)
		}
	}
	if err != nil || len(reasons) == 0 {
		return err
	}
	return fmt.Errorf("check %d found: %s", check.ID, strings.Join(reasons, " "))
}
