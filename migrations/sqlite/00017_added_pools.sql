-- +goose Up
ALTER TABLE pools ADD COLUMN mark TEXT NOT NULL DEFAULT '';
ALTER TABLE pools ADD COLUMN settings TEXT;
ALTER TABLE pools ADD COLUMN sealed TEXT NOT NULL DEFAULT '';
ALTER TABLE pools ADD COLUMN revision BIGINT NOT NULL DEFAULT 0;
ALTER TABLE pools ADD COLUMN start_timeout BIGINT NOT NULL DEFAULT 0;
ALTER TABLE pools ADD COLUMN output_retention BIGINT NOT NULL DEFAULT 0;
ALTER TABLE pools ADD COLUMN needs_image BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE pools ADD COLUMN places BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE pools ADD COLUMN loses_output BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE pools ADD COLUMN output_root TEXT NOT NULL DEFAULT '';
-- A removed pool keeps its row, for the jobs that ran on it.
ALTER TABLE pools ADD COLUMN removed BOOLEAN NOT NULL DEFAULT FALSE;

ALTER TABLE nodes ADD COLUMN foreign_cpus BIGINT NOT NULL DEFAULT 0;
ALTER TABLE nodes ADD COLUMN foreign_memory BIGINT NOT NULL DEFAULT 0;

ALTER TABLE attempts ADD COLUMN in_queue BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE attempts ADD COLUMN placed_at DATETIME;
ALTER TABLE attempts ADD COLUMN pending TEXT NOT NULL DEFAULT '';
ALTER TABLE attempts ADD COLUMN estimated_start DATETIME;
ALTER TABLE attempts ADD COLUMN fault TEXT NOT NULL DEFAULT '';

-- The ids of jobs, workspaces and users are no foreign keys: a folder must be deleted after them.
CREATE TABLE stored_outputs (
    job_id       BIGINT NOT NULL PRIMARY KEY,
    pool_id      BIGINT NOT NULL REFERENCES pools (id),
    workspace_id BIGINT NOT NULL,
    workspace    TEXT NOT NULL,
    owner        TEXT NOT NULL,
    location     TEXT NOT NULL,
    bytes        BIGINT NOT NULL,
    files        BIGINT NOT NULL,
    at_least     BOOLEAN NOT NULL,
    measured_at  DATETIME,
    expired_at   DATETIME,
    cleared      BOOLEAN NOT NULL
);
