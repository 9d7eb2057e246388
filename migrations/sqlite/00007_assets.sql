-- +goose Up
CREATE TABLE storages (
    id          INTEGER PRIMARY KEY AUTOINCREMENT,
    name        TEXT NOT NULL UNIQUE,
    kind        TEXT NOT NULL,
    source      TEXT NOT NULL,
    mount_path  TEXT NOT NULL,
    read_only   BOOLEAN NOT NULL,
    description TEXT NOT NULL,
    created_at  DATETIME NOT NULL
);

CREATE TABLE storage_grants (
    workspace_id BIGINT NOT NULL REFERENCES workspaces (id) ON DELETE CASCADE,
    storage_id   BIGINT NOT NULL REFERENCES storages (id) ON DELETE CASCADE,
    folder       TEXT NOT NULL,
    read_only    BOOLEAN NOT NULL,
    open         BOOLEAN NOT NULL,
    PRIMARY KEY (workspace_id, storage_id)
);

CREATE TABLE assets (
    id           INTEGER PRIMARY KEY AUTOINCREMENT,
    workspace_id BIGINT NOT NULL REFERENCES workspaces (id) ON DELETE CASCADE,
    kind         TEXT NOT NULL,
    name         TEXT NOT NULL,
    owner_id     BIGINT NOT NULL REFERENCES users (id),
    shared       BOOLEAN NOT NULL,
    description  TEXT NOT NULL,
    details      TEXT NOT NULL,
    sealed       TEXT NOT NULL,
    created_at   DATETIME NOT NULL,
    updated_at   DATETIME NOT NULL
);
CREATE INDEX assets_by_name ON assets (workspace_id, kind, name, id);
-- A private name takes nothing from others, and so tells them nothing.
CREATE UNIQUE INDEX assets_private ON assets (workspace_id, kind, owner_id, name) WHERE NOT shared;
CREATE UNIQUE INDEX assets_shared ON assets (workspace_id, kind, name) WHERE shared;

CREATE TABLE dataset_versions (
    asset_id   BIGINT NOT NULL REFERENCES assets (id) ON DELETE CASCADE,
    number     INTEGER NOT NULL,
    storage_id BIGINT NOT NULL REFERENCES storages (id),
    path       TEXT NOT NULL,
    note       TEXT NOT NULL,
    created_at DATETIME NOT NULL,
    PRIMARY KEY (asset_id, number)
);
CREATE INDEX dataset_versions_by_storage ON dataset_versions (storage_id);

CREATE TABLE job_assets (
    job_id   BIGINT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
    asset_id BIGINT NOT NULL REFERENCES assets (id) ON DELETE CASCADE,
    PRIMARY KEY (job_id, asset_id)
);
CREATE INDEX job_assets_by_asset ON job_assets (asset_id, job_id);

-- In the workspace's row, so that a submit reads them at no cost.
ALTER TABLE workspaces ADD COLUMN defaults TEXT NOT NULL DEFAULT '{}';
