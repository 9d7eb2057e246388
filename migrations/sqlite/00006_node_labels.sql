-- +goose Up
-- Admins' labels by node, in JSON. The engine's reports replace the rows of nodes.
ALTER TABLE pools ADD COLUMN node_labels TEXT;
