-- +goose Up
ALTER TABLE jobs ADD COLUMN avoid_nodes TEXT;

ALTER TABLE attempts ADD COLUMN progressed BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE attempts ADD COLUMN alert TEXT;
ALTER TABLE attempts ADD COLUMN stacks_round INTEGER NOT NULL DEFAULT 0;
ALTER TABLE attempts ADD COLUMN stacks_asked_at TIMESTAMPTZ;

ALTER TABLE instances ADD COLUMN activity TEXT;
ALTER TABLE instances ADD COLUMN stacks_round INTEGER NOT NULL DEFAULT 0;

-- An instance's latest answer only.
CREATE TABLE instance_stacks (
    instance_id BIGINT NOT NULL PRIMARY KEY REFERENCES instances (id) ON DELETE CASCADE,
    processes   TEXT NOT NULL
);

-- No key to the job: deleting it does not clear the node.
CREATE TABLE node_faults (
    attempt_id BIGINT NOT NULL PRIMARY KEY,
    pool_id    BIGINT NOT NULL REFERENCES pools (id) ON DELETE CASCADE,
    node       TEXT NOT NULL,
    user_id    BIGINT NOT NULL,
    cause      TEXT NOT NULL,
    time       TIMESTAMPTZ NOT NULL
);
CREATE INDEX node_faults_by_pool ON node_faults (pool_id, time);
