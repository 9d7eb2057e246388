-- +goose Up
-- A row is a whole series. One that was read from the logs has the instance ''.
CREATE TABLE metric_series (
    job_id   BIGINT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
    instance TEXT NOT NULL,
    name     TEXT NOT NULL,
    data     BLOB NOT NULL,
    PRIMARY KEY (job_id, instance, name)
);
