package jobs

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/scheduler"
	"github.com/trainyard/trainyard/service"
)

// maxKeyLength is room for any UUID, hash or build number.
const maxKeyLength = 255

// submission is a job on its way in.
type submission struct {
	spec jobspec.Spec
	key  string
	// original is the job that this one is a clone of, or resumes.
	original *models.Job
	// exact says that it also runs the original's commit.
	exact bool
	// resumes says that it also takes over the original's output folder.
	resumes bool
	// orphan marks a clone whose original is gone, so that its author is unknown.
	orphan bool
}

// Submit queues a job, or an array of them and returns the first. A second call with the same idempotency key and spec
// returns the first call's job.
func (s *Service) Submit(ctx context.Context, caller rbac.Caller, workspace string, spec jobspec.Spec, idempotencyKey string) (client.Job, error) {
	grant, err := service.EnterWith(s.db.Read(ctx), caller, workspace, rbac.CreateJobs)
	if err != nil {
		return client.Job{}, err
	}
	return s.submit(ctx, grant, submission{spec: spec, key: idempotencyKey})
}

// Clone queues a copy of a job, as the caller's own. With no spec the copy has
// that of CloneSpec. A spec may keep the job's code.
func (s *Service) Clone(ctx context.Context, caller rbac.Caller, ref service.JobRef, spec *jobspec.Spec, idempotencyKey string) (client.Job, error) {
	original, grant, err := service.FindJob(s.db.Read(ctx), caller, ref, rbac.ReadJobs)
	if err != nil {
		return client.Job{}, err
	}
	if !grant.Has(rbac.CreateJobs) {
		return client.Job{}, service.MissingRight(rbac.CreateJobs)
	}
	exact := spec == nil
	if exact {
		spec = &jobspec.Spec{}
		if *spec, err = cloneSpec(s.db.Read(ctx), grant, original); err != nil {
			return client.Job{}, err
		}
	}
	return s.submit(ctx, grant, submission{spec: *spec, key: idempotencyKey, original: original, exact: exact})
}

// CloneOfDeleted is Submit for a spec that was copied from a job that no longer exists.
func (s *Service) CloneOfDeleted(ctx context.Context, caller rbac.Caller, workspace string, spec jobspec.Spec, idempotencyKey string) (client.Job, error) {
	grant, err := service.EnterWith(s.db.Read(ctx), caller, workspace, rbac.CreateJobs)
	if err != nil {
		return client.Job{}, err
	}
	return s.submit(ctx, grant, submission{spec: spec, key: idempotencyKey, orphan: true})
}

// confined keeps an account admin's trust from what someone else wrote.
func (in submission) confined(caller rbac.Caller) bool {
	borrowed := in.original != nil && (in.original.OwnerID != caller.UserID || in.original.Confined || in.resumes && in.original.OutputMixed)
	return borrowed || in.orphan || caller.Limits.Confined()
}

// describe returns the audit log's action, and the message of the job's first event.
func (in submission) describe(caller rbac.Caller, job *models.Job) (action, message string) {
	action, message = "job.submit", "Submitted by "+caller.Username
	if in.resumes {
		action, message = "job.resume", fmt.Sprintf("%s, resuming job %d with its output folder", message, in.original.ID)
	} else if in.original != nil {
		action, message = "job.clone", fmt.Sprintf("%s, as a clone of job %d", message, in.original.ID)
	}
	if caller.Admin && job.Confined {
		message += "; it may hold someone else's work, so it sees only what a member's job does"
	}
	return action, message
}

func (s *Service) submit(ctx context.Context, grant *rbac.Grant, in submission) (client.Job, error) {
	q := s.db.Read(ctx)
	if len(in.key) > maxKeyLength || in.key != models.Storable(in.key) {
		return client.Job{}, service.BadRequest("the idempotency key must be text of at most %d bytes", maxKeyLength)
	}
	// A repeat is answered before it is checked: the pool may have changed since.
	if earlier, err := in.earlier(q, grant); !errors.Is(err, models.ErrNotFound) {
		return viewOne(q, grant, earlier, err)
	}
	job, err := in.admit(q, grant, in.spec.Validate())
	if err != nil {
		return client.Job{}, err
	}

	err = s.db.Write(ctx, func(tx *models.Tx) error {
		if in.resumes {
			if err := takeFolder(tx, grant, in.original, job); err != nil {
				return err
			}
		}
		action, message := in.describe(grant.Caller, job)
		if err := scheduler.Enqueue(tx, job, message); err != nil {
			return err
		}
		return service.AuditIn(tx, grant, action, target(job), job.Name)
	})
	if errors.Is(err, models.ErrAssetGone) {
		return client.Job{}, service.Conflict("asset_gone", "%v", err)
	}
	if errors.Is(err, models.ErrDuplicate) || client.HasStatus(err, http.StatusConflict) {
		// A concurrent call with the same key may have won, and taken the folder too.
		if earlier, err := in.earlier(q, grant); !errors.Is(err, models.ErrNotFound) {
			return viewOne(q, grant, earlier, err)
		}
	}
	if errors.Is(err, scheduler.ErrPoolRemoved) {
		return client.Job{}, service.Conflict("pool_removed", "%v; choose another", err)
	}
	if in.resumes || job.Spec.Pool != models.LocalPool {
		return viewOne(q, grant, job, err)
	}
	if err != nil {
		return client.Job{}, err
	}
	return view(grant, job, grant.Caller.Username, nil), nil
}

// earlier returns the job that has this submission's key, or models.ErrNotFound.
func (in submission) earlier(q models.Queries, grant *rbac.Grant) (*models.Job, error) {
	if in.key == "" {
		return nil, models.ErrNotFound
	}
	job, err := q.JobWithKey(grant.Workspace.ID, grant.Caller.UserID, in.key)
	if err == nil && job.RequestHash != in.hash() {
		return nil, service.Refuse(http.StatusUnprocessableEntity, "idempotency_key_reused",
			"this idempotency key was used for job %d, with another spec; use a new key for a new job", job.ID)
	}
	return job, err
}

// hash stands for what was asked. A spec that the server derived is no part of that.
func (in submission) hash() string {
	var asked any = in.spec
	if in.resumes && in.exact {
		asked = in.original.ID
	} else if in.resumes {
		asked = []any{in.original.ID, in.spec}
	}
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(asked) // neither a spec nor a hash can fail
	return hex.EncodeToString(hash.Sum(nil))
}

// admit returns the job to store, or else the spec's own problems and all further ones.
func (in submission) admit(q models.Queries, grant *rbac.Grant, problems jobspec.Problems) (*models.Job, error) {
	spec := withDefaults(in.spec, grant.Workspace.Defaults)
	flagged := func(prefix string) bool {
		return slices.ContainsFunc(problems, func(p jobspec.Problem) bool { return strings.HasPrefix(p.Field, prefix) })
	}
	if !flagged("priority") {
		checkPriority(grant, spec.Priority, &problems)
	}
	checkArray(spec, &problems)
	if !flagged("depends_on") {
		var err error
		if spec.DependsOn, err = resolveDependencies(q, grant, spec, &problems); err != nil {
			return nil, err
		}
	}
	if !flagged("depends_on") {
		if err := checkDependencies(q, grant, spec.DependsOn, &problems); err != nil {
			return nil, err
		}
	}
	if spec.Code != "" && !flagged("code") && (in.original == nil || in.original.UploadID != spec.Code) {
		found, err := q.HasUpload(grant.Workspace.ID, grant.Caller.UserID, spec.Code)
		if err != nil {
			return nil, err
		}
		if !found {
			problems.Add("code", "names no upload of yours in this workspace; upload the folder again")
		}
	}

	pool, err := choosePool(q, grant, spec.Pool, &problems)
	if err != nil {
		return nil, err
	}
	if pool == nil {
		return nil, problems
	}
	spec.Pool = pool.Name
	job := &models.Job{
		WorkspaceID: grant.Workspace.ID, OwnerID: grant.Caller.UserID, PoolID: pool.ID, Name: spec.Name, Spec: spec,
		Shared: spec.Visibility == jobspec.Shared, Priority: spec.Priority, UploadID: spec.Code, Confined: in.confined(grant.Caller),
	}
	sized := !flagged("roles") && !flagged("node_labels") && !flagged("exclude_nodes")
	checkPool(pool, grant.Caller.Admin && !job.Confined, spec, &problems)
	if in.resumes {
		checkResumable(in.original, job, &problems)
	}
	if err := bindInputs(q, grant, pool, job, &problems); err != nil {
		return nil, err
	}
	checkImages(pool, job.Spec, &problems)
	if err := errors.Join(checkBuckets(q, job, &problems), sizeWholeNodes(q, job)); err != nil {
		return nil, err
	}
	if in.exact && in.original.Inputs.Code == job.Inputs.Code {
		job.CodeCommit = in.original.CodeCommit
	}
	if err := checkLimits(q, pool, job, sized, &problems); err != nil {
		return nil, err
	}
	if len(problems) > 0 {
		return nil, problems
	}
	if in.key != "" {
		job.IdempotencyKey, job.RequestHash = &in.key, in.hash()
	}
	return job, nil
}
