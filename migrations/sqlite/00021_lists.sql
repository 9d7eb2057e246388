-- +goose Up
-- Each index of a list holds all that lists filter by, so that a page is found without reading jobs' rows.
DROP INDEX jobs_by_workspace;
DROP INDEX jobs_by_state;
DROP INDEX jobs_by_owner;
CREATE INDEX jobs_by_workspace ON jobs (workspace_id, id, folded_name);
CREATE INDEX jobs_by_state ON jobs (workspace_id, state, id, owner_id, pool_id, shared, folded_name);
CREATE INDEX jobs_by_owner ON jobs (workspace_id, owner_id, id, pool_id, state, folded_name);
CREATE INDEX jobs_by_pool ON jobs (workspace_id, pool_id, id, folded_name);
CREATE INDEX jobs_shared ON jobs (workspace_id, id, owner_id, pool_id, state, folded_name) WHERE shared;

CREATE INDEX jobs_latest_in_pool ON jobs (pool_id, id);
CREATE INDEX jobs_unfinished ON jobs (pool_id, state) WHERE finished_at IS NULL;

ALTER TABLE job_tags ADD COLUMN workspace_id BIGINT NOT NULL DEFAULT 0;
DROP INDEX job_tags_by_tag;
UPDATE job_tags SET workspace_id = (SELECT workspace_id FROM jobs WHERE jobs.id = job_id);
CREATE INDEX job_tags_by_tag ON job_tags (workspace_id, tag, job_id);
