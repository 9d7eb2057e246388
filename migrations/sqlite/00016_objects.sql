-- +goose Up
-- Every object in the bucket has a row, from before it is put until after it is deleted.
CREATE TABLE objects (
    name         TEXT NOT NULL PRIMARY KEY,
    unused_since DATETIME
);
CREATE INDEX objects_unused ON objects (unused_since) WHERE unused_since IS NOT NULL;

-- A row that names an object has empty data.
ALTER TABLE blobs ADD COLUMN object TEXT REFERENCES objects (name);
ALTER TABLE log_bodies ADD COLUMN object TEXT REFERENCES objects (name);
CREATE INDEX blobs_by_object ON blobs (object) WHERE object IS NOT NULL;
CREATE INDEX log_bodies_by_object ON log_bodies (object) WHERE object IS NOT NULL;
CREATE INDEX blobs_to_move ON blobs (key) WHERE length(data) >= 4096;
CREATE INDEX log_bodies_to_move ON log_bodies (source_id, first_line) WHERE length(data) >= 4096;
