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

-- The pieces of a name: three characters from each position, and fewer at its end. pg_trgm
-- has no key for the workspace, ignores punctuation, and not every database's owner may install it.
-- The cost keeps the planner from calling this for rows instead of using the index.
CREATE OR REPLACE FUNCTION job_name_pieces(workspace BIGINT, name TEXT) RETURNS tsvector
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE COST 2000
    AS $$ SELECT array_to_tsvector(ARRAY(SELECT substr(name, i, 3) FROM generate_series(1, length(name)) i) || ('WORKSPACE' || workspace::text)) $$;
-- Every search reads the whole pending list, so it is short.
CREATE INDEX jobs_by_name_piece ON jobs USING gin (job_name_pieces(workspace_id, folded_name)) WITH (gin_pending_list_limit = 128);
