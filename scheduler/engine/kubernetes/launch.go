package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/scheduler/engine"
	"github.com/trainyard/trainyard/scheduler/engine/container"
)

// launch is all that must be found out before an instance's pod can be written.
type launch struct {
	engine.Instance
	attempt engine.Attempt
	runner  engine.Program
	entryPoint
	limitsMemory bool
	mounts       []mount
	notices      []string
}

// planLaunches makes nothing, so that most refusals leave nothing to clear away.
func (p *pool) planLaunches(ctx context.Context, attempt engine.Attempt) ([]launch, error) {
	mounts, notices, err := p.mountsOf(ctx, attempt)
	if err != nil {
		return nil, err
	}
	roles, namespace := rolesOf(attempt.Job.Spec), p.namespaceOf(attempt.Job)
	entryPoints := map[[2]string]entryPoint{}
	var launches []launch
	for _, instance := range attempt.Instances {
		l := launch{Instance: instance, attempt: attempt, entryPoint: entryPoint{image: p.settings.Image(instance)}, notices: notices}
		node, found := p.nodes.find("", instance.Node)
		if !found {
			return nil, engine.Refuse(engine.LostRace, l.Name, "the node %s has left the pool", l.Node)
		}
		arch := node.Status.NodeInfo.Architecture
		if l.runner, err = p.site.Runner(arch); err != nil {
			return nil, err
		}
		if l.image == "" {
			return nil, engine.Refuse(engine.Refused, l.Name, "the job names no image, and the pool has no default_image")
		}
		role, known := roles[l.Name]
		l.limitsMemory = !known || container.LimitsMemory(instance, role)
		if key := [2]string{l.image, arch}; known && role.Command == "" && len(role.Args) == 0 {
			if _, read := entryPoints[key]; !read {
				if entryPoints[key], err = p.findEntryPoint(ctx, l, arch); err != nil {
					return nil, err
				}
			}
			l.entryPoint = entryPoints[key]
		}
		for _, m := range mounts {
			if why := p.memory.whyLacking(optionalMount{l.Node, namespace, m.Label}); m.Optional && why != "" {
				l.notices = slices.Concat(l.notices, m.NoticeOfLack(why))
			} else {
				l.mounts = append(l.mounts, m)
			}
		}
		launches = append(launches, l)
	}
	p.leaveOutForbidden(ctx, launches)
	return launches, nil
}

// leaveOutForbidden drops the optional mounts for which admission would refuse a pod. One open
// grant of a host path would otherwise keep all of a workspace's jobs off a cluster that allows none.
func (p *pool) leaveOutForbidden(ctx context.Context, launches []launch) {
	objection := func(l launch, mounts []mount) error {
		l.mounts = mounts
		_, pod, err := p.objectsFor(l)
		if err == nil {
			err = p.createPod(ctx, pod, meta.DryRunAll)
		}
		if _, final := errors.AsType[*engine.Refusal](judgeCreation("", err)); final {
			return err
		}
		return nil // the real request tells of other trouble
	}
	isOptional := func(m mount) bool { return m.Optional }
	// Gangs are large, and their pods differ only in what a node lacks.
	objections := map[string]error{}
	for i := range launches {
		l := &launches[i]
		unknown := func(m mount) bool { _, known := objections[m.Label]; return m.Optional && !known }
		if slices.ContainsFunc(l.mounts, unknown) {
			required := slices.DeleteFunc(slices.Clone(l.mounts), isOptional)
			toBlame := objection(*l, l.mounts) != nil && objection(*l, required) == nil
			for _, m := range l.mounts {
				if objections[m.Label] = nil; m.Optional && toBlame {
					objections[m.Label] = objection(*l, append(slices.Clip(required), m))
				}
			}
		}
		l.mounts = slices.DeleteFunc(l.mounts, func(m mount) bool {
			why := objections[m.Label]
			if m.Optional && why != nil {
				l.notices = slices.Concat(l.notices, m.NoticeOfLack("Kubernetes does not allow it: "+why.Error()))
			}
			return m.Optional && why != nil
		})
	}
}

// rolesOf is by instance.
func rolesOf(spec *jobspec.Spec) map[string]jobspec.Role {
	roles, resolved := map[string]jobspec.Role{}, map[string]jobspec.Role{}
	if spec == nil {
		return roles
	}
	for _, role := range spec.Roles {
		resolved[role.Name] = spec.Resolve(role)
	}
	for _, instance := range spec.Instances() {
		roles[instance.Name] = resolved[instance.Role.Name]
	}
	return roles
}

// findEntryPoint gives a registry that does not answer as long as a failing pull gets.
func (p *pool) findEntryPoint(ctx context.Context, l launch, arch string) (entryPoint, error) {
	known, err := p.loginsIn(ctx, p.namespaceOf(l.attempt.Job))
	if err != nil {
		return entryPoint{}, err
	}
	found, err := p.images.entryPoint(ctx, l.image, arch, known)
	if err == nil {
		return found, nil
	}
	final := errors.Is(err, errNoImage)
	p.memory.update(l.attempt.ID, func(r *record) { final = final || r.failingFor("") >= time.Duration(p.settings.GiveUpAfter) })
	err = fmt.Errorf("the job names no command, and the server cannot read the entry point of %s from its registry: %w", l.image, err)
	if final {
		return found, engine.Refuse(engine.ImageFailed, l.Name, "%v", err)
	}
	return found, err
}
