package docker

import (
	"context"
	"errors"
	"fmt"
	"path"

	"github.com/trainyard/trainyard/runner"
	"github.com/trainyard/trainyard/scheduler/engine"
)

// OutputDir is empty unless the server has the storage mounted.
func (e *Engine) OutputDir(job engine.Job) string { return e.settings.ServerOutputDir(e.site, job) }

// OutputRoot returns the folder on the hosts.
func (e *Engine) OutputRoot() string { return e.settings.OutputPath }

// RemoveOutput goes through the first host that can, since the storage is shared.
func (e *Engine) RemoveOutput(ctx context.Context, job engine.Job) (failures error) {
	if e.settings.OutputPath == "" {
		return nil
	}
	e.awaitFirstLook(ctx)
	for _, h := range e.hosts {
		err := h.absence()
		if err == nil {
			if err = h.removeFolder(ctx, e.site.OutputPath(job)); err == nil {
				return nil
			}
			err = fmt.Errorf("%s: %s", h.name, words(err))
		}
		failures = errors.Join(failures, err)
	}
	return failures
}

// removeFolder deletes a folder below output_path. The helper sees no other of the host's files, wherever a link leads.
func (h *host) removeFolder(ctx context.Context, folder string) error {
	return h.withRunner(ctx, func(r installed) error {
		options := h.storageHelper(r, nil)
		shown := showStorage(&options, h.outputMount(folder))
		options.Config.Cmd = runner.RemoveArgs(path.Join(shown.Root, folder))
		_, err := h.runHelper(ctx, options, nil)
		return err
	})
}
