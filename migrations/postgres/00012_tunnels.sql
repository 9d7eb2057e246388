-- +goose Up
ALTER TABLE attempts ADD COLUMN has_tunnels BOOLEAN NOT NULL DEFAULT FALSE;

CREATE TABLE tunnels (
    id          TEXT NOT NULL PRIMARY KEY,
    instance_id BIGINT NOT NULL REFERENCES instances (id) ON DELETE CASCADE,
    request     TEXT NOT NULL,
    answered    BOOLEAN NOT NULL,
    relayed     BOOLEAN NOT NULL,
    created_at  TIMESTAMPTZ NOT NULL
);
CREATE INDEX tunnels_by_instance ON tunnels (instance_id);

-- Bytes in passing between two replicas, which are worth nothing after a crash.
CREATE UNLOGGED TABLE tunnel_chunks (
    id        BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    tunnel_id TEXT NOT NULL REFERENCES tunnels (id) ON DELETE CASCADE,
    to_runner BOOLEAN NOT NULL,
    data      BYTEA NOT NULL
);
CREATE INDEX tunnel_chunks_in_order ON tunnel_chunks (tunnel_id, to_runner, id);
