-- +goose Up
CREATE TABLE maintenances (
    id          INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
    pool_id     BIGINT NOT NULL REFERENCES pools (id) ON DELETE CASCADE,
    kind        TEXT NOT NULL,
    nodes       TEXT,
    reason      TEXT NOT NULL,
    state       TEXT NOT NULL,
    author      TEXT NOT NULL,
    check_error TEXT NOT NULL,
    starts_at   DATETIME NOT NULL,
    deadline    DATETIME,
    ends_at     DATETIME,
    created_at  DATETIME NOT NULL,
    quiet_at    DATETIME,
    ended_at    DATETIME
);
CREATE INDEX maintenances_by_pool ON maintenances (pool_id, id);
CREATE INDEX maintenances_open ON maintenances (pool_id, id) WHERE ended_at IS NULL;

ALTER TABLE storages ADD COLUMN write_speed BIGINT NOT NULL DEFAULT 0;
ALTER TABLE storages ADD COLUMN measured_at DATETIME;

CREATE TABLE runtime_versions (
    id           INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
    name         TEXT NOT NULL,
    version      TEXT NOT NULL,
    ready        BOOLEAN NOT NULL,
    default_rank INTEGER NOT NULL,
    kind         TEXT NOT NULL,
    path         TEXT NOT NULL,
    sha256       TEXT NOT NULL,
    size         BIGINT NOT NULL,
    chunks       INTEGER NOT NULL,
    env          TEXT,
    description  TEXT NOT NULL,
    check_script TEXT NOT NULL,
    check_job_id BIGINT REFERENCES jobs (id) ON DELETE SET NULL,
    author       TEXT NOT NULL,
    created_at   DATETIME NOT NULL,
    touched_at   DATETIME NOT NULL
);
-- A version that is on its way in or out takes no name.
CREATE UNIQUE INDEX runtime_versions_by_name ON runtime_versions (name, version) WHERE ready;

ALTER TABLE jobs ADD COLUMN runtimes TEXT;
