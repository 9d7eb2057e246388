package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
)

// The past of BenchmarkLoad is copies, made in SQL, of rows that the server itself wrote.
//
// Of the workspaces, w1 has 40% of the jobs and 200 members, w2 has a quarter of the
// oldest fifth and none since, and the rest share the others unevenly. One job in ten
// is shared, but none of w2's. The user member is a developer in w1, w2 and w3.

const (
	loadWorkspaces = 1000
	// needles is how many of w1's jobs have the rare name, tag, owner and pool, at any size.
	needles = 20
)

// seeder writes to a database whose server is stopped.
type seeder struct {
	b    *testing.B
	url  string
	conn *pgx.Conn
}

func newSeeder(b *testing.B, url string) *seeder {
	conn, err := pgx.Connect(b.Context(), url)
	check(b, err)
	b.Cleanup(func() { _ = conn.Close(context.Background()) })
	return &seeder{b, url, conn}
}

func (s *seeder) exec(statement string, arguments ...any) {
	s.b.Helper()
	if _, err := s.conn.Exec(s.b.Context(), statement, arguments...); err != nil {
		s.b.Fatalf("%v in %s", err, statement)
	}
}

func column[T any](s *seeder, query string, arguments ...any) []T {
	s.b.Helper()
	rows, _ := s.conn.Query(s.b.Context(), query, arguments...) // CollectRows has the error
	values, err := pgx.CollectRows(rows, pgx.RowTo[T])
	check(s.b, err)
	return values
}

// inParallel runs statements on two connections, which check no foreign keys.
func (s *seeder) inParallel(statements ...string) {
	s.b.Helper()
	group, ctx := errgroup.WithContext(s.b.Context())
	group.SetLimit(2)
	for _, statement := range statements {
		group.Go(func() error {
			conn, err := pgx.Connect(ctx, s.url)
			if err != nil {
				return err
			}
			defer func() { _ = conn.Close(ctx) }()
			if _, err = conn.Exec(ctx, "SET session_replication_role = replica; SET maintenance_work_mem = '512MB'; SET jit = off"); err == nil {
				_, err = conn.Exec(ctx, statement)
			}
			if err != nil {
				return fmt.Errorf("%w in %s", err, statement)
			}
			return nil
		})
	}
	check(s.b, group.Wait())
}

// copying returns a statement that copies the rows t of a table, but for some columns.
func (s *seeder) copying(table, from string, changes map[string]string) string {
	columns := column[string](s, "SELECT column_name::text FROM information_schema.columns WHERE table_schema = current_schema() AND table_name = $1", table)
	values := make([]string, len(columns))
	for i, name := range columns {
		if values[i] = changes[name]; values[i] == "" {
			values[i] = "t." + name
		}
	}
	return fmt.Sprintf("INSERT INTO %s (%s) SELECT %s FROM %s", table, strings.Join(columns, ", "), strings.Join(values, ", "), from)
}

// writeOriginals has the server write the rows that seed copies.
func writeOriginals(server *server) {
	server.member("member", "default", "developer")
	run := func(command string, replicas int) job {
		spec := withGPUs(1, shell(command, replicas))
		spec.Name, spec.Tags = "NAME", []string{"tag"}
		spec.Env = map[string]string{"BATCH_SIZE": "256", "LEARNING_RATE": "0.0003", "DATA": "/data/imagenet"}
		spec.Visibility = jobspec.Private
		return server.admin.submit(spec)
	}
	run("true", 1).awaitState(client.Succeeded)
	run("true", 2).awaitState(client.Succeeded)
	run("exit 3", 1).awaitState(client.Failed)
	stopped := run("exec sleep 600", 1)
	stopped.awaitState(client.Running)
	stopped.stop()
	stopped.awaitState(client.Stopped)
}

// seedAccount gives each workspace wN the id 10+N, and each user uN the id 10+N.
// The members of wN are uN and the next four, and uN's token is in loadToken.
func (s *seeder) seedAccount() {
	each := fmt.Sprintf(" t, generate_series(1, %d) n WHERE ", loadWorkspaces)
	s.exec(s.copying("users", "users"+each+"username = 'member'", map[string]string{"id": "10 + n", "username": "'u' || n"}))
	s.exec(s.copying("workspaces", "workspaces"+each+"name = 'default'", map[string]string{"id": "10 + n", "name": "'w' || n", "owner_id": "10 + n"}))
	// No server has this host, so these pools only have a past.
	s.exec(s.copying("pools", "pools t, unnest(ARRAY['second', 'retired', 'needle']) WITH ORDINALITY p(name, n)",
		map[string]string{"id": "t.id + n", "name": "p.name", "host": "'elsewhere'"}))
	s.exec(s.copying("quotas", "quotas t, workspaces w WHERE w.id > 10", map[string]string{"workspace_id": "w.id"}))
	s.exec(`INSERT INTO member_roles SELECT w.id, u.id, 'developer' FROM workspaces w, users u WHERE w.id > 10 AND
		(u.id - w.id BETWEEN 0 AND 4 OR w.name = 'w1' AND u.id BETWEEN 11 AND 210 OR w.id <= 13 AND username = 'member')`)
	s.exec(`INSERT INTO api_tokens (user_id, name, hash, read_only, created_at, expires_at)
		SELECT id, 'load', encode(sha256(convert_to($1 || username, 'UTF8')), 'hex'), FALSE, now(), now() + interval '30 days' FROM users`, loadToken(""))
}

// planOfJobs decides on each job, from the oldest. Its arguments are their number and needles.
const planOfJobs = `CREATE UNLOGGED TABLE plan AS
WITH drawn AS (
	SELECT n, n::float / %[1]d AS age, n %% (%[1]d / %[2]d) = 7 AS needle, n BETWEEN 100 AND 599 AS in_array,
		random() AS a, random() AS b, random() AS c, random() AS d, random() AS e, random() AS f, random() < 0.01 AS seldom
	FROM generate_series(1, %[1]d) n
), placed AS (
	SELECT *, CASE WHEN needle OR in_array OR a < 0.4 THEN 1 WHEN age < 0.2 AND a < 0.65 THEN 2 ELSE 3 + floor(998 * random() ^ 3)::int END AS w FROM drawn
)
SELECT n + 10 AS id, 10 + w AS workspace_id,
	CASE WHEN needle THEN 210 WHEN w = 1 AND b > 0.98 THEN 2 WHEN w = 1 THEN 11 + floor(199 * b ^ 2)::int ELSE 10 + least(w + floor(5 * b)::int, 1000) END AS owner_id,
	CASE WHEN needle THEN 4 WHEN age < 0.05 THEN 3 WHEN c < 0.3 THEN 2 ELSE 1 END AS pool_id,
	CASE WHEN needle THEN 'needle' WHEN age < 0.05 THEN 'retired' WHEN c < 0.3 THEN 'second' ELSE 'local' END AS pool,
	CASE WHEN d < 0.55 THEN 1 WHEN d < 0.8 THEN 2 WHEN d < 0.97 THEN 3 ELSE 4 END AS original,
	w <> 2 AND (needle OR in_array OR seldom OR e < 0.1) AS shared,
	CASE WHEN needle THEN 'needle' WHEN age < 0.03 THEN 'legacy' WHEN seldom THEN 'whisper'
		ELSE (ARRAY['resnet50', 'bert', 'llama', 'vit', 'unet', 'gpt2'])[1 + floor(6 * random())] END
		|| '-' || (ARRAY['train', 'tune', 'eval'])[1 + floor(3 * random())] || '-' || n AS name,
	CASE WHEN needle THEN 'needle' WHEN age < 0.03 THEN 'legacy' WHEN f < 0.3 THEN 'project-' || floor(f * 30) END AS tag,
	CASE WHEN in_array THEN 110 ELSE 0 END AS array_id,
	(1.01 - age) * interval '730 days' AS ago
FROM placed`

func (s *seeder) seedJobs(jobs int) {
	s.exec("SELECT setseed(0.5)")
	s.exec(fmt.Sprintf(planOfJobs, jobs, needles))
	s.exec("ANALYZE plan, jobs, attempts, events, job_tags")

	// Indexes are much quicker to build afterwards.
	const plain = " FROM pg_index JOIN pg_class t ON t.oid = indrelid WHERE NOT indisunique AND relnamespace = current_schema()::regnamespace" +
		" AND relname IN ('jobs', 'job_tags', 'events') ORDER BY indexprs IS NULL"
	indexes := column[string](s, "SELECT pg_get_indexdef(indexrelid)"+plain)
	s.exec("DROP INDEX " + strings.Join(column[string](s, "SELECT indexrelid::regclass::text"+plain), ", "))

	// The originals' ids are under 100, so a copy's id is its job's with the original's appended.
	earlier := func(changes map[string]string, times ...string) map[string]string {
		for _, name := range times {
			changes[name] = "t." + name + " - p.ago"
		}
		return changes
	}
	s.exec("CREATE UNLOGGED TABLE original_instances AS SELECT job_id, instances.* FROM instances JOIN attempts ON attempts.id = attempt_id; ANALYZE original_instances")
	s.inParallel(
		s.copying("events", "plan p JOIN events t ON t.job_id = p.original", earlier(map[string]string{"id": "p.id * 100 + t.id", "job_id": "p.id"}, "time")),
		s.copying("jobs", "plan p JOIN jobs t ON t.id = p.original", earlier(map[string]string{
			"id": "p.id", "workspace_id": "p.workspace_id", "owner_id": "p.owner_id", "pool_id": "p.pool_id", "shared": "p.shared",
			"name": "p.name", "folded_name": "p.name", "idempotency_key": "NULL",
			"array_id": "p.array_id", "array_index": "sign(p.array_id) * (p.id - 110)", "array_size": "sign(p.array_id) * 500",
			"spec": `replace(replace(replace(t.spec, 'NAME', p.name), '"local"', '"' || p.pool || '"'), '"tags":["tag"],', COALESCE('"tags":["' || p.tag || '"],', ''))`,
		}, "created_at", "started_at", "finished_at")),
		s.copying("attempts", "plan p JOIN attempts t ON t.job_id = p.original", earlier(map[string]string{
			"id": "p.id * 100 + t.id", "job_id": "p.id", "workspace_id": "p.workspace_id", "pool_id": "p.pool_id",
		}, "created_at", "started_at", "decided_at", "ended_at")),
		s.copying("instances", "plan p JOIN original_instances t ON t.job_id = p.original",
			earlier(map[string]string{"id": "p.id * 100 + t.id", "attempt_id": "p.id * 100 + t.attempt_id"}, "seen_at")),
		s.copying("job_tags", "plan p JOIN job_tags t ON t.job_id = p.original AND p.tag IS NOT NULL",
			map[string]string{"job_id": "p.id", "tag": "p.tag", "workspace_id": "p.workspace_id"}),
	)
	s.exec("DROP TABLE plan, original_instances")
	s.inParallel(indexes...)
	for _, table := range []string{"users", "workspaces", "pools", "jobs", "attempts", "instances", "events"} {
		s.exec(fmt.Sprintf("SELECT setval(pg_get_serial_sequence('%[1]s', 'id'), MAX(id)) FROM %[1]s", table))
	}
	// As autovacuum would have, over the years.
	s.inParallel(column[string](s, `SELECT 'VACUUM ANALYZE ' || relname FROM pg_class
		WHERE relkind = 'r' AND relnamespace = current_schema()::regnamespace ORDER BY pg_relation_size(oid) DESC`)...)
}
