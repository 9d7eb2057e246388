package e2e

import (
	"archive/zip"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/internal/releases"
	"github.com/trainyard/trainyard/models/modelstest"
)

// record is what a release's server said about its data set, and the throw-away credentials that open it.
type record struct {
	Password, AdminToken, MemberToken, RefreshToken string
	// Waiting waits for the end of Cordon, and then prints WaitingLines.
	Waiting, Cordon int64
	WaitingLines    []string
	// Caught are the jobs of the workspace live that had runners, with the state that each must end in.
	Caught map[int64]client.JobState
	// Answers are by route.
	Answers map[string]any
}

// looseKeys hold words for people, cursors, or what depends on the machine or the moment.
var looseKeys = []string{"advice", "notice", "warnings", "title", "isolation", "unavailable", "last_used_at", "modified_at", "next_cursor", "prev_cursor", "actions"}

// answer returns a route's JSON, or else the digest of what it sends.
func (u *user) answer(route string) any {
	u.t.Helper()
	got := u.call("GET", "/api/v1"+route, "").expect(200)
	if !strings.HasPrefix(got.header.Get("Content-Type"), "application/json") {
		return fmt.Sprintf("%d bytes with the SHA-256 %x", len(got.body), sha256.Sum256([]byte(got.body)))
	}
	return decodeJSON[any](u.t, got.body)
}

// asReleased gives every server of a data set the same pool, whatever the machine.
func asReleased(s *server) {
	s.env = append(s.env, "TRAINYARD_SIMULATE=2x8", "TRAINYARD_HOST_NAME=example-host")
}

func withDatabase(address string) serverOption { return withEnv("TRAINYARD_DATABASE=" + address) }

func withDataFolder(archive string) serverOption {
	return func(s *server) {
		files, err := zip.OpenReader(archive)
		check(s.t, err)
		check(s.t, os.Mkdir(s.dataDir, 0o700))
		check(s.t, os.CopyFS(s.dataDir, files))
		check(s.t, files.Close())
	}
}

func withDump(dump []byte) serverOption {
	return func(s *server) {
		address := modelstest.PostgresURL(s.t)
		conn, err := pgx.Connect(s.t.Context(), address)
		check(s.t, err)
		_, err = conn.Exec(s.t.Context(), string(dump))
		check(s.t, err)
		check(s.t, conn.Close(s.t.Context()))
		withDatabase(address)(s)
	}
}

func TestPromisedDataOpens(t *testing.T) {
	t.Parallel()
	releases.Each(t, writeDataSets, func(t *testing.T, f releases.Folder) {
		newPostgres := func(s *server) { withDatabase(modelstest.PostgresURL(s.t))(s) }
		backup := fromBackup(f.Path("sqlite-backup.tar.zst"))
		for name, c := range map[string]struct {
			record  string
			options []serverOption
		}{
			"sqlite":             {"sqlite.json", []serverOption{withDataFolder(f.Path("sqlite.zip"))}},
			"postgres":           {"postgres.json", []serverOption{withDataFolder(f.Path("postgres.zip")), withDump(f.Read(t, "postgres.sql"))}},
			"backup to sqlite":   {"sqlite.json", []serverOption{backup}},
			"backup to postgres": {"sqlite.json", []serverOption{newPostgres, backup}},
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				then := decodeJSON[record](t, string(f.Read(t, c.record)))
				s := startServer(t, slices.Concat([]serverOption{asReleased}, c.options)...)
				then.expectAnswers(s)
				then.expectToWork(s)
			})
		}
	})
}

func (s *server) bearer(token, workspace string) *user {
	api, err := client.New(s.url, token)
	check(s.t, err)
	return &user{Client: api, t: s.t, server: s, token: token, workspace: workspace}
}

func (then record) expectAnswers(s *server) {
	if len(then.Answers) == 0 {
		s.t.Fatal("no answer is recorded")
	}
	// The answers were recorded before these jobs, which use quota until they end.
	for id, state := range then.Caught {
		job{s.bearer(then.AdminToken, "live"), id}.awaitState(state)
	}
	admin := s.bearer(then.AdminToken, "")
	for route, answer := range then.Answers {
		for _, fault := range releases.Missing(answer, admin.answer(route), looseKeys...) {
			s.t.Errorf("%s: %s", route, fault)
		}
	}
}

func (then record) expectToWork(s *server) {
	t, ctx := s.t, s.t.Context()
	ada := s.bearer(then.MemberToken, "vision")
	_, err := ada.Login(ctx, client.Credentials{Username: "ada", Password: then.Password})
	check(t, err)
	_, err = ada.Refresh(ctx, then.RefreshToken)
	check(t, err)

	waiting := job{ada, then.Waiting}
	waiting.await("its reason", func(now client.Job) bool { return now.Waiting != nil && now.Waiting.Reason == "maintenance" })
	_, err = s.admin.EndMaintenance(ctx, "local", then.Cordon, client.Reopening{SkipCheck: true})
	check(t, err)
	waiting.awaitState(client.Succeeded)
	waiting.expectTexts("worker-1", then.WaitingLines...)

	newest := then.Waiting
	for id := range then.Caught {
		newest = max(newest, id)
	}
	added := ada.submit(shell("true", 1))
	if added.awaitState(client.Succeeded); added.id <= newest {
		t.Errorf("a new job has the id %d, after %d", added.id, newest)
	}
}

// variableProbes print the names of the variables that each kind of job sees.
var variableProbes = map[string]string{
	"pytorch":    `{name: probe, command: compgen -e}`,
	"tensorflow": `{name: probe, command: compgen -e, framework: tensorflow}`,
	"xgboost":    `{name: probe, command: compgen -e, framework: xgboost}`,
	"jax":        `{name: probe, command: compgen -e, framework: jax}`,
	"mpi":        `{name: probe, command: compgen -e, framework: mpi}`,
	"array":      `{name: probe, command: compgen -e, framework: custom, array: "1"}`,
	"slurm":      "#!/bin/bash\n#SBATCH --job-name=probe --gpus=1 --array=1\ncompgen -e\n",
	"lsf":        "#!/bin/bash\n#BSUB -J probe[1]\ncompgen -e\n",
	"vertex": `{displayName: probe, jobSpec: {workerPoolSpecs: [{replicaCount: 1, machineSpec: {machineType: n1-standard-4},
  containerSpec: {imageUri: example/trainer, command: [bash, -c, compgen -e]}}]}}`,
}

func TestPromisedVariables(t *testing.T) {
	t.Parallel()
	admin, probes := startServer(t, asReleased).admin, map[string]job{}
	for kind, file := range variableProbes {
		created := admin.call("POST", "/api/v1/workspaces/default/jobs?ignore_image=true", file, "Content-Type", "text/plain").expect(201)
		probes[kind] = job{admin, decodeJSON[client.Job](t, created.body).ID}
	}
	var today []string
	for kind, probe := range probes {
		probe.awaitState(client.Succeeded)
		for _, name := range probe.texts() {
			today = append(today, kind+" "+name)
		}
	}
	const name = "job-variables.txt"
	releases.Each(t, func(t *testing.T, f releases.Folder) {
		// A variable is promised if it is LSF's or Slurm's, or the docs name it. USER needs an entry in the machine's list of users.
		pages, err := filepath.Glob("../docs/*.md")
		check(t, err)
		var documented []string
		for _, page := range pages {
			text, err := os.ReadFile(page)
			check(t, err)
			documented = append(documented, regexp.MustCompile(`\w+`).FindAllString(string(text), -1)...)
		}
		f.WriteLines(t, name, slices.DeleteFunc(slices.Clone(today), func(line string) bool {
			variable := strings.Fields(line)[1]
			return variable == "USER" || !slices.Contains(documented, variable) && !regexp.MustCompile(`^(LSB?|SLURMD?)_`).MatchString(variable)
		}))
	}, func(t *testing.T, f releases.Folder) { f.ExpectLines(t, name, today) })
}
