-- +goose Up
-- A channel without a workspace is about its user's own jobs.
CREATE TABLE channels (
    id           INTEGER PRIMARY KEY AUTOINCREMENT,
    workspace_id BIGINT REFERENCES workspaces (id) ON DELETE CASCADE,
    user_id      BIGINT NOT NULL REFERENCES users (id) ON DELETE CASCADE,
    name         TEXT NOT NULL,
    kind         TEXT NOT NULL,
    target       TEXT NOT NULL,
    sealed       TEXT NOT NULL,
    events       TEXT NOT NULL,
    long_wait    BIGINT NOT NULL,
    shared_only  BOOLEAN NOT NULL,
    paused       BOOLEAN NOT NULL,
    created_at   DATETIME NOT NULL
);
CREATE UNIQUE INDEX channels_of_workspace ON channels (workspace_id, name);
CREATE UNIQUE INDEX channels_of_user ON channels (user_id, name) WHERE workspace_id IS NULL;

-- The outbox, and the record of what has left it.
CREATE TABLE deliveries (
    id           INTEGER PRIMARY KEY AUTOINCREMENT,
    channel_id   BIGINT NOT NULL REFERENCES channels (id) ON DELETE CASCADE,
    workspace_id BIGINT NOT NULL,
    job_id       BIGINT NOT NULL,
    array_id     BIGINT NOT NULL,
    notification TEXT NOT NULL,
    state        TEXT NOT NULL,
    tries        INTEGER NOT NULL,
    error        TEXT NOT NULL,
    due_at       DATETIME NOT NULL,
    queued_at    DATETIME NOT NULL
);
CREATE INDEX deliveries_by_channel ON deliveries (channel_id, id);
CREATE INDEX deliveries_by_state ON deliveries (state, due_at);

-- What a channel is told only once about a job or an array, until that ends.
CREATE TABLE channel_marks (
    channel_id BIGINT NOT NULL REFERENCES channels (id) ON DELETE CASCADE,
    subject_id BIGINT NOT NULL,
    topic      TEXT NOT NULL,
    PRIMARY KEY (channel_id, subject_id, topic)
);

CREATE TABLE webhook_networks (
    network TEXT NOT NULL PRIMARY KEY
);
