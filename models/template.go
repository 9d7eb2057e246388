package models

import (
	"time"

	"gorm.io/gorm/clause"

	"github.com/trainyard/trainyard/jobspec"
)

// JobTemplate is a spec that is kept for later jobs.
type JobTemplate struct {
	ID          int64
	WorkspaceID int64
	OwnerID     int64
	Name        string
	Shared      bool
	Spec        jobspec.Spec `gorm:"serializer:json"`
	UpdatedAt   time.Time
}

// Templates returns a workspace's templates that are within reach, by name and without their specs.
func (q Queries) Templates(workspaceID int64, reach Reach) ([]JobTemplate, error) {
	return all[JobTemplate](reach.filter(q.orm.Omit("spec").Where("workspace_id = ?", workspaceID)).Order("name, id"))
}

// Template returns a template of a workspace.
func (q Queries) Template(workspaceID, id int64) (*JobTemplate, error) {
	return one[JobTemplate](q.orm.Where("workspace_id = ? AND id = ?", workspaceID, id))
}

// SaveTemplate stores a template, in place of any that its owner has by that name.
func (tx *Tx) SaveTemplate(template *JobTemplate) error {
	template.UpdatedAt = Now()
	return tx.orm.Clauses(clause.OnConflict{
		Columns:   []clause.Column{{Name: "workspace_id"}, {Name: "owner_id"}, {Name: "name"}},
		DoUpdates: clause.AssignmentColumns([]string{"shared", "spec", "updated_at"}),
	}).Create(template).Error
}

// DeleteTemplate deletes a template.
func (tx *Tx) DeleteTemplate(id int64) error { return tx.orm.Delete(&JobTemplate{ID: id}).Error }
