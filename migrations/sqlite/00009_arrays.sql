-- +goose Up
ALTER TABLE jobs ADD COLUMN array_id BIGINT NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN array_index INTEGER NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN array_size INTEGER NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN array_cap INTEGER NOT NULL DEFAULT 0;
CREATE INDEX jobs_by_array ON jobs (array_id, state) WHERE array_id <> 0;

-- How a deleted job ended, for the jobs that depend on it or on its array.
CREATE TABLE deleted_jobs (
    id           BIGINT PRIMARY KEY,
    workspace_id BIGINT NOT NULL REFERENCES workspaces (id) ON DELETE CASCADE,
    array_id     BIGINT NOT NULL,
    state        TEXT NOT NULL
);
CREATE INDEX deleted_jobs_by_array ON deleted_jobs (array_id) WHERE array_id <> 0;
