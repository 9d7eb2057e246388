package models

import (
	"strings"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
)

// RuntimeVersion is one version of named software that jobs load. What it holds never changes.
type RuntimeVersion struct {
	ID            int64
	Name, Version string
	// Ready is false while its archive arrives, and once it is deleted. Nobody sees it then.
	Ready bool
	// DefaultRank orders the versions that have been the default, of which the highest is; 0 is never.
	DefaultRank int
	Kind        client.RuntimeKind
	Path        string
	SHA256      string `gorm:"column:sha256"`
	Size        int64
	// Chunks is at least the number of its blobs.
	Chunks      int
	Env         map[string]string `gorm:"serializer:json"`
	Description string
	CheckScript string
	CheckJobID  *int64
	Author      string
	CreatedAt   time.Time
	// TouchedAt tells an upload that goes on from one that was cut off.
	TouchedAt time.Time
}

// Reference returns NAME/VERSION.
func (v *RuntimeVersion) Reference() string { return v.Name + "/" + v.Version }

// RuntimeVersions returns every version that is ready, by name and then the newest first.
func (q Queries) RuntimeVersions() ([]RuntimeVersion, error) {
	return all[RuntimeVersion](q.orm.Where("ready").Order("name, id DESC"))
}

// RuntimeVersion returns one that is ready, by its id.
func (q Queries) RuntimeVersion(id int64) (*RuntimeVersion, error) {
	return one[RuntimeVersion](q.orm.Where("ready AND id = ?", id))
}

// Runtime returns the version that NAME or NAME/VERSION stands for today.
func (q Queries) Runtime(reference string) (*RuntimeVersion, error) {
	return findRuntime(q.orm, reference)
}

// KeepRuntime is Runtime, and keeps the version from being deleted until the commit.
func (tx *Tx) KeepRuntime(reference string) (*RuntimeVersion, error) {
	return findRuntime(tx.orm.Clauses(clause.Locking{Strength: clause.LockingStrengthShare}), reference)
}

func findRuntime(query *gorm.DB, reference string) (*RuntimeVersion, error) {
	if !jobspec.IsRuntime(reference) {
		return nil, ErrNotFound
	}
	name, version := jobspec.SplitRuntime(reference)
	if query = query.Where("ready AND name = ?", name); version != "" {
		query = query.Where("version = ?", version)
	}
	return one[RuntimeVersion](query.Order("default_rank DESC, id"))
}

// LockRuntime returns a runtime's versions, the oldest first, and holds them until the commit.
func (tx *Tx) LockRuntime(name string) ([]RuntimeVersion, error) {
	return all[RuntimeVersion](tx.locked().Where("ready AND name = ?", Storable(name)).Order("id"))
}

// CreateRuntimeVersion stores a new one.
func (tx *Tx) CreateRuntimeVersion(version *RuntimeVersion) error {
	version.TouchedAt = Now()
	return tx.orm.Create(version).Error
}

// SaveRuntimeVersion stores what can change. It returns ErrDuplicate if the name
// is taken, and ErrNotFound if the version has been swept away.
func (tx *Tx) SaveRuntimeVersion(version *RuntimeVersion) error {
	result := tx.orm.Model(version).Where("ready OR touched_at > ?", swept).
		Select("ready", "default_rank", "size", "chunks", "check_job_id", "touched_at").Updates(version)
	if result.Error == nil && result.RowsAffected == 0 {
		return ErrNotFound
	}
	return result.Error
}

// swept is the TouchedAt of a version whose blobs may be deleted.
var swept = time.Unix(0, 0).UTC()

// DiscardRuntimeVersion hides a version, and gives it up to be swept away.
func (tx *Tx) DiscardRuntimeVersion(id int64) error {
	return tx.orm.Model(&RuntimeVersion{ID: id}).Updates(map[string]any{"ready": false, "touched_at": swept}).Error
}

// DiscardStaleUploads gives up the uploads that have not been heard of since a time.
func (tx *Tx) DiscardStaleUploads(since time.Time) error {
	return tx.orm.Model(&RuntimeVersion{}).Where("NOT ready AND touched_at < ?", since).Update("touched_at", swept).Error
}

// UnreadyRuntimeVersions returns those that are discarded, and says whether there are uploads besides.
func (q Queries) UnreadyRuntimeVersions() (discarded []RuntimeVersion, uploads bool, err error) {
	rows, err := all[RuntimeVersion](q.orm.Where("NOT ready"))
	for _, row := range rows {
		if row.TouchedAt.Equal(swept) {
			discarded = append(discarded, row)
		}
	}
	return discarded, len(discarded) < len(rows), err
}

// DeleteRuntimeVersion forgets one whose blobs are gone.
func (tx *Tx) DeleteRuntimeVersion(id int64) error {
	return tx.orm.Delete(&RuntimeVersion{ID: id}).Error
}

// JobsWithRuntimes returns the jobs that have not ended and name or have loaded any runtime, with only their id, spec and runtimes.
func (q Queries) JobsWithRuntimes() ([]Job, error) {
	return all[Job](q.orm.Select("id", "spec", "runtimes").
		Where("finished_at IS NULL AND (runtimes IS NOT NULL OR spec LIKE ?)", `%"runtimes":%`).Order("id"))
}

// Kept returns a reference with the version that the job has loaded of it, if it names none and the job has one.
func (j *Job) Kept(reference string) string {
	for _, loaded := range j.Runtimes {
		if strings.HasPrefix(loaded, reference+"/") {
			return loaded
		}
	}
	return reference
}

// SaveRuntimes stores those of a locked job.
func (tx *Tx) SaveRuntimes(job *Job) error {
	tx.Notify(JobTopic(job.ID))
	return tx.orm.Model(job).Select("runtimes").Updates(job).Error
}
