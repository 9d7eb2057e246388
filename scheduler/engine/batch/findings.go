package batch

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/trainyard/trainyard/runner"
	"github.com/trainyard/trainyard/scheduler/engine"
)

// Test tries all that can be tried without an allocation, which might wait for days.
func (e *Engine) Test(ctx context.Context) (findings []engine.Finding) {
	step := func(check, detail string, err error, remedy string) bool {
		finding := engine.Finding{Check: check, Result: engine.Pass, Detail: detail}
		if err != nil {
			finding.Result, finding.Detail, finding.Remedy = engine.Fail, err.Error(), remedy
		}
		findings = append(findings, finding)
		return err == nil
	}
	login, err := e.shell.account(ctx, "")
	if err != nil {
		step("login", "", err, "Check the pool's ssh, ssh_key, ssh_host_keys and work_dir.")
		return findings
	}
	step("login", fmt.Sprintf("Commands run as %s, with files in %s.", login.name, login.root), nil, "")

	remedy := fmt.Sprintf("Check that %s can run %s's commands, and that the cluster is up.", login.name, e.manager.Title())
	nodes, err := e.nodes.since(ctx, time.Now())
	if !step("nodes", fmt.Sprintf("%s lists %d nodes.", e.manager.Title(), len(nodes.value)), err, remedy) {
		return findings
	}
	_, err = e.views.since(ctx, time.Now())
	step("jobs", e.manager.Title()+" lists its jobs.", err, remedy)

	users := slices.Compact(slices.Sorted(slices.Values(append(slices.Collect(maps.Values(e.settings.Users)), e.settings.User))))
	for _, user := range slices.DeleteFunc(users, func(user string) bool { return user == "" }) {
		_, err := e.shell.account(ctx, user)
		step("user", "Jobs can run as "+user+".", err, fmt.Sprintf("Let %s run commands as %s by sudo, without a password, in a work_dir that %[2]s can write.", login.name, user))
	}
	if user, err := e.userOf(engine.Job{}); err == nil && cmp.Or(user, login.name) == login.name && (e.shell.ssh == nil || login.name == "root") {
		findings = append(findings, engine.Finding{
			Check: "isolation", Result: engine.Warn,
			Detail: fmt.Sprintf("Jobs run as %s, and can read and change whatever that user can, on this server too if nodes share its files.", login.name),
			Remedy: "Set the pool's user or users, or open the pool only to people whom you would make admins.",
		})
	}

	program, err := e.program(login, nodes.value)
	if err == nil {
		err = login.copyRunner(ctx, program)
	}
	if step("runner", "The runner is at "+login.runnerFile(program)+".", err, "Give the server the build for the nodes' processor, and work_dir room for it.") {
		findings = append(findings, e.testRoute(ctx, login, program))
	}
	return findings
}

// testRoute only warns, since the nodes' way to the server may differ from the login node's.
func (e *Engine) testRoute(ctx context.Context, login *unixAccount, program engine.Program) engine.Finding {
	boot := asJSON(runner.Boot{Probe: true, URL: e.site.RunnerURL, CA: e.site.RunnerCA})
	result, err := login.pipe(ctx, append([]string{login.runnerFile(program)}, runner.FileArgs("-", "test")...), strings.NewReader(boot))
	if err == nil && result.Status == 0 {
		return engine.Finding{Check: "route", Result: engine.Pass, Detail: "The login node reaches " + e.site.RunnerURL + ". Whether the nodes do, the first job shows."}
	}
	detail := Words(result)
	if err != nil {
		detail = err.Error()
	}
	return engine.Finding{Check: "route", Result: engine.Warn, Detail: "On the login node: " + detail, Remedy: "Start the server with a --runner-url that the nodes can reach."}
}
