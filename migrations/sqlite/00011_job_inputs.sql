-- +goose Up
ALTER TABLE jobs ADD COLUMN inputs TEXT NOT NULL DEFAULT '{}';
ALTER TABLE jobs ADD COLUMN code_commit TEXT NOT NULL DEFAULT '';

CREATE TABLE job_tags (
    job_id BIGINT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
    tag    TEXT NOT NULL,
    PRIMARY KEY (job_id, tag)
);
CREATE INDEX job_tags_by_tag ON job_tags (tag, job_id);

CREATE TABLE job_templates (
    id           INTEGER PRIMARY KEY AUTOINCREMENT,
    workspace_id BIGINT NOT NULL REFERENCES workspaces (id) ON DELETE CASCADE,
    owner_id     BIGINT NOT NULL REFERENCES users (id) ON DELETE CASCADE,
    name         TEXT NOT NULL,
    shared       BOOLEAN NOT NULL,
    spec         TEXT NOT NULL,
    updated_at   DATETIME NOT NULL
);
CREATE UNIQUE INDEX job_templates_by_name ON job_templates (workspace_id, owner_id, name);
