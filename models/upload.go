package models

import (
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"
)

// UploadLife is how long an upload that no job refers to can still be submitted.
const UploadLife = 24 * time.Hour

// Uploader is a user in a workspace. Chunks are shared only among one
// uploader's uploads, so that knowing a hash gives no one else its content, nor
// tells them that it is there.
type Uploader struct {
	WorkspaceID int64
	OwnerID     int64
}

func (u Uploader) rows(orm *gorm.DB) *gorm.DB {
	return orm.Where("workspace_id = ? AND owner_id = ?", u.WorkspaceID, u.OwnerID)
}

// Upload is a folder of code, which never changes.
type Upload struct {
	ID string
	Uploader
	// Manifest is the hashes of the chunks that hold its list of files.
	Manifest  []string `gorm:"serializer:json"`
	CreatedAt time.Time
	UsedAt    time.Time
}

// UploadChunk is a piece of a file or of a manifest.
type UploadChunk struct {
	BlobKey string `gorm:"primaryKey"`
	Uploader
	// Hash and Size are those of the bytes before compression.
	Hash string
	Size int64
	// Ready is false while the blob is being stored or deleted.
	Ready  bool
	UsedAt time.Time
}

// The empty check lets the partial index jobs_by_upload apply.
const jobOfUpload = "SELECT 1 FROM jobs WHERE jobs.upload_id = uploads.id AND jobs.upload_id <> ''"

// HasUpload reports whether a user may submit a job with an upload: a fresh one
// of their own, or one that a job of theirs has already.
func (q Queries) HasUpload(workspaceID, userID int64, id string) (bool, error) {
	var count int64
	err := q.orm.Model(&Upload{}).Where("workspace_id = ? AND id = ?", workspaceID, Storable(id)).
		Where("(owner_id = ? AND used_at > ?) OR EXISTS ("+jobOfUpload+" AND ? IN (jobs.owner_id, uploads.owner_id))",
			userID, Now().Add(-UploadLife), userID).Count(&count).Error
	return count > 0, err
}

// Upload returns an upload of a workspace.
func (q Queries) Upload(workspaceID int64, id string) (*Upload, error) {
	return one[Upload](q.orm.Where("workspace_id = ? AND id = ?", workspaceID, id))
}

// Uploads returns a page of an uploader's uploads, in the order of their ids.
func (q Queries) Uploads(who Uploader, afterID string, limit int) ([]Upload, error) {
	return all[Upload](who.rows(q.orm).Where("id > ?", afterID).Order("id").Limit(limit))
}

// PutUpload stores an upload, or renews the one with its id.
func (tx *Tx) PutUpload(upload *Upload) error {
	renew := clause.OnConflict{Columns: []clause.Column{{Name: "id"}}, DoUpdates: clause.AssignmentColumns([]string{"used_at"})}
	return tx.orm.Clauses(renew).Create(upload).Error
}

// RenewUpload starts an upload's life again.
func (tx *Tx) RenewUpload(id string, now time.Time) error {
	return tx.orm.Model(&Upload{}).Where("id = ?", id).Update("used_at", now).Error
}

func unusedUploads(orm *gorm.DB, before time.Time) *gorm.DB {
	return orm.Model(&Upload{}).Where("used_at < ? AND NOT EXISTS ("+jobOfUpload+")", before)
}

// UnusedUploads returns the ids of uploads that no job refers to, and that were last used before a time.
func (q Queries) UnusedUploads(before time.Time, limit int) ([]string, error) {
	var ids []string
	err := unusedUploads(q.orm, before).Limit(limit).Pluck("id", &ids).Error
	return ids, err
}

// DeleteUnusedUploads deletes those of the uploads that are still unused.
func (tx *Tx) DeleteUnusedUploads(ids []string, before time.Time) error {
	return unusedUploads(tx.orm, before).Where("id IN ?", ids).Delete(&Upload{}).Error
}

// ReadyChunks returns an uploader's chunks with these hashes.
func (q Queries) ReadyChunks(who Uploader, hashes []string) ([]UploadChunk, error) {
	return all[UploadChunk](who.rows(q.orm).Where("hash IN ? AND ready", hashes))
}

// CreateChunks records chunks whose blobs are about to be stored.
func (tx *Tx) CreateChunks(chunks []UploadChunk) error {
	return tx.orm.CreateInBatches(chunks, insertBatch).Error
}

// SetChunksReady records that the chunks' blobs are stored.
func (tx *Tx) SetChunksReady(keys []string) error {
	return tx.orm.Model(&UploadChunk{}).Where("blob_key IN ?", keys).Update("ready", true).Error
}

// RenewChunks keeps chunks from being retired, unless they already are.
func (tx *Tx) RenewChunks(keys []string, now time.Time) error {
	return tx.orm.Model(&UploadChunk{}).Where("blob_key IN ? AND ready", keys).Update("used_at", now).Error
}

// UploadersWithOldChunks returns who has chunks that were last used before a time.
func (q Queries) UploadersWithOldChunks(before time.Time) ([]Uploader, error) {
	return all[Uploader](q.orm.Table("upload_chunks").Distinct("workspace_id", "owner_id").Where("used_at < ?", before))
}

// OldChunks returns an uploader's chunks that were last used before a time.
func (q Queries) OldChunks(who Uploader, before time.Time, limit int) ([]UploadChunk, error) {
	return all[UploadChunk](who.rows(q.orm).Where("used_at < ?", before).Limit(limit))
}

// RetireChunks takes out of use those of the chunks that have not been renewed
// since a time, and returns their keys.
func (tx *Tx) RetireChunks(keys []string, before time.Time) ([]string, error) {
	var retired []string
	err := tx.orm.Raw("UPDATE upload_chunks SET ready = false WHERE blob_key IN ? AND used_at < ? RETURNING blob_key", keys, before).
		Scan(&retired).Error
	return retired, err
}

// DeleteChunks forgets retired chunks whose blobs are gone.
func (tx *Tx) DeleteChunks(keys []string) error {
	return tx.orm.Where("blob_key IN ?", keys).Delete(&UploadChunk{}).Error
}
