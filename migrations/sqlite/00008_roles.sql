-- +goose Up
-- A custom role, or a workspace's own highest priority for a built-in one.
CREATE TABLE roles (
    workspace_id BIGINT NOT NULL REFERENCES workspaces (id) ON DELETE CASCADE,
    name         TEXT NOT NULL,
    description  TEXT NOT NULL,
    levels       TEXT NOT NULL,
    max_priority BIGINT NOT NULL,
    PRIMARY KEY (workspace_id, name)
);

ALTER TABLE audit_entries ADD COLUMN workspace TEXT NOT NULL DEFAULT '';
ALTER TABLE audit_entries ADD COLUMN refused BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE audit_entries ADD COLUMN repeats BIGINT NOT NULL DEFAULT 0;
CREATE INDEX audit_entries_refused_by_actor ON audit_entries (actor, id) WHERE refused;
