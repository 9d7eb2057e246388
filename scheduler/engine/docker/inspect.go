package docker

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/moby/moby/api/types/mount"

	"github.com/trainyard/trainyard/runner"
	"github.com/trainyard/trainyard/runner/probe"
	"github.com/trainyard/trainyard/runner/wire"
	"github.com/trainyard/trainyard/scheduler/engine"
	shared "github.com/trainyard/trainyard/scheduler/engine/container"
)

// hostRoot is where an inspecting helper has the host's files.
const hostRoot = "/host"

// Inspect reads each host's mounts, and reads back its rule against metadata addresses.
func (e *Engine) Inspect(ctx context.Context, _ engine.Job, nodes []string) engine.Inspection {
	found := engine.Inspection{Mounts: map[string]*wire.MountTable{}}
	var mu sync.Mutex
	_ = eachHost(e.hosts, func(_ int, h *host) error {
		if !slices.Contains(nodes, h.name) {
			return nil
		}
		read, err := h.readHost(ctx)
		if err != nil {
			read = &probe.Host{TableError: words(err)}
		}
		finding := e.judgeRules(read, len(e.hosts))
		finding.Check, finding.Node = engine.MetadataCheck, h.name
		mu.Lock()
		defer mu.Unlock()
		found.Mounts[h.name], found.Findings = read.Mounts, append(found.Findings, finding)
		return nil
	})
	return found
}

func (h *host) readHost(ctx context.Context) (read *probe.Host, err error) {
	if _, err := h.describe(ctx); err != nil {
		return nil, err
	}
	err = h.withRunner(ctx, func(r installed) error {
		options := r.helper(hostNetwork)
		// Reading a table takes the same rights as writing it.
		options.HostConfig.CapAdd, options.HostConfig.CapDrop = []string{"NET_ADMIN", "NET_RAW"}, []string{"MKNOD"}
		options.HostConfig.Mounts = []mount.Mount{{Type: mount.TypeBind, Source: "/", Target: hostRoot, ReadOnly: true}}
		answer, err := h.ask(ctx, options, runner.Errand{HostRoot: hostRoot})
		read = answer.Host
		return err
	})
	return read, err
}

func (p *pool) judgeRules(read *probe.Host, hosts int) engine.Finding {
	uid, _, _ := strings.Cut(p.settings.User, ":")
	command := "trainyard pool block-metadata"
	if uid = strings.TrimLeft(uid, "0"); uid != "" {
		command += " --uid " + uid
	}
	install := fmt.Sprintf("On the host, run `%s` as root.", command)
	if read.TableError != "" {
		return engine.Finding{Result: engine.NotChecked, Detail: "The firewall's rules cannot be read: " + read.TableError, Remedy: "Install iptables on the host, and check again."}
	}
	holdsUser := uid != ""
	for _, family := range []probe.Family{probe.IPv4, probe.IPv6} {
		saved, used := read.Tables[family]
		if flaw := family.Flaw(saved, shared.MetadataRanges); used && flaw != "" {
			return engine.Finding{
				Result: engine.Fail, Detail: "Jobs can reach a cloud's metadata service: " + flaw + ".",
				Remedy: install + " Outside a cloud, have the pool's checks skip metadata.",
			}
		}
		holdsUser = holdsUser && (!used || probe.HoldsUser(saved, uid))
	}
	switch {
	case !read.RulesAtBoot:
		return engine.Finding{Result: engine.Warn, Detail: "The rule is in place, and Trainyard's unit that restores it at boot is not enabled.", Remedy: install}
	case p.networkFor(hosts) == hostNetwork && !holdsUser:
		if uid == "" {
			install = "Set the pool's user to one that only jobs run as, and run `" + command + " --uid UID` on the host. Or give gangs an overlay as gang_network."
		}
		return engine.Finding{Result: engine.Warn, Detail: "The rule is in place, but does not hold for jobs on the host's own network.", Remedy: install}
	}
	return engine.Finding{Result: engine.Pass, Detail: "The rule was read back, and is restored at boot."}
}
