-- +goose Up
ALTER TABLE pools ADD COLUMN shares_gpus BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE pools ADD COLUMN fifo BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE pools ADD COLUMN min_run_time BIGINT;
ALTER TABLE pools ADD COLUMN max_preempt_grace BIGINT;
ALTER TABLE pools ADD COLUMN domain_label TEXT NOT NULL DEFAULT '';

ALTER TABLE quotas ADD COLUMN gpus BIGINT NOT NULL DEFAULT 0;
ALTER TABLE quotas ADD COLUMN cpus BIGINT NOT NULL DEFAULT 0;
ALTER TABLE quotas ADD COLUMN memory BIGINT NOT NULL DEFAULT 0;
ALTER TABLE quotas ADD COLUMN max_gpus BIGINT;
ALTER TABLE quotas ADD COLUMN max_cpus BIGINT;
ALTER TABLE quotas ADD COLUMN max_memory BIGINT;
ALTER TABLE quotas ADD COLUMN max_user_gpus BIGINT;
ALTER TABLE quotas ADD COLUMN max_job_gpus BIGINT;
ALTER TABLE quotas ADD COLUMN max_run_time BIGINT;
CREATE INDEX quotas_by_pool ON quotas (pool_id);

ALTER TABLE attempts ADD COLUMN grace BIGINT NOT NULL DEFAULT 0;

-- One row a pool: the head's start moves every other job's place.
CREATE TABLE queues (
    pool_id BIGINT NOT NULL PRIMARY KEY REFERENCES pools (id) ON DELETE CASCADE,
    carry   TEXT NOT NULL,
    waits   TEXT NOT NULL
);

CREATE TABLE past_uses (
    pool_id      BIGINT NOT NULL REFERENCES pools (id) ON DELETE CASCADE,
    workspace_id BIGINT NOT NULL REFERENCES workspaces (id) ON DELETE CASCADE,
    gpus         DOUBLE PRECISION NOT NULL,
    measured_at  TIMESTAMPTZ NOT NULL,
    PRIMARY KEY (pool_id, workspace_id)
);

-- Names and not keys: the hours outlive the jobs, workspaces and pools.
CREATE TABLE gpu_hours (
    hour         TIMESTAMPTZ NOT NULL,
    workspace_id BIGINT NOT NULL,
    workspace    TEXT NOT NULL,
    username     TEXT NOT NULL,
    pool         TEXT NOT NULL,
    hours        DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (hour, workspace_id, username, pool)
);
CREATE INDEX gpu_hours_by_workspace ON gpu_hours (workspace_id, hour);
