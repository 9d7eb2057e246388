-- +goose Up
-- What a queue, a bucket or an accelerator in a job file stands for.
CREATE TABLE mappings (
    kind   TEXT NOT NULL,
    name   TEXT NOT NULL,
    target TEXT NOT NULL,
    PRIMARY KEY (kind, name)
);

-- For the jobs that depend on one index of an array. It is -1 where it was not kept.
ALTER TABLE deleted_jobs ADD COLUMN array_index INTEGER NOT NULL DEFAULT -1;
