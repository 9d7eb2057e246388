-- +goose Up
-- A service account is a user that belongs to a workspace. A user of single
-- sign-on is known by issuer and subject.
ALTER TABLE users ADD COLUMN home_workspace_id BIGINT REFERENCES workspaces (id) ON DELETE CASCADE;
ALTER TABLE users ADD COLUMN issuer TEXT NOT NULL DEFAULT '';
ALTER TABLE users ADD COLUMN subject TEXT NOT NULL DEFAULT '';
CREATE UNIQUE INDEX users_by_identity ON users (issuer, subject) WHERE issuer <> '';
CREATE INDEX users_by_workspace ON users (home_workspace_id);

ALTER TABLE sessions ADD COLUMN refresh_hash TEXT NOT NULL DEFAULT '';
CREATE INDEX sessions_by_refresh_hash ON sessions (refresh_hash);

ALTER TABLE jobs ADD COLUMN confined BOOLEAN NOT NULL DEFAULT FALSE;

CREATE TABLE api_tokens (
    id           INTEGER PRIMARY KEY AUTOINCREMENT,
    user_id      BIGINT NOT NULL REFERENCES users (id) ON DELETE CASCADE,
    parent_id    BIGINT REFERENCES api_tokens (id) ON DELETE CASCADE,
    name         TEXT NOT NULL,
    hash         TEXT NOT NULL UNIQUE,
    read_only    BOOLEAN NOT NULL,
    workspace_id BIGINT REFERENCES workspaces (id) ON DELETE CASCADE,
    created_at   DATETIME NOT NULL,
    expires_at   DATETIME NOT NULL,
    last_used_at DATETIME
);
CREATE INDEX api_tokens_by_user ON api_tokens (user_id);
CREATE INDEX api_tokens_by_parent ON api_tokens (parent_id);

-- The roles that single sign-on gave, and so may take away.
CREATE TABLE mapped_roles (
    user_id      BIGINT NOT NULL REFERENCES users (id) ON DELETE CASCADE,
    workspace_id BIGINT NOT NULL REFERENCES workspaces (id) ON DELETE CASCADE,
    role         TEXT NOT NULL,
    PRIMARY KEY (user_id, workspace_id, role)
);
