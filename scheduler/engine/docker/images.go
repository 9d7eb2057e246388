package docker

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/distribution/reference"
	"github.com/moby/moby/api/pkg/authconfig"
	"github.com/moby/moby/api/types/image"
	"github.com/moby/moby/api/types/jsonstream"
	"github.com/moby/moby/client"

	"github.com/trainyard/trainyard/internal/pace"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/scheduler/engine"
)

const (
	// pullTries gets past a registry's hiccup.
	pullTries = 3
	// Each piece of a pull's news is an event of the job's, so the pauses between them double.
	firstNewsPause, longestNewsPause = 2 * time.Second, time.Minute
)

// obtain returns an image, after a pull if it is missing or fresh is set. What cannot be had is a Refusal.
func (h *host) obtain(ctx context.Context, name string, fresh bool, progress func(string)) (image.InspectResponse, error) {
	named, err := reference.ParseNormalizedNamed(name)
	if err != nil {
		return image.InspectResponse{}, engine.Refuse(engine.ImageFailed, "", "%q is not an image's name: %v", name, err)
	}
	found, err := h.docker.ImageInspect(ctx, name)
	if errdefs.IsNotFound(err) || err == nil && fresh {
		if err = h.pullPatiently(ctx, name, reference.Domain(named), progress); err == nil {
			found, err = h.docker.ImageInspect(ctx, name)
		}
	}
	if err == nil && found.Architecture != "" && found.Architecture != h.arch() {
		err = engine.Refuse(engine.ImageFailed, "", "the image %s is built for %s, and %s is %s", name, found.Architecture, h.name, h.arch())
	}
	return found.InspectResponse, err
}

func (h *host) pullPatiently(ctx context.Context, name, domain string, progress func(string)) error {
	for try := 1; ; try++ {
		err := h.pull(ctx, name, domain, progress)
		if err == nil || unanswered(err) {
			return err
		}
		message, text := fmt.Sprintf("%s cannot pull the image %s: %s", h.name, name, words(err)), strings.ToLower(err.Error())
		if strings.Contains(text, "unauthorized") || strings.Contains(text, "denied") || strings.Contains(text, "no basic auth") {
			return engine.Refuse(engine.ImageFailed, "", "%s. Check its name; if it is private, the pool's registry_logins need a valid line for %s", message, domain)
		}
		if errdefs.IsNotFound(err) || errdefs.IsInvalidArgument(err) || try == pullTries {
			return engine.Refuse(engine.ImageFailed, "", "%s", message)
		}
		progress(message + "; trying again")
		if !pace.Sleep(ctx, time.Duration(try)*retryPause) {
			return ctx.Err()
		}
	}
}

func (h *host) pull(ctx context.Context, name, domain string, progress func(string)) (err error) {
	var options client.ImagePullOptions
	if login, ok := h.logins[strings.ToLower(domain)]; ok {
		if options.RegistryAuth, err = authconfig.Encode(login); err != nil {
			return err
		}
	}
	doing := fmt.Sprintf("Pulling %s on %s", name, h.name)
	progress(doing)
	stream, err := h.docker.ImagePull(ctx, name, options)
	if err != nil {
		return err
	}
	defer func() { _ = stream.Close() }()
	seen, nextNews, rest := layers{}, time.Now(), firstNewsPause
	for message, err := range stream.JSONMessages(ctx) {
		switch {
		case message.Error != nil:
			return errors.New(message.Error.Message)
		case err != nil:
			return err
		}
		if seen.add(message); time.Now().After(nextNews) && seen.String() != "" {
			nextNews, rest = time.Now().Add(rest), min(2*rest, longestNewsPause)
			progress(doing + ": " + seen.String())
		}
	}
	return nil
}

// layers sums up a pull, by layer.
type layers map[string]layer

type layer struct {
	fetched, size int64
	done          bool
}

func (l layers) add(message jsonstream.Message) {
	now := l[message.ID]
	switch message.Status {
	case "Pulling fs layer":
	case "Downloading":
		if message.Progress != nil {
			now.fetched, now.size = message.Progress.Current, max(message.Progress.Total, message.Progress.Current)
		}
	case "Download complete":
		now.fetched = now.size
	case "Pull complete", "Already exists":
		now.fetched, now.done = now.size, true
	default:
		return
	}
	l[message.ID] = now
}

// String is empty until a size is known. Docker tells a layer's only when it begins to fetch it.
func (l layers) String() string {
	var fetched, size int64
	done := 0
	for _, each := range l {
		if fetched, size = fetched+each.fetched, size+each.size; each.done {
			done++
		}
	}
	if size == 0 {
		return ""
	}
	return fmt.Sprintf("%s of at least %s fetched, %d of %d layers ready", jobspec.Size(fetched).Rounded(), jobspec.Size(size).Rounded(), done, len(l))
}
