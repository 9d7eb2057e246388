-- +goose Up
-- These are no foreign keys: a folder outlives the job that made it.
ALTER TABLE jobs ADD COLUMN resumes_id BIGINT NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN output_id BIGINT NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN output_owner_id BIGINT NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN output_mixed BOOLEAN NOT NULL DEFAULT FALSE;
CREATE INDEX jobs_by_output ON jobs (output_id) WHERE output_id <> 0;
