package slurm

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/scheduler/engine"
	"github.com/trainyard/trainyard/scheduler/engine/batch"
)

// Nodes reads scontrol's text, since its JSON is missing from older releases and changes between the others.
func (m manager) Nodes(ctx context.Context, run batch.Run) ([]batch.Node, error) {
	text, err := run.Output(ctx, "scontrol", "--oneliner", "show", "partitions")
	if err != nil {
		return nil, err
	}
	var all, own []string
	for line := range strings.Lines(text) {
		partition := fieldsOf(line)
		if all = append(all, partition["PartitionName"]); partition["Default"] == "YES" {
			own = append(own, partition["PartitionName"])
		}
	}
	usable := all
	if m.settings.Partition != "" {
		own = strings.Split(m.settings.Partition, ",")
		usable = own
	}
	if text, err = run.Output(ctx, "scontrol", "--all", "--details", "--oneliner", "show", "nodes"); err != nil {
		return nil, err
	}
	var nodes []batch.Node
	for line := range strings.Lines(text) {
		node := nodeOf(fieldsOf(line))
		node.Queues = slices.DeleteFunc(node.Queues, func(name string) bool { return !slices.Contains(usable, name) })
		node.Default = len(own) == 0 || slices.ContainsFunc(node.Queues, func(name string) bool { return slices.Contains(own, name) })
		if node.Name != "" && len(node.Queues) > 0 {
			node.Labels["partition"] = strings.Join(node.Queues, ",")
			nodes = append(nodes, node)
		}
	}
	if len(nodes) == 0 {
		return nil, fmt.Errorf("the cluster has no nodes in %s; its partitions are %s", cmp.Or(m.settings.Partition, "any partition"), strings.Join(all, ", "))
	}
	return nodes, nil
}

// fieldsOf reads "A=1 B=two words". The first of a name counts, since free text comes last.
func fieldsOf(line string) map[string]string {
	fields, last := map[string]string{}, ""
	for word := range strings.FieldsSeq(line) {
		name, value, isField := strings.Cut(word, "=")
		if _, known := fields[name]; isField && !known && name != "" && name[0] >= 'A' && name[0] <= 'Z' {
			fields[name], last = value, name
		} else {
			fields[last] += " " + word
		}
	}
	return fields
}

func nodeOf(fields map[string]string) batch.Node {
	number := func(name string) int64 {
		value, _ := strconv.ParseInt(fields[name], 10, 64) // not every release has every field
		return value
	}
	node := batch.Node{Arch: fields["Arch"], Queues: strings.Split(fields["Partitions"], ","), Node: engine.Node{
		Name: fields["NodeName"], Labels: map[string]string{}, GPUs: gpusOf(fields["Gres"]),
		CPUs:          jobspec.Decimal(cmp.Or(number("CPUEfctv"), number("CPUTot"))) * jobspec.One,
		Memory:        jobspec.Size(number("RealMemory")-number("MemSpecLimit")) * jobspec.MiB,
		ForeignCPUs:   jobspec.Decimal(number("CPUAlloc")) * jobspec.One,
		ForeignMemory: jobspec.Size(number("AllocMem")) * jobspec.MiB,
	}}
	for i := range min(len(gpusOf(fields["GresUsed"])), len(node.GPUs)) {
		node.GPUs[i].Foreign = true
	}
	for feature := range strings.SplitSeq(fields["AvailableFeatures"], ",") {
		if batch.PlainName(feature) {
			node.Labels[feature] = "true"
		}
	}
	// A node that is only POWERED_DOWN is woken for a job.
	if state := fields["State"]; strings.HasPrefix(state, "DOWN") || batch.Says(state, "DRAIN", "FAIL", "MAINT", "NOT_RESPONDING", "FUTURE", "INVAL", "UNKNOWN", "*") {
		if node.Unavailable = "Slurm has it as " + state; fields["Reason"] != "" {
			node.Unavailable += ": " + fields["Reason"]
		}
	}
	return node
}

// gpusOf reads a list such as "gpu:a100:4(S:0-1),mps:200".
func gpusOf(list string) (gpus []engine.GPU) {
	for {
		before, rest, found := strings.Cut(list, "(")
		if !found {
			break
		}
		_, after, _ := strings.Cut(rest, ")")
		list = before + after
	}
	for item := range strings.SplitSeq(list, ",") {
		parts := strings.Split(item, ":")
		if parts[0] != "gpu" {
			continue
		}
		count, err := strconv.ParseUint(parts[len(parts)-1], 10, 10)
		if err != nil {
			count, parts = 1, append(parts, "1")
		}
		gpu := engine.GPU{}
		if len(parts) > 2 {
			gpu.Type = parts[1]
		}
		gpus = append(gpus, slices.Repeat([]engine.GPU{gpu}, int(count))...)
	}
	return gpus
}
