package runtimes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/runner/archive"
	"github.com/trainyard/trainyard/service"
)

const (
	// chunkBytes is the size of every blob of an archive but the last. Stored archives depend on it.
	chunkBytes = 2 << 20
	// chunksAhead is how many blobs one update of the row makes room for.
	chunksAhead = 16
	// These are well above what a module file holds.
	maxVariables, maxTextBytes, maxDescription = 200, 16 << 10, 500
)

func chunkKey(id int64, index int) string { return fmt.Sprintf("runtime/%d/%d", id, index) }

// Add adds a version that is a folder or a conda environment on the nodes.
func (s *Service) Add(ctx context.Context, caller rbac.Caller, name string, wanted client.NewRuntimeVersion) (client.Runtime, error) {
	return s.add(ctx, caller, name, wanted, nil)
}

// Upload adds a version that is an archive. It is stored and read as it arrives, and
// appears only if it is whole, matches its checksum and would unpack.
func (s *Service) Upload(ctx context.Context, caller rbac.Caller, name string, wanted client.NewRuntimeVersion, content io.Reader) (client.Runtime, error) {
	wanted.Kind = client.RuntimeArchive
	return s.add(ctx, caller, name, wanted, content)
}

func (s *Service) add(ctx context.Context, caller rbac.Caller, name string, wanted client.NewRuntimeVersion, content io.Reader) (client.Runtime, error) {
	if err := service.RequireAdmin(caller); err != nil {
		return client.Runtime{}, err
	}
	version, problems := newVersion(name, wanted, content != nil)
	if len(problems) > 0 {
		return client.Runtime{}, service.Invalid(problems)
	}
	version.Author = caller.Username
	taken := service.Conflict("name_taken", "there is already a %s, and a version never changes; give this one a new number", version.Reference())
	if _, err := s.DB.Read(ctx).Runtime(version.Reference()); !errors.Is(err, models.ErrNotFound) {
		return client.Runtime{}, cmp.Or[error](err, taken)
	}
	if err := s.DB.Write(ctx, func(tx *models.Tx) error { return tx.CreateRuntimeVersion(version) }); err != nil {
		return client.Runtime{}, err
	}
	var err error
	if content != nil {
		err = s.store(ctx, version, content)
	}
	if err == nil {
		err = s.DB.Write(ctx, func(tx *models.Tx) error { return publish(tx, caller, version) })
	}
	if err == nil {
		return s.Get(ctx, caller, name)
	}
	s.discard(context.WithoutCancel(ctx), version)
	if errors.Is(err, models.ErrDuplicate) {
		err = taken
	}
	return client.Runtime{}, err
}

func publish(tx *models.Tx, caller rbac.Caller, version *models.RuntimeVersion) error {
	others, err := tx.LockRuntime(version.Name)
	if err != nil {
		return err
	}
	if version.Ready = true; len(others) == 0 {
		version.DefaultRank = 1
	}
	if err := tx.SaveRuntimeVersion(version); err != nil {
		return err
	}
	return service.Audit(tx, caller, "runtime.add", "runtime/"+version.Reference(), fmt.Sprintf("%s %s", version.Kind, version.Path+version.SHA256))
}

func (s *Service) discard(ctx context.Context, version *models.RuntimeVersion) {
	err := s.DB.Write(ctx, func(tx *models.Tx) error {
		// A commit that was reported as failed may have been made.
		if _, err := tx.RuntimeVersion(version.ID); !errors.Is(err, models.ErrNotFound) {
			return err
		}
		tx.Notify(sweepTopic)
		return tx.DiscardRuntimeVersion(version.ID)
	})
	if err != nil {
		slog.Warn("could not discard a refused runtime; it is swept away later", "error", err)
	}
}

func newVersion(name string, wanted client.NewRuntimeVersion, uploaded bool) (*models.RuntimeVersion, jobspec.Problems) {
	version := &models.RuntimeVersion{
		Name: name, Version: wanted.Version, Kind: wanted.Kind, Env: wanted.Env, Description: wanted.Description, CheckScript: wanted.Check,
	}
	var problems jobspec.Problems
	problems.CheckRuntimeWord("name", name)
	problems.CheckRuntimeWord("version", wanted.Version)
	problems.CheckLine("description", wanted.Description, maxDescription)
	switch {
	case uploaded:
		// A line of sha256sum's output will do.
		sum, _, _ := strings.Cut(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(wanted.SHA256)), "sha256:"), " ")
		if version.SHA256 = sum; len(sum) != 64 || strings.Trim(sum, "0123456789abcdef") != "" {
			problems.Add("sha256", "must be the archive's SHA-256, in 64 hex digits, as sha256sum prints it")
		}
	case wanted.Kind == client.RuntimeFolder || wanted.Kind == client.RuntimeConda:
		if version.Path, _ = problems.CheckMountPath("path", wanted.Path); strings.Contains(wanted.Path, ":") {
			problems.Add("path", "must have no colon, which would split it in PATH")
		}
	default:
		problems.Add("kind", "must be %s or %s, unless an archive is uploaded", client.RuntimeFolder, client.RuntimeConda)
	}
	checkText := func(field, text string) {
		if len(text) > maxTextBytes || text != models.Storable(text) {
			problems.Add(field, "must be text of at most %d bytes", maxTextBytes)
		}
	}
	if checkText("check", wanted.Check); len(wanted.Env) > maxVariables {
		problems.Add("env", "has %d variables, and the limit is %d", len(wanted.Env), maxVariables)
		return version, problems
	}
	for _, variable := range slices.Sorted(maps.Keys(wanted.Env)) {
		switch {
		case !jobspec.IsShellName(variable):
			problems.Add("env", "has %.100q, but a variable's name is letters, digits and underscores", variable)
		case strings.HasPrefix(variable, "TRAINYARD_") || variable == "CUDA_VISIBLE_DEVICES":
			problems.Add("env."+variable, "is set by Trainyard")
		default:
			checkText("env."+variable, wanted.Env[variable])
		}
	}
	return version, problems
}

func (s *Service) store(ctx context.Context, version *models.RuntimeVersion, content io.Reader) error {
	chunks := &chunkWriter{ctx: ctx, service: s, version: version}
	err := archive.Check(io.TeeReader(content, chunks), version.SHA256, s.Staging)
	if err == nil {
		return chunks.flush()
	}
	var problems jobspec.Problems
	_, damaged := errors.AsType[archive.Damage](err)
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case chunks.err != nil || tooLarge:
		return err
	case errors.Is(err, archive.ErrChecksum):
		problems.Add("sha256", "is not that of what arrived, so the file is damaged or half-copied: %v", err)
	case damaged:
		problems.Add("archive", "cannot be used: %v", err)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return service.BadRequest("the archive did not arrive whole; send it again")
	default:
		return err
	}
	return service.Invalid(problems)
}

// chunkWriter cuts an archive into blobs.
type chunkWriter struct {
	ctx     context.Context
	service *Service
	version *models.RuntimeVersion
	pending []byte
	written int
	err     error
}

func (w *chunkWriter) Write(data []byte) (int, error) {
	if w.version.Size += int64(len(data)); w.version.Size > client.MaxRuntimeBytes {
		w.err = &http.MaxBytesError{Limit: client.MaxRuntimeBytes}
	}
	for rest := data; len(rest) > 0 && w.err == nil; {
		taken := min(chunkBytes-len(w.pending), len(rest))
		if w.pending, rest = append(w.pending, rest[:taken]...), rest[taken:]; len(w.pending) == chunkBytes {
			w.err = w.flush()
		}
	}
	return len(data), w.err
}

func (w *chunkWriter) flush() error {
	if len(w.pending) == 0 {
		return nil
	}
	// The row names a blob before it is put, so that a crash leaves none that nobody knows of.
	if w.written == w.version.Chunks {
		w.version.Chunks, w.version.TouchedAt = w.written+chunksAhead, models.Now()
		if err := w.service.DB.Write(w.ctx, func(tx *models.Tx) error { return tx.SaveRuntimeVersion(w.version) }); err != nil {
			return err
		}
	}
	err := w.service.blobs.Put(w.ctx, map[string][]byte{chunkKey(w.version.ID, w.written): w.pending})
	w.written, w.pending = w.written+1, w.pending[:0]
	return err
}
