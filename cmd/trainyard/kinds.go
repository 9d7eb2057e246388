package main

import (
	"github.com/trainyard/trainyard/scheduler/engine"
	"github.com/trainyard/trainyard/scheduler/engine/docker"
	"github.com/trainyard/trainyard/scheduler/engine/kubernetes"
	"github.com/trainyard/trainyard/scheduler/engine/lsf"
	"github.com/trainyard/trainyard/scheduler/engine/slurm"
)

// kinds are the engines that an admin can add a pool of, in the order that they are offered.
func kinds() []engine.Kind {
	return []engine.Kind{kubernetes.Kind, docker.Kind, slurm.Kind, lsf.Kind}
}
