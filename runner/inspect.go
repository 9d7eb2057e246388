package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/logs"
	"github.com/trainyard/trainyard/runner/probe"
	"github.com/trainyard/trainyard/runner/wire"
)

// A runner's part in a readiness check, and the quick check before an attempt.

const (
	// programPatience allows for eight GPUs that have to be woken first.
	programPatience = time.Minute
	// allReducePatience covers importing PyTorch from a slow disk, and its own timeout.
	allReducePatience = 4 * time.Minute
	// maxProgramOutput holds NCCL's log of a large gang.
	maxProgramOutput = 1 << 20
)

// inspector does the steps of a check in place of a command.
type inspector struct {
	*instance
	self   wire.Endpoint
	survey wire.Survey
	files  probe.Files
}

func (in *instance) inspect() wire.Exit {
	in.link.mu.Lock()
	p := &inspector{instance: in, self: *in.link.status.Ready}
	in.link.mu.Unlock()
	defer func() {
		for _, volume := range p.survey.Volumes {
			p.files.Clear(volume)
		}
	}()
	ctx := in.link.orders.stopping
	for {
		var step wire.Step
		select {
		case step = <-in.link.orders.steps:
		case <-ctx.Done():
			return in.failedStart(ctx.Err())
		}
		answer := &wire.Answer{Step: step.ID}
		switch {
		case step.End:
			return wire.Exit{}
		case step.Survey != nil:
			answer.Error = probe.Text(p.look(ctx, *step.Survey, answer))
		case step.Write != nil:
			written, err := p.files.Write(*step.Write)
			answer.Written, answer.Error = written, probe.Text(err)
		case step.Meet != nil:
			answer.Links = p.meet(ctx, step.Meet.Peers)
		case step.AllReduce != nil:
			answer.PyTorch = p.allReduce(ctx, *step.AllReduce)
		}
		in.link.update(func(status *wire.Status) { status.Answer = answer })
	}
}

func (p *inspector) look(ctx context.Context, survey wire.Survey, answer *wire.Answer) error {
	p.survey, p.files = survey, probe.Files{Key: survey.Key, Seat: survey.Seat}
	answer.Master = net.JoinHostPort(p.self.Address, strconv.Itoa(p.self.Ports[0]))
	answer.Address = net.JoinHostPort(p.self.Address, strconv.Itoa(p.self.Ports[1]))
	listener, err := net.Listen("tcp", answer.Address)
	if err != nil {
		return err
	}
	go probe.Serve(listener, survey.Key) // until the runner exits
	answer.Clock = probe.Clock(ctx, p.link.client, p.link.url+wire.ConnectPath, time.Now)
	answer.Disks, answer.GPUs = p.disks(), p.examineGPUs(ctx)
	for _, volume := range survey.Volumes {
		answer.Volumes = append(answer.Volumes, p.mark(volume))
	}
	if survey.Mounts {
		answer.Mounts, _ = probe.ReadMounts("/") // without it, mounts are not checked
	}
	if survey.GitURL != "" {
		answer.Git = p.reachGit(ctx)
	}
	if survey.Command != "" {
		answer.Command = p.outcomeOf(ctx, programPatience, p.command.env, shell(p.command.env, p.sandbox.Work), "-c", survey.Command)
		answer.Command.Output = endOf(answer.Command.Output)
	}
	answer.PyTorch = p.python(ctx, programPatience, probe.FindPyTorch)
	answer.PyTorch.Missing = !strings.HasSuffix(answer.PyTorch.Output, "True")
	return nil
}

// mark goes by the engine's word first: an image may have a folder where the mount is missing.
func (p *inspector) mark(volume wire.Volume) wire.VolumeState {
	for _, skipped := range slices.Concat(p.sandbox.Skipped, p.boot.Notices) {
		if _, why, found := strings.Cut(skipped, volume.Label+": "); found {
			return wire.VolumeState{Absent: why}
		}
	}
	return p.files.Mark(volume)
}

func (p *inspector) meet(ctx context.Context, peers []wire.Neighbour) []wire.Link {
	links := probe.Measure(ctx, p.survey.Key, peers)
	seats := make([]int, len(peers))
	for i, peer := range peers {
		seats[i] = peer.Seat
	}
	for _, volume := range p.survey.Volumes {
		for i, seen := range p.files.Sees(volume, seats) {
			links[i].Sees = append(links[i].Sees, seen)
		}
	}
	return links
}

func (p *inspector) reachGit(ctx context.Context) wire.Outcome {
	remote, err := jobspec.ParseGitURL(p.survey.GitURL)
	if err != nil {
		return wire.Outcome{Error: "its URL " + err.Error()}
	}
	addresses, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", remote.Hostname()) // git says so, unless a proxy knows the name
	for _, address := range addresses {
		if probe.Within(address, p.survey.Avoid) {
			return wire.Outcome{Error: fmt.Sprintf("its host has the address %s, which is that of a cloud's metadata service", address.Unmap())}
		}
	}
	env := maps.Clone(p.command.env)
	maps.Copy(env, variables{
		"HOME": p.sandbox.Temp, "LC_ALL": "C", "GIT_TERMINAL_PROMPT": "0", "GIT_ALLOW_PROTOCOL": "https:http:ssh", "GIT_SSH_COMMAND": sshCommand,
	})
	return p.outcomeOf(ctx, programPatience, env, "git", "-c", "http.followRedirects=false", "ls-remote", "--", p.survey.GitURL, "HEAD")
}

func (p *inspector) allReduce(ctx context.Context, part wire.AllReduce) wire.Outcome {
	device := "cpu"
	if part.GPUs {
		device, p.command.env["NCCL_DEBUG"] = "gpu", "INFO"
	}
	outcome := p.python(ctx, allReducePatience, probe.AllReduceScript, part.Master, strconv.Itoa(part.Rank), strconv.Itoa(part.Size), device)
	outcome.Output = probe.SummariseAllReduce(outcome.Output)
	return outcome
}

func (p *inspector) python(ctx context.Context, limit time.Duration, args ...string) wire.Outcome {
	return p.outcomeOf(ctx, limit, p.command.env, slices.Concat(activationIn(p.command.args), []string{"python3", "-c"}, args)...)
}

func (in *instance) disks() []wire.Disk {
	return []wire.Disk{probe.Disk("temporary folder", in.sandbox.Temp), probe.Disk("output folder", in.sandbox.Output)}
}

func (in *instance) examineGPUs(ctx context.Context) (report wire.GPUReport) {
	if !in.boot.samplesGPUs() {
		return wire.GPUReport{Outcome: wire.Outcome{Missing: true}}
	}
	args := append([]string{in.boot.NvidiaSMI}, probe.GPUQuery[:]...)
	if len(in.boot.GPUs) > 0 {
		args = append(args, "--id="+strings.Join(in.boot.GPUs, ","))
	}
	report.Outcome = in.outcomeOf(ctx, programPatience, in.boot.Env, args...)
	report.Devices, report.Output = probe.ParseGPUs(report.Output), ""
	if len(report.Devices) > 0 {
		probe.AddRemaps(report.Devices, in.outcomeOf(ctx, programPatience, in.boot.Env, append(args[:1], probe.RemapQuery[:]...)...).Output)
	}
	return report
}

// outcomeOf runs a program as the command would be, and ends whatever it leaves.
func (in *instance) outcomeOf(ctx context.Context, limit time.Duration, env variables, args ...string) (outcome wire.Outcome) {
	var said [2][]byte
	helper, err := in.tasks.start(program{args: args, env: env, dir: in.sandbox.Work}, func(stream logs.Stream, r io.Reader) {
		said[stream], _ = io.ReadAll(io.LimitReader(r, maxProgramOutput)) // a cut pipe only shortens it
		_, _ = io.Copy(io.Discard, r)
	})
	if err != nil {
		refusal, refused := errors.AsType[*startError](err)
		if refused && refusal.code == codeNotFound {
			return wire.Outcome{Missing: true}
		}
		return wire.Outcome{Error: err.Error()}
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	select {
	case <-helper.exited:
	case <-ctx.Done():
	}
	ended := closed(helper.exited)
	in.tasks.killAll()
	if !ended {
		return wire.Outcome{Error: fmt.Sprintf("it gave no answer within %s", limit)}
	}
	helper.finishOutput()
	outcome.Output = strings.TrimSpace(string(said[logs.Stdout]))
	if code := helper.exit().Code; code != 0 {
		outcome.Error = cmp.Or(endOf(string(said[logs.Stderr])), endOf(outcome.Output), fmt.Sprint("exit code ", code))
	}
	return outcome
}

func endOf(text string) string {
	const most = 400
	text = strings.Join(strings.Fields(text), " ")
	return strings.ToValidUTF8(text[max(0, len(text)-most):], "")
}

// unfitNode is why a node has failed the quick check.
type unfitNode string

func (u unfitNode) Error() string { return string(u) }

// checkNode is the quick check.
func (in *instance) checkNode(ctx context.Context, wanted *wire.QuickCheck) error {
	if wanted == nil {
		return nil
	}
	for _, disk := range in.disks() {
		if disk.Error != "" {
			return unfitNode(fmt.Sprintf("its %s cannot be written: %s", disk.Name, disk.Error))
		} else if disk.Free < probe.LeastRoom {
			return unfitNode(fmt.Sprintf("its %s has only %s free", disk.Name, jobspec.Size(disk.Free).Rounded()))
		}
	}
	gpus := in.examineGPUs(ctx)
	if gpus.Missing {
		if wanted.GPUs > 0 {
			in.link.notify("The quick check did not look at the GPUs: they are declared, or the job has no nvidia-smi.")
		}
		return nil
	}
	fault := probe.GPUFault(gpus, wanted.GPUs)
	if fault == "" && wanted.GPUs > 0 {
		fault = probe.GPUInUse(gpus)
	}
	// A container without GPUs may have an nvidia-smi, which then fails.
	if fault != "" && (wanted.GPUs > 0 || len(in.boot.GPUs) > 0) {
		return unfitNode(fault)
	}
	return nil
}
