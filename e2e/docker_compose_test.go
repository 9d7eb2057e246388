package e2e

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/e2e/testbed"
	"github.com/trainyard/trainyard/internal/testenv"
)

// No registry is asked, so the images that others publish have stand-ins here.

// postgresEntrypoint does what the official image's does with these variables.
const postgresEntrypoint = `#!/bin/sh -e
[ -z "$POSTGRES_PASSWORD_FILE" ] || POSTGRES_PASSWORD=$(cat "$POSTGRES_PASSWORD_FILE")
: "${POSTGRES_PASSWORD:?}" "${POSTGRES_USER:=postgres}"
mkdir -p $PGDATA /var/run/postgresql
chown postgres $PGDATA /var/run/postgresql
chmod 700 $PGDATA
if [ ! -s $PGDATA/PG_VERSION ]; then
  echo "$POSTGRES_PASSWORD" >/tmp/password
  su postgres -c "export PATH=$PATH; initdb --no-sync -E UTF8 -U $POSTGRES_USER --pwfile /tmp/password &&
    pg_ctl -w -o '-c listen_addresses=' start && createdb -U $POSTGRES_USER -T template0 ${POSTGRES_USER%postgres}; pg_ctl -w stop"
  echo 'host all all all scram-sha-256' >>$PGDATA/pg_hba.conf
  echo "listen_addresses = '*'" >>$PGDATA/postgresql.conf
fi
exec su postgres -c "exec $(command -v "$1") $(shift; echo "$*")"
`

// buildPostgresImage makes postgres:15-alpine from this machine's Postgres.
func buildPostgresImage(t *testing.T, bed *testbed.Docker, host string) {
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin") // the pattern is valid
	testenv.Need(t, len(found) > 0, "Debian's postgresql is not installed")
	bin, dir := found[0], t.TempDir()
	root, share := filepath.Join(dir, "root"), strings.Replace(filepath.Dir(bin), "/lib/", "/share/", 1)
	programs := []string{bin + "/../lib/plpgsql.so", bin + "/../lib/dict_snowball.so"}
	for _, name := range []string{"postgres", "initdb", "pg_ctl", "pg_isready", "createdb"} {
		programs = append(programs, filepath.Join(bin, name))
	}
	testbed.CopyPrograms(t, root, programs...)
	check(t, exec.Command("cp", "-r", "--parents", share, "/usr/share/zoneinfo", root).Run())
	check(t, os.WriteFile(filepath.Join(root, bin, "docker-entrypoint.sh"), []byte(postgresEntrypoint), 0o755))
	check(t, os.Mkdir(root+"/etc", 0o755))
	check(t, os.WriteFile(root+"/etc/passwd", []byte("root:x:0:0::/:/bin/sh\npostgres:x:70:70::/tmp:/bin/sh\n"), 0o644))
	check(t, os.WriteFile(root+"/etc/group", []byte("root:x:0:\npostgres:x:70:\n"), 0o644))
	bed.Build(t, host, "postgres:15-alpine", dir, "FROM "+testbed.DockerImage+"\nCOPY root /\nENV PGDATA=/var/lib/postgresql/data PATH="+bin+`:/bin
ENTRYPOINT ["docker-entrypoint.sh"]`)
}

// goStandIn hands over the binary that these tests have built, which spares them a second build from nothing.
const goStandIn = `#!/bin/sh -e
test -f go.mod
[ "$1" = build ] || exit 0
test -f cmd/trainyard/main.go
while [ "$1" != -o ]; do shift; done
mkdir -p "${2%/*}"
cp /trainyard "$2"
`

func composeFileRunsAJob(t *testing.T, bed *testbed.Docker) {
	program := testenv.Program(t, cmp.Or(os.Getenv("TRAINYARD_TEST_COMPOSE"), "docker-compose"))
	buildPostgresImage(t, bed, "gpu1")
	dir := t.TempDir()
	check(t, os.WriteFile(dir+"/go", []byte(goStandIn), 0o755))
	check(t, exec.Command("cp", binary(t), dir).Run())
	bed.Build(t, "gpu1", "localhost/go", dir, "FROM "+testbed.DockerImage+"\nCOPY go /bin/\nCOPY trainyard /")
	bed.CLI(t, "gpu1", "build", "--quiet", "--file", "../deploy/Dockerfile", "--tag", "trainyard:local",
		"--build-arg", "GO_IMAGE=localhost/go", "--build-arg", "BASE_IMAGE="+testbed.DockerImage, "..")

	address := testbed.DockerHosts["gpu1"] + ":8080"
	compose := func(args ...string) string {
		t.Helper()
		cmd := exec.Command(program, append([]string{"--file", "../docker-compose.yml", "--env-file", os.DevNull}, args...)...)
		cmd.Env = append(cleanEnv(dir), "DOCKER_HOST=unix://"+bed.Socket("gpu1"), "TRAINYARD_PUBLISH="+address)
		output, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%q: %v\n%s", args, err, output)
		}
		return string(output)
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(tail(compose("logs"), 60))
		}
		compose("down", "--volumes", "--timeout", "0")
	})
	s := &server{t: t, url: "http://" + address}
	up := func() (printed string) {
		compose("up", "--detach", "--no-build", "--pull", "never")
		eventually(t, "the server's banner", func() bool {
			printed = bed.CLI(t, "gpu1", "inspect", "-f", "{{.LogPath}}", "trainyard-trainyard-1")
			printed = bed.Run(t, "on", "gpu1", "cat", printed)
			return strings.Contains(printed, "Ctrl-C")
		})
		return printed
	}
	made := regexp.MustCompile(`Password: +([^\s\\]+)`).FindStringSubmatch(up())
	if made == nil {
		t.Fatal("the first start shows no password")
	}
	api, err := client.New(s.url, "")
	check(t, err)
	session, err := api.Login(t.Context(), client.Credentials{Username: "admin", Password: made[1]})
	check(t, err)
	api, err = client.New(s.url, session.Token)
	check(t, err)
	admin := &user{Client: api, t: t, server: s, token: session.Token, workspace: "default"}
	j := admin.submit(shell("echo $RANK; cat /var/lib/trainyard/login/pgpass 2>&- || echo private", 2))
	j.awaitState(client.Succeeded)

	compose("down", "--timeout", "1")
	if printed := up(); !strings.Contains(printed, "Postgres at postgres") || strings.Contains(printed, "Password:") {
		t.Errorf("the second start printed %s", printed)
	}
	j.expectTexts("worker-1", "1", "private")
}

func storeTestsRunInAContainer(t *testing.T, bed *testbed.Docker) {
	buildPostgresImage(t, bed, "gpu2")
	cmd := exec.Command("go", "test", "-count=1", "-vet=off", "-v", "-run", "TestWriteCommitsAndThenNotifies", "../models")
	cmd.Env = append(os.Environ(), "TRAINYARD_TEST_POSTGRES=docker", "DOCKER_HOST=unix://"+bed.Socket("gpu2"),
		"TESTCONTAINERS_HOST_OVERRIDE="+testbed.DockerHosts["gpu2"], "TESTCONTAINERS_RYUK_DISABLED=true", "GOPROXY=off")
	output, err := cmd.CombinedOutput()
	if passed := regexp.MustCompile(`--- PASS: \S+/postgres `).FindAll(output, -1); err != nil || len(passed) == 0 {
		t.Fatalf("%v, and %d tests passed on Postgres:\n%s", err, len(passed), tail(string(output), 40))
	}
	if bed.CLI(t, "gpu2", "events", "--since", "1h", "--until", "0s", "-f", "label=org.testcontainers", "-f", "event=start") == "" {
		t.Error("testcontainers started no container")
	}
	eventually(t, "the container's removal", func() bool { return bed.CLI(t, "gpu2", "ps", "-aq", "-f", "label=org.testcontainers") == "" })
}
