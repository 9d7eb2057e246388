package server

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strconv"

	"github.com/coder/websocket"

	"github.com/trainyard/trainyard/runner/wire"
	"github.com/trainyard/trainyard/scheduler"
	"github.com/trainyard/trainyard/service/files"
	"github.com/trainyard/trainyard/service/joblogs"
	"github.com/trainyard/trainyard/service/jobmetrics"
	"github.com/trainyard/trainyard/service/monitor"
	"github.com/trainyard/trainyard/service/runtimes"
	"github.com/trainyard/trainyard/service/tunnels"
)

type runnerAPI struct {
	scheduler *scheduler.Scheduler
	logs      *joblogs.Service
	files     *files.Service
	tunnels   *tunnels.Service
	metrics   *jobmetrics.Service
	monitor   *monitor.Service
	runtimes  *runtimes.Service
}

// RunnerAPI returns the handler that runners talk to. A runner's token opens
// its own instance's connection, code and tunnels, and nothing else.
func RunnerAPI(s *scheduler.Scheduler, services Services) http.Handler {
	a := &runnerAPI{
		scheduler: s, tunnels: services.Tunnels, logs: services.Logs, files: services.Files, metrics: services.Metrics, monitor: services.Monitor,
		runtimes: services.Runtimes,
	}
	mux := http.NewServeMux()
	mux.Handle("GET "+wire.ConnectPath, a.admitted(a.connect))
	mux.Handle("GET "+wire.CodePath, a.admitted(a.sendCode))
	mux.Handle("POST "+wire.CommitPath, a.admitted(a.agreeOnCommit))
	mux.Handle("POST "+wire.RuntimePath, a.admitted(a.sendRuntime))
	mux.Handle("GET "+wire.ArchivePath+"{id}", a.admitted(a.sendArchive))
	mux.Handle("GET "+wire.TunnelPath+"{id}", a.admitted(a.answerTunnel))
	mux.HandleFunc("GET "+wire.ProgramPath+"{hash}", a.sendProgram)
	return mux
}

// admitted runs a handler for a runner that may speak for its instance.
func (a *runnerAPI) admitted(handle func(http.ResponseWriter, *http.Request, *scheduler.Link) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if version, _ := strconv.Atoi(r.Header.Get(wire.VersionHeader)); version < wire.OldestVersion || version > wire.Version {
			http.Error(w, "this server does not speak the runner's version", http.StatusUpgradeRequired)
			return
		}
		link, err := a.scheduler.Connect(r.Context(), r.Header.Get(wire.TokenHeader), r.Header.Get(wire.KeyHeader))
		if err == nil {
			err = handle(w, r, link)
		}
		switch {
		case err == nil:
		case errors.Is(err, scheduler.ErrBadToken):
			http.Error(w, err.Error(), http.StatusUnauthorized)
		case errors.Is(err, scheduler.ErrSecondRunner):
			http.Error(w, err.Error(), http.StatusConflict)
		case errors.Is(err, scheduler.ErrAttemptEnded):
			http.Error(w, err.Error(), http.StatusGone)
		default:
			logRunnerError(r.Context(), "could not admit a runner", err)
			http.Error(w, "try again", http.StatusServiceUnavailable)
		}
	}
}

func (a *runnerAPI) sendCode(w http.ResponseWriter, r *http.Request, link *scheduler.Link) error {
	w.Header().Set("Content-Type", "application/x-tar")
	if err := a.files.WriteCode(r.Context(), link.Job.WorkspaceID, link.Job.UploadID, w); err != nil {
		logRunnerError(r.Context(), "could not send a job's code", err, "job", link.Job.ID)
		// A tar stream that ends between two files would look whole.
		panic(http.ErrAbortHandler)
	}
	return nil
}

func (a *runnerAPI) connect(w http.ResponseWriter, r *http.Request, link *scheduler.Link) error {
	ctx := r.Context()
	assignment, err := link.Assignment(ctx)
	if err != nil {
		return err
	}
	intake, err := a.logs.Open(ctx, link.Job.ID, link.Attempt.Number, link.Instance.Name)
	if err != nil {
		return err
	}
	defer intake.Close()
	socket, err := websocket.Accept(w, r, nil)
	if err != nil {
		return nil //nolint:nilerr // Accept has answered
	}
	defer socket.CloseNow() //nolint:errcheck // the runner reconnects if it has more to say
	defer a.monitor.RunnerConnected()()
	gang, _ := link.Job.Spec.Totals()
	recorder := a.metrics.Open(jobmetrics.Source{
		JobID: link.Job.ID, Attempt: link.Attempt.Number, Instance: link.Instance.Name, Rank: link.Instance.Rank, Gang: gang,
	})
	defer recorder.Close()

	conversation := &runnerConversation{socket: socket, link: link, intake: intake, recorder: recorder, monitor: a.monitor}
	if err := conversation.hold(ctx, assignment); err != nil && !errors.Is(err, errHungUp) && !errors.Is(err, scheduler.ErrAttemptEnded) {
		logRunnerError(ctx, "dropped a runner's connection", err, "job", link.Job.ID, "instance", link.Instance.Name)
	}
	return nil
}

func logRunnerError(ctx context.Context, message string, err error, attributes ...any) {
	if ctx.Err() == nil {
		slog.Warn(message, append(attributes, "error", err)...)
	}
}
