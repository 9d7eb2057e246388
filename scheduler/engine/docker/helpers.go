package docker

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/client"

	"github.com/trainyard/trainyard/runner"
)

// A helper is a short-lived container through which the engine looks at a host.

// startHelper returns a function that removes the helper. prepare, unless nil, is called before its start.
func (h *host) startHelper(ctx context.Context, options client.ContainerCreateOptions, prepare func(id string) error) (id string, remove func(), err error) {
	// Both calls outlast ctx, or a container would be left behind.
	patiently := func() (context.Context, context.CancelFunc) {
		return context.WithTimeout(context.WithoutCancel(ctx), callTime)
	}
	creating, cancel := patiently()
	defer cancel()
	created, err := h.docker.ContainerCreate(creating, options)
	if err != nil {
		return "", nil, err
	}
	remove = func() {
		removing, cancel := patiently()
		defer cancel()
		_ = h.remove(removing, created.ID) // the sweep tries again
	}
	if prepare != nil {
		err = prepare(created.ID)
	}
	if err == nil {
		_, err = h.docker.ContainerStart(ctx, created.ID, client.ContainerStartOptions{})
	}
	if err != nil {
		remove()
		return "", nil, err
	}
	return created.ID, remove, nil
}

// runHelper returns a helper's standard output, or its complaint if it fails.
func (h *host) runHelper(ctx context.Context, options client.ContainerCreateOptions, prepare func(id string) error) (string, error) {
	id, remove, err := h.startHelper(ctx, options, prepare)
	if err != nil {
		return "", err
	}
	defer remove()
	wait := h.docker.ContainerWait(ctx, id, client.ContainerWaitOptions{})
	select {
	case err := <-wait.Error:
		return "", err
	case exit := <-wait.Result:
		stdout, stderr, err := h.output(ctx, id)
		if err == nil && exit.StatusCode != 0 {
			err = errors.New(cmp.Or(firstLine(stderr), firstLine(stdout), fmt.Sprint("exit code ", exit.StatusCode)))
		}
		return stdout, err
	}
}

// ask sends the runner on an errand.
func (h *host) ask(ctx context.Context, options client.ContainerCreateOptions, errand runner.Errand) (answer runner.Answer, err error) {
	options.Config.Cmd = errand.Args()
	stdout, err := h.runHelper(ctx, options, nil)
	if err == nil {
		err = json.Unmarshal([]byte(stdout), &answer)
	}
	return answer, err
}

// awaitAnswer reads the answer of a helper that stays.
func (h *host) awaitAnswer(ctx context.Context, id string) (answer runner.Answer, err error) {
	stream, err := h.docker.ContainerLogs(ctx, id, client.ContainerLogsOptions{ShowStdout: true, ShowStderr: true, Follow: true})
	if err != nil {
		return answer, err
	}
	defer func() { _ = stream.Close() }()
	stdout, pipe := io.Pipe()
	defer func() { _ = stdout.Close() }()
	go func() {
		var stderr bytes.Buffer
		_, err := stdcopy.StdCopy(pipe, &stderr, stream)
		pipe.CloseWithError(cmp.Or(err, errors.New("a helper gave no answer: "+firstLine(stderr.String()))))
	}()
	line, err := bufio.NewReader(stdout).ReadBytes('\n')
	if err == nil {
		err = json.Unmarshal(line, &answer)
	}
	return answer, err
}
