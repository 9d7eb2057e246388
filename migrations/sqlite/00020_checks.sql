-- +goose Up
ALTER TABLE pools ADD COLUMN check_settings TEXT;

CREATE TABLE checks (
    id         INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT,
    pool_id    BIGINT NOT NULL REFERENCES pools (id) ON DELETE CASCADE,
    nodes      TEXT,
    settings   TEXT,
    author     TEXT NOT NULL,
    progress   TEXT NOT NULL,
    result     TEXT NOT NULL,
    report     TEXT,
    created_at DATETIME NOT NULL,
    ended_at   DATETIME
);
CREATE INDEX checks_by_pool ON checks (pool_id, id);

CREATE TABLE probes (
    job_id   BIGINT NOT NULL PRIMARY KEY REFERENCES jobs (id) ON DELETE CASCADE,
    check_id BIGINT NOT NULL REFERENCES checks (id) ON DELETE CASCADE,
    step     TEXT NOT NULL,
    answered INTEGER NOT NULL,
    answer   TEXT NOT NULL
);
CREATE INDEX probes_by_check ON probes (check_id);
