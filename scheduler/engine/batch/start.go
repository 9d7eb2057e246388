package batch

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/trainyard/trainyard/internal/quote"
	"github.com/trainyard/trainyard/runner/keeper"
	"github.com/trainyard/trainyard/scheduler/engine"
	"github.com/trainyard/trainyard/scheduler/engine/builds"
)

// Statuses of the submitting script that the cluster's commands do not use.
const (
	noRunnerStatus = 90
	noFolderStatus = 91
)

// submit asks for the attempt's allocation. After a submit without a clear answer
// it looks for the job by its name, and submits again only if there is none.
func (e *Engine) submit(ctx context.Context, attempt engine.Attempt) error {
	login, err := e.shell.account(ctx, "")
	if err != nil {
		return err
	}
	r, found, err := readRecord(ctx, login, attempt.ID)
	if err != nil {
		return err
	}
	if found {
		if accepted, err := e.confirm(ctx, login, r); accepted || err != nil {
			return err
		}
	} else {
		r = record{ID: attempt.ID, Name: fmt.Sprintf("%s%d-%.5s", e.prefix(), attempt.ID, strings.ToLower(rand.Text()))}
		for _, instance := range attempt.Instances {
			r.Instances = append(r.Instances, instance.Name)
		}
		if r.User, err = e.userOf(attempt.Job); err != nil {
			return err
		}
	}
	a, err := e.shell.account(ctx, r.User)
	if errors.Is(err, errUnusable) {
		return Refuse("%v", err)
	}
	if err != nil {
		return err
	}
	r.User = a.name
	script, program, err := e.prepare(ctx, login, a, r, attempt)
	if err != nil {
		return err
	}
	if err := e.writeRecord(ctx, login, r); err != nil {
		return err
	}
	// Jobs inherit the submitter's environment, and expect that of a login, with its modules.
	asLogin := a.sudo || e.shell.ssh != nil
	result, err := a.execute(ctx, asLogin, script)
	if err == nil && result.Status == noRunnerStatus {
		if err := a.copyRunner(ctx, program); err != nil {
			return err
		}
		result, err = a.execute(ctx, asLogin, script)
	}
	if err == nil && result.Status == 0 {
		r.Accepted = true
		return e.writeRecord(ctx, login, r)
	}
	return e.settle(ctx, login, a, r, result, err)
}

// settle decides what became of a submit that did not plainly succeed.
func (e *Engine) settle(ctx context.Context, login, a *unixAccount, r record, result Result, failure error) error {
	words := Words(result)
	if failure == nil && result.Status == noFolderStatus {
		return fmt.Errorf("write the attempt's files as %s: %s", a.name, words)
	}
	answer := Unknown
	if failure == nil {
		answer, failure = e.manager.Answer(words), Failure("the submit", result)
	}
	switch answer {
	case Later:
		return fmt.Errorf("%s %w: %s", e.manager.Title(), errFull, words)
	case Never:
		// Should an earlier submit still turn up, it finds no folder and ends.
		return cmp.Or(e.forget(ctx, a, r.ID), Refuse("%s", words))
	}
	if accepted, err := e.confirm(ctx, login, r); accepted {
		return err
	}
	return fmt.Errorf("%s did not say whether it took the job: %w", e.manager.Title(), failure)
}

// confirm reports whether the cluster has, or once had, the record's job.
func (e *Engine) confirm(ctx context.Context, login *unixAccount, r record) (bool, error) {
	if r.Accepted {
		return true, nil
	}
	polled, err := e.views.since(ctx, time.Now())
	if err != nil {
		return false, err
	}
	s := polled.value[r.ID]
	if s == nil || !s.read {
		return false, fmt.Errorf("the jobs of the Unix user %s cannot be looked at; the server's log says why", r.User)
	}
	if r.Accepted = len(s.jobs) > 0 || s.lead != nil; !r.Accepted {
		return false, nil
	}
	return true, e.writeRecord(ctx, login, r)
}

func readRecord(ctx context.Context, login *unixAccount, id int64) (r record, found bool, err error) {
	text, err := login.must(ctx, fmt.Sprintf("cd %s/records && { [ ! -e %d ] || cat %[2]d; }", login.root, id))
	if err != nil || text == "" {
		return r, false, err
	}
	return r, true, json.Unmarshal([]byte(text), &r)
}

func (e *Engine) writeRecord(ctx context.Context, login *unixAccount, r record) error {
	file := login.recordFile(r.ID)
	if _, err := login.must(ctx, fmt.Sprintf("%s && mv -f %[2]s.new %[2]s", writing(file+".new", asJSON(r)), file)); err != nil {
		return err
	}
	e.note(r.ID, &r)
	return nil
}

// writing returns a command that writes a line to a file. printf is built in, so the text is in no process's arguments.
func writing(file, line string) string {
	return fmt.Sprintf(`printf '%%s\n' %s >%s`, quote.Words(line), quote.Words(file))
}

func asJSON(value any) string {
	data, _ := json.Marshal(value) // plain values cannot fail
	return string(data)
}

// prepare returns the script that writes the attempt's folder and submits it, and the runner that it needs.
func (e *Engine) prepare(ctx context.Context, login, a *unixAccount, r record, attempt engine.Attempt) (string, engine.Program, error) {
	var none engine.Program
	nodes, err := e.clusterNodes(ctx)
	if err != nil {
		return "", none, err
	}
	request, err := e.request(attempt, nodes)
	if err != nil {
		return "", none, err
	}
	request.Name, request.Dir = r.Name, a.attemptDir(r.ID)
	submission, err := e.manager.Submission(ctx, login.run, request)
	if err != nil {
		return "", none, err
	}
	submission.Plan.Scratch = forUser(e.settings.ScratchDir, a.name)
	program, err := e.program(login, request.Groups[0].Candidates)
	if err != nil {
		return "", none, Refuse("%v", err)
	}
	files := map[string]string{keeper.PlanFile: asJSON(submission.Plan), keeper.LeaseFile: r.Name, "setup": e.settings.Setup}
	for i, instance := range attempt.Instances {
		boot, err := e.bootOf(a, attempt, request, i)
		if err != nil {
			return "", none, err
		}
		files[keeper.BootDir+"/"+instance.Name] = asJSON(boot)
	}
	runner := a.runnerFile(program)
	files["script"] = batchScript(request.Dir, runner, e.settings.Setup != "")

	var script strings.Builder
	// Touching the runner spares it when older ones are cleared away.
	fmt.Fprintf(&script, "[ -x %[1]s ] || exit %d\ntouch -c %[1]s\n", runner, noRunnerStatus)
	fmt.Fprintf(&script, "(umask 077 && mkdir -p %[1]s/%s %[1]s/%[3]s && cd %[1]s", request.Dir, keeper.BootDir, keeper.StateDir)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		fmt.Fprintf(&script, " || exit\n%s", writing(name, files[name]))
	}
	fmt.Fprintf(&script, ") && cd %s || exit %d\nexec %s <script", request.Dir, noFolderStatus, quote.Words(submission.Args...))
	return script.String(), program, nil
}

// batchScript holds nothing that a user wrote, nor an admin: clusters read directives even inside here-documents.
func batchScript(dir, runner string, withSetup bool) string {
	lead := append([]string{runner}, keeper.LeadArgs(dir)...)
	if withSetup {
		// The shell has no arguments, since what it sources, such as conda's activate, would take them for its own.
		lead = []string{"bash", "-c", fmt.Sprintf("source %s/setup; exec %s", dir, quote.Words(lead...))}
	}
	// Bash, since other shells drop exported functions, such as module.
	return fmt.Sprintf("#!/bin/bash\nexec %s >>%s/%s 2>&1", quote.Words(lead...), dir, keeper.LogFile)
}

// program returns the build for the processor that most of the nodes have.
func (e *Engine) program(login *unixAccount, nodes []Node) (engine.Program, error) {
	counts, machine := map[string]int{}, login.machine
	for _, node := range nodes {
		if counts[node.Arch]++; node.Arch != "" && counts[node.Arch] > counts[machine] {
			machine = node.Arch
		}
	}
	arch := cmp.Or(e.settings.Architecture, builds.ArchOf(machine))
	if !slices.Contains(builds.Architectures, arch) {
		return engine.Program{}, fmt.Errorf("there is no runner for the cluster's processor, %s", machine)
	}
	return e.site.Runner(arch)
}
