-- +goose Up
-- No foreign keys: a cascade would drop the rows and leak their blobs. What a
-- deleted workspace leaves is collected like anything else that no job uses.
CREATE TABLE uploads (
    id           TEXT NOT NULL PRIMARY KEY,
    workspace_id BIGINT NOT NULL,
    owner_id     BIGINT NOT NULL,
    manifest     TEXT NOT NULL,
    created_at   DATETIME NOT NULL,
    used_at      DATETIME NOT NULL
);
CREATE INDEX uploads_by_owner ON uploads (workspace_id, owner_id, id);

-- A hash is not unique: two requests may store the same bytes at once.
CREATE TABLE upload_chunks (
    blob_key     TEXT NOT NULL PRIMARY KEY,
    workspace_id BIGINT NOT NULL,
    owner_id     BIGINT NOT NULL,
    hash         TEXT NOT NULL,
    size         BIGINT NOT NULL,
    ready        BOOLEAN NOT NULL,
    used_at      DATETIME NOT NULL
);
CREATE INDEX upload_chunks_by_hash ON upload_chunks (workspace_id, owner_id, hash);
