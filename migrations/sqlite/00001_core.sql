-- +goose Up
CREATE TABLE users (
    id            INTEGER PRIMARY KEY AUTOINCREMENT,
    username      TEXT NOT NULL UNIQUE,
    password_hash TEXT NOT NULL,
    admin         BOOLEAN NOT NULL,
    disabled      BOOLEAN NOT NULL,
    created_at    DATETIME NOT NULL
);

CREATE TABLE sessions (
    id         TEXT NOT NULL PRIMARY KEY,
    user_id    BIGINT NOT NULL REFERENCES users (id) ON DELETE CASCADE,
    key_id     TEXT NOT NULL,
    created_at DATETIME NOT NULL,
    expires_at DATETIME NOT NULL
);
CREATE INDEX sessions_by_user ON sessions (user_id);
CREATE INDEX sessions_by_expiry ON sessions (expires_at);

CREATE TABLE workspaces (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    name        TEXT NOT NULL UNIQUE,
    description TEXT NOT NULL,
    owner_id    BIGINT NOT NULL REFERENCES users (id),
    created_at  DATETIME NOT NULL
);

CREATE TABLE member_roles (
    workspace_id BIGINT NOT NULL REFERENCES workspaces (id) ON DELETE CASCADE,
    user_id      BIGINT NOT NULL REFERENCES users (id) ON DELETE CASCADE,
    role         TEXT NOT NULL,
    PRIMARY KEY (workspace_id, user_id, role)
);
CREATE INDEX member_roles_by_user ON member_roles (user_id);

-- No foreign keys: the record outlives what it is about.
CREATE TABLE audit_entries (
    id           INTEGER PRIMARY KEY AUTOINCREMENT,
    time         DATETIME NOT NULL,
    actor        TEXT NOT NULL,
    address      TEXT NOT NULL,
    workspace_id BIGINT,
    action       TEXT NOT NULL,
    target       TEXT NOT NULL,
    detail       TEXT NOT NULL
);
CREATE INDEX audit_entries_by_workspace ON audit_entries (workspace_id, id);

CREATE TABLE pools (
    id               INTEGER PRIMARY KEY AUTOINCREMENT,
    name             TEXT NOT NULL UNIQUE,
    engine           TEXT NOT NULL,
    host             TEXT NOT NULL,
    allow_unisolated BOOLEAN NOT NULL,
    images           BOOLEAN NOT NULL,
    simulated        BOOLEAN NOT NULL,
    isolation        TEXT NOT NULL,
    error            TEXT NOT NULL,
    created_at       DATETIME NOT NULL
);

CREATE TABLE nodes (
    pool_id     BIGINT NOT NULL REFERENCES pools (id) ON DELETE CASCADE,
    name        TEXT NOT NULL,
    cpus        BIGINT NOT NULL,
    memory      BIGINT NOT NULL,
    gpus        TEXT NOT NULL,
    labels      TEXT NOT NULL,
    unavailable TEXT NOT NULL,
    PRIMARY KEY (pool_id, name)
);

CREATE TABLE quotas (
    workspace_id BIGINT NOT NULL REFERENCES workspaces (id) ON DELETE CASCADE,
    pool_id      BIGINT NOT NULL REFERENCES pools (id) ON DELETE CASCADE,
    PRIMARY KEY (workspace_id, pool_id)
);

CREATE TABLE leases (
    name       TEXT NOT NULL PRIMARY KEY,
    holder     TEXT NOT NULL,
    term       BIGINT NOT NULL,
    expires_at DATETIME NOT NULL
);

CREATE TABLE jobs (
    id              INTEGER PRIMARY KEY AUTOINCREMENT,
    workspace_id    BIGINT NOT NULL REFERENCES workspaces (id),
    owner_id        BIGINT NOT NULL REFERENCES users (id),
    pool_id         BIGINT NOT NULL REFERENCES pools (id),
    name            TEXT NOT NULL,
    folded_name     TEXT NOT NULL DEFAULT '',
    spec            TEXT NOT NULL,
    shared          BOOLEAN NOT NULL,
    priority        INTEGER NOT NULL,
    upload_id       TEXT NOT NULL,
    state           TEXT NOT NULL,
    attempt         INTEGER NOT NULL,
    restarts_used   INTEGER NOT NULL,
    losses          INTEGER NOT NULL,
    waiting         TEXT,
    verdict         TEXT,
    idempotency_key TEXT,
    request_hash    TEXT NOT NULL,
    not_before      DATETIME,
    created_at      DATETIME NOT NULL,
    started_at      DATETIME,
    finished_at     DATETIME
);
CREATE INDEX jobs_by_workspace ON jobs (workspace_id, id);
CREATE INDEX jobs_by_state ON jobs (workspace_id, state, id);
CREATE INDEX jobs_by_owner ON jobs (workspace_id, owner_id, id);
CREATE INDEX jobs_by_upload ON jobs (upload_id) WHERE upload_id <> '';
CREATE INDEX jobs_queued ON jobs (pool_id, id) WHERE state = 'queued';
CREATE UNIQUE INDEX jobs_by_idempotency_key ON jobs (workspace_id, owner_id, idempotency_key)
    WHERE idempotency_key IS NOT NULL;

CREATE TABLE attempts (
    id           INTEGER PRIMARY KEY AUTOINCREMENT,
    job_id       BIGINT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
    workspace_id BIGINT NOT NULL,
    pool_id      BIGINT NOT NULL,
    number       INTEGER NOT NULL,
    outcome      TEXT NOT NULL,
    verdict      TEXT,
    created_at   DATETIME NOT NULL,
    started_at   DATETIME,
    decided_at   DATETIME,
    ended_at     DATETIME,
    UNIQUE (job_id, number)
);
-- A job never runs twice at once.
CREATE UNIQUE INDEX attempts_live ON attempts (job_id) WHERE ended_at IS NULL;

CREATE TABLE instances (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    attempt_id  BIGINT NOT NULL REFERENCES attempts (id) ON DELETE CASCADE,
    name        TEXT NOT NULL,
    role        TEXT NOT NULL,
    role_index  INTEGER NOT NULL,
    rank        INTEGER NOT NULL,
    node        TEXT NOT NULL,
    devices     TEXT NOT NULL,
    gpus        BIGINT NOT NULL,
    cpus        BIGINT NOT NULL,
    memory      BIGINT NOT NULL,
    state       TEXT NOT NULL,
    key_hash    TEXT NOT NULL,
    endpoint    TEXT,
    exit        TEXT,
    drained     BOOLEAN NOT NULL,
    last_notice INTEGER NOT NULL,
    seen_at     DATETIME,
    UNIQUE (attempt_id, name)
);

CREATE TABLE events (
    id       INTEGER PRIMARY KEY AUTOINCREMENT,
    job_id   BIGINT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
    time     DATETIME NOT NULL,
    kind     TEXT NOT NULL,
    attempt  INTEGER NOT NULL,
    instance TEXT NOT NULL,
    message  TEXT NOT NULL
);
CREATE INDEX events_by_job ON events (job_id, id);

CREATE TABLE blobs (
    key  TEXT NOT NULL PRIMARY KEY,
    data BLOB NOT NULL
);
