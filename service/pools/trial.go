package pools

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/scheduler/engine"
	"github.com/trainyard/trainyard/scheduler/engine/builds"
	"github.com/trainyard/trainyard/service"
)

// The connection test.

// testTimeout ends before a proxy's usual minute does.
const testTimeout = 55 * time.Second

// Test tests a pool, with changes to its settings that are not saved.
func (s *Service) Test(ctx context.Context, caller rbac.Caller, name string, trial client.PoolTrial) (client.PoolTest, error) {
	if err := service.RequireAdmin(caller); err != nil {
		return client.PoolTest{}, err
	}
	pool, err := s.db.Read(ctx).PoolNamed(models.Storable(name))
	if err != nil {
		return client.PoolTest{}, service.NotFoundAs("pool", err)
	}
	return s.test(ctx, caller, pool, "pool/"+pool.Name, trial)
}

// TestEngine tests the settings of a pool that is yet to be added.
func (s *Service) TestEngine(ctx context.Context, caller rbac.Caller, name string, trial client.PoolTrial) (client.PoolTest, error) {
	if err := service.RequireAdmin(caller); err != nil {
		return client.PoolTest{}, err
	}
	if _, known := s.dispatcher.Kind(name); !known {
		return client.PoolTest{}, service.NotFound("engine")
	}
	return s.test(ctx, caller, newPool("", name), "engine/"+name, trial)
}

func (s *Service) test(ctx context.Context, caller rbac.Caller, pool *models.Pool, target string, trial client.PoolTrial) (client.PoolTest, error) {
	var problems jobspec.Problems
	if pool.ID == 0 || len(trial.Settings) > 0 {
		if s.configure(pool, trial.Settings, &problems); len(problems) > 0 {
			return client.PoolTest{}, problems
		}
	}
	// A test sends stored credentials to wherever its settings say.
	err := s.db.Write(ctx, func(tx *models.Tx) error {
		return service.Audit(tx, caller, "pool.test", target, auditDetail(map[string]any{"settings": namesOf(trial.Settings)}))
	})
	if err != nil {
		return client.PoolTest{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, testTimeout)
	defer cancel()
	var findings []engine.Finding
	if err := s.dispatcher.Try(pool, func(opened engine.Engine) { findings = Examine(ctx, opened) }); err != nil {
		findings = []engine.Finding{{Check: "settings", Result: engine.Fail, Detail: err.Error(), Remedy: "Correct the pool's settings, and test again."}}
	}
	if pool.Added() {
		findings = append(findings, examineSite(s.dispatcher.Site)...)
	}
	return client.PoolTest{Findings: findings, Passed: !slices.ContainsFunc(findings, func(f engine.Finding) bool { return f.Result == engine.Fail })}, nil
}

// Examine has an engine test itself, as far as it can.
func Examine(ctx context.Context, opened engine.Engine) []engine.Finding {
	if tester, ok := opened.(engine.Tester); ok {
		if findings := tester.Test(ctx); len(findings) > 0 {
			return findings
		}
	}
	nodes, err := opened.Nodes(ctx)
	if err != nil {
		return []engine.Finding{{Check: "nodes", Result: engine.Fail, Detail: err.Error(), Remedy: "Check that the cluster is up, and that the server can reach it."}}
	}
	return []engine.Finding{{Check: "nodes", Result: engine.Pass, Detail: fmt.Sprintf("The pool reports its nodes (%d).", len(nodes))}}
}

// examineSite warns of the server's own settings that keep runners on other machines from working.
func examineSite(site engine.Site) (findings []engine.Finding) {
	if site.RunnerOnLoopback() {
		findings = append(findings, engine.Finding{
			Check: "runner URL", Result: engine.Warn, Detail: fmt.Sprintf("Runners are sent to %s, which leads here only from the server's own network.", site.RunnerURL),
			Remedy: "Start the server with a --listen and a --runner-url that the nodes can reach.",
		})
	}
	for _, arch := range builds.Architectures {
		if program, err := site.Runner(arch); err == nil && builds.Dynamic(program) {
			findings = append(findings, engine.Finding{
				Check: "runner build", Result: engine.Warn, Detail: fmt.Sprintf("The runner for %s needs a C library, which an image or a node may lack.", arch),
				Remedy: "Use a release, or build with CGO_ENABLED=0.",
			})
		}
	}
	return findings
}
