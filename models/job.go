package models

import (
	"time"

	"gorm.io/gorm"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
)

// Job is a submitted spec and its state.
type Job struct {
	ID          int64
	WorkspaceID int64
	OwnerID     int64
	PoolID      int64
	Name        string
	// FoldedName is for filters. SQLite, and Postgres in the C locale, know the
	// case of ASCII letters only.
	FoldedName string
	// Spec has its defaults, and never changes. Shared and Priority start as
	// copies from it.
	Spec     jobspec.Spec `gorm:"serializer:json"`
	Shared   bool
	Priority int
	UploadID string
	Inputs   Inputs `gorm:"serializer:json"`
	// Given are the assets of a new job's Inputs, as they were found.
	Given []*Asset `gorm:"-"`
	// CodeCommit is the commit that the job runs, once a runner has fetched it.
	CodeCommit string
	// Runtimes are those that it has loaded, each as NAME/VERSION.
	Runtimes []string `gorm:"serializer:json"`
	Element
	// ResumesID is the job that this one resumes, or 0.
	ResumesID int64
	SharedOutput
	// Confined marks a job that came by a token for one workspace, or whose code or
	// output folder is someone else's work. It never runs with an account admin's trust.
	Confined bool

	State client.JobState
	// Attempt is the number of the latest attempt, or 0 before the first.
	Attempt      int
	RestartsUsed int
	// Losses counts attempts that lost a node, which use up no restart.
	Losses int
	// Waiting is why the job was queued. Its pool's Queue has what holds since.
	Waiting *client.Waiting `gorm:"serializer:json"`
	Verdict *client.Verdict `gorm:"serializer:json"`
	// AvoidNodes are those that its earlier attempts cast suspicion on.
	AvoidNodes []string `gorm:"serializer:json"`
	// NotBefore holds back a retry.
	NotBefore *time.Time

	IdempotencyKey *string
	RequestHash    string

	CreatedAt  time.Time
	StartedAt  *time.Time
	FinishedAt *time.Time
}

// Reach is which of a workspace's jobs or assets someone may act on.
type Reach struct {
	UserID int64
	Own    bool
	Shared bool
	All    bool
}

// Includes reports whether something with this owner and visibility is within reach.
func (r Reach) Includes(ownerID int64, shared bool) bool {
	return r.All || r.Own && ownerID == r.UserID || r.Shared && shared
}

// parts returns reaches that add up to this one, and whose filters have no OR.
func (r Reach) parts() (parts []Reach) {
	if r.All {
		return []Reach{r}
	}
	if r.Own {
		parts = append(parts, Reach{UserID: r.UserID, Own: true})
	}
	if r.Shared {
		parts = append(parts, Reach{Shared: true})
	}
	return parts
}

// filter is Includes in SQL.
func (r Reach) filter(query *gorm.DB) *gorm.DB {
	switch {
	case r.All:
		return query
	case r.Own && r.Shared:
		return query.Where("(owner_id = ? OR shared)", r.UserID)
	case r.Own:
		return query.Where("owner_id = ?", r.UserID)
	case r.Shared:
		return query.Where("shared")
	default:
		return query.Where("1 = 0")
	}
}

// Job returns a job of a workspace.
func (q Queries) Job(workspaceID, id int64) (*Job, error) {
	return one[Job](q.orm.Where("workspace_id = ? AND id = ?", workspaceID, id))
}

// JobsByID returns jobs of any workspace. It is for the scheduler, which acts for nobody.
func (q Queries) JobsByID(ids []int64) ([]Job, error) {
	return allIn[Job](q.orm, "id", ids)
}

// JobWithKey returns the job that a user submitted under an idempotency key.
func (q Queries) JobWithKey(workspaceID, ownerID int64, key string) (*Job, error) {
	return one[Job](q.orm.Where("workspace_id = ? AND owner_id = ? AND idempotency_key = ?", workspaceID, ownerID, key))
}

// QueuedJob is the part of a queued job that can change, and its array.
type QueuedJob struct {
	ID         int64
	ArrayID    int64
	ArrayIndex int
	Attempt    int
	Priority   int
	NotBefore  *time.Time
}

// QueuedJobs returns a pool's queued jobs, oldest first.
func (q Queries) QueuedJobs(poolID int64) ([]QueuedJob, error) {
	// The state is spelled out so that the partial index applies.
	return all[QueuedJob](q.orm.Table("jobs").Select("id", "array_id", "array_index", "attempt", "priority", "not_before").
		Where("pool_id = ? AND state = 'queued'", poolID).Order("id"))
}

// LatestSpecs returns the specs of a pool's latest jobs.
func (q Queries) LatestSpecs(poolID int64, limit int) ([]jobspec.Spec, error) {
	jobs, err := all[Job](q.orm.Select("spec").Where("pool_id = ?", poolID).Order("id DESC").Limit(limit))
	specs := make([]jobspec.Spec, len(jobs))
	for i := range jobs {
		specs[i] = jobs[i].Spec
	}
	return specs, err
}

// CreateJob stores a new job, or returns ErrDuplicate if its idempotency key is taken.
func (tx *Tx) CreateJob(job *Job) error {
	job.FoldedName = foldCase(job.Name)
	if err := tx.orm.Create(job).Error; err != nil {
		return err
	}
	return tx.storeInputs(job)
}

// LockJob returns a job and holds it until the commit. The lock also guards the
// job's attempts and instances: take it before changing any of them.
func (tx *Tx) LockJob(id int64) (*Job, error) { return one[Job](tx.locked().Where("id = ?", id)) }

// SaveJob stores the state of a locked job.
func (tx *Tx) SaveJob(job *Job) error {
	tx.Notify(JobTopic(job.ID))
	return tx.orm.Model(job).Select("shared", "priority", "state", "attempt", "restarts_used", "losses", "waiting", "verdict",
		"avoid_nodes", "not_before", "started_at", "finished_at").Updates(job).Error
}

// DeleteJob deletes a locked job, with every row that belongs to it.
func (tx *Tx) DeleteJob(id int64) error {
	tx.Notify(JobTopic(id))
	return tx.orm.Delete(&Job{ID: id}).Error
}
