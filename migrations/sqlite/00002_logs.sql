-- +goose Up
-- Times of lines are Unix microseconds, as in the blocks themselves.
CREATE TABLE log_sources (
    id         INTEGER PRIMARY KEY AUTOINCREMENT,
    job_id     BIGINT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
    attempt    INTEGER NOT NULL,
    instance   TEXT NOT NULL,
    revision   BIGINT NOT NULL,
    next_line  BIGINT NOT NULL,
    first_time BIGINT NOT NULL,
    last_time  BIGINT NOT NULL,
    bytes      BIGINT NOT NULL,
    missing    BIGINT NOT NULL,
    open_lines BLOB,
    UNIQUE (job_id, attempt, instance)
);

CREATE TABLE log_blocks (
    source_id      BIGINT NOT NULL REFERENCES log_sources (id) ON DELETE CASCADE,
    first_line     BIGINT NOT NULL,
    lines          INTEGER NOT NULL,
    bytes          INTEGER NOT NULL,
    first_time     BIGINT NOT NULL,
    last_time      BIGINT NOT NULL,
    missing_before BIGINT NOT NULL,
    summary        BLOB,
    bloom          BLOB,
    PRIMARY KEY (source_id, first_line)
);

-- Bodies lie apart, so that a search of the summaries reads few pages.
CREATE TABLE log_bodies (
    source_id  BIGINT NOT NULL,
    first_line BIGINT NOT NULL,
    data       BLOB NOT NULL,
    PRIMARY KEY (source_id, first_line),
    FOREIGN KEY (source_id, first_line) REFERENCES log_blocks (source_id, first_line) ON DELETE CASCADE
);

CREATE TABLE log_settings (
    workspace_id   BIGINT NOT NULL PRIMARY KEY REFERENCES workspaces (id) ON DELETE CASCADE,
    retention_days INTEGER NOT NULL,
    max_job_bytes  BIGINT NOT NULL
);
