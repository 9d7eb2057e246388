package lsf

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/scheduler/engine"
	"github.com/trainyard/trainyard/scheduler/engine/batch"
)

// Nodes counts a host's slots as its CPUs.
func (m *manager) Nodes(ctx context.Context, run batch.Run) ([]batch.Node, error) {
	slots, err := run.Output(ctx, append([]string{"bhosts", "-w"}, m.settings.Hosts...)...)
	if err != nil {
		return nil, err
	}
	hardware, err := run.Output(ctx, "lshosts", "-w")
	if err != nil {
		return nil, err
	}
	site, err := m.survey(ctx, run)
	if err != nil {
		return nil, err
	}
	var gpus map[string][]engine.GPU
	if site.modern && m.settings.GPUsPerNode == 0 {
		// It also fails on a cluster without GPUs.
		result, err := run(ctx, "bhosts", "-gpu", "-w")
		if err == nil && result.Status != 0 && batch.Says(batch.Words(result), unreachable...) {
			err = batch.Failure("bhosts -gpu", result)
		}
		if err != nil {
			return nil, err
		}
		gpus = gpusOf(result.Stdout)
	}
	queues := []string{m.settings.Queue}
	if m.settings.Queue == "" {
		// Without the list, scripts go to the default queue.
		result, err := run(ctx, "bqueues", "-w")
		if err != nil {
			return nil, err
		}
		for _, row := range table(result.Stdout, "QUEUE_NAME") {
			queues = append(queues, row["QUEUE_NAME"])
		}
	}
	queues = slices.DeleteFunc(queues, func(queue string) bool { return !batch.PlainName(queue) })

	machines := map[string]map[string]string{}
	for _, row := range table(hardware, "HOST_NAME") {
		machines[row["HOST_NAME"]] = row
	}
	var nodes []batch.Node
	for _, row := range table(slots, "HOST_NAME") {
		name := row["HOST_NAME"]
		if row["MAX"] == "0" || !batch.PlainName(name) { // such as the master, or lost_and_found
			continue
		}
		node := nodeOf(row, machines[name])
		if node.Queues, node.GPUs = queues, gpus[name]; m.settings.GPUsPerNode > 0 {
			node.GPUs = make([]engine.GPU, m.settings.GPUsPerNode)
		}
		nodes = append(nodes, node)
	}
	if len(nodes) == 0 {
		return nil, errors.New("bhosts lists no host that takes jobs")
	}
	return nodes, nil
}

func nodeOf(slots, machine map[string]string) batch.Node {
	count := func(text string) jobspec.Decimal {
		value, _ := strconv.Atoi(text) // "-" is no limit, or unknown
		return jobspec.Decimal(value) * jobspec.One
	}
	node := batch.Node{Default: true, Node: engine.Node{
		Name: slots["HOST_NAME"], Memory: sizeOf(machine["maxmem"]),
		CPUs: cmp.Or(count(slots["MAX"]), count(machine["ncpus"])), ForeignCPUs: count(slots["NJOBS"]),
	}}
	if machine != nil {
		node.Labels = map[string]string{"type": machine["type"], "model": machine["model"]}
	}
	for word, arch := range map[string]string{"X86_64": "x86_64", "PPC64LE": "ppc64le", "ARM": "aarch64", "AARCH64": "aarch64"} {
		if batch.Says(machine["type"], word) {
			node.Arch = arch
		}
	}
	// The others are closed only because they are busy.
	if status := slots["STATUS"]; !slices.Contains([]string{"ok", "closed_Full", "closed_Excl", "closed_Busy", "closed_cu_excl", "closed_RC"}, status) {
		node.Unavailable = "LSF has it as " + status
	}
	return node
}

// sizeOf reads 24102M or 1.4T. A bare number is in MiB.
func sizeOf(text string) jobspec.Size {
	number := strings.TrimRight(text, "KMGTB")
	value, _ := strconv.ParseFloat(number, 64) // "-" is unknown
	unit := cmp.Or(map[string]float64{"K": 1 << 10, "G": 1 << 30, "T": 1 << 40}[strings.TrimSuffix(text[len(number):], "B")], 1<<20)
	return jobspec.Size(value*unit) / jobspec.MiB * jobspec.MiB
}

// table reads the rows below the header that starts with first.
func table(text, first string) (rows []map[string]string) {
	var header []string
	for line := range strings.Lines(text) {
		switch cells := strings.Fields(line); {
		case len(cells) == 0:
		case cells[0] == first:
			header = cells
		case header != nil:
			if line[0] == ' ' && len(rows) > 0 { // it goes on with the host above
				cells = append([]string{rows[len(rows)-1][first]}, cells...)
			}
			row := map[string]string{}
			for i := range min(len(cells), len(header)) {
				row[header[i]] = cells[i]
			}
			rows = append(rows, row)
		}
	}
	return rows
}

func gpusOf(text string) map[string][]engine.GPU {
	gpus := map[string][]engine.GPU{}
	for _, row := range table(text, "HOST_NAME") {
		if jobs, err := strconv.Atoi(row["NJOBS"]); err == nil && row["MODEL"] != "" {
			gpus[row["HOST_NAME"]] = append(gpus[row["HOST_NAME"]], engine.GPU{Type: row["MODEL"], Foreign: jobs > 0})
		}
	}
	return gpus
}
