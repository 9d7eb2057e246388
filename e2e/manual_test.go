package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/internal/manual"
	"github.com/trainyard/trainyard/internal/testenv"
)

// givenToAll is what the pages take for granted: job 12 has ended, and job 13 runs.
const givenToAll = `
trainyard workspace create vision
trainyard job wait "$(trainyard run -d --array 1-11 --no-code -- true)"
trainyard run --replicas 4 -- python train.py
trainyard run -d --replicas 2 -- sleep 3600
`

const runningJob = 13

// givenTo is what else a page takes for granted. Its shell starts in ~/my-project, a copy of testdata/manual.
var givenTo = map[string]string{
	"docs/arrays.md":         `cat train.py >report.py`,
	"docs/assets.md":         `echo hf_example >token.txt; mkdir -p ~/disk/imagenet/2012; trainyard storage add disk ~/disk; trainyard storage grant disk`,
	"docs/batch-commands.md": `cat train.py >evaluate.py`,
	"docs/batch-scripts.md":  `cd ~`,
	"docs/cli.md":            `cd ~`,
	"docs/job-files.md":      `mkdir ~/lake; trainyard storage add lake ~/lake`,
	"docs/runtimes.md": `mkdir -p fabric/bin; echo '#!/bin/sh' >fabric/bin/fabric; chmod +x fabric/bin/fabric
		tar czf fabric-1.1.1.tar.gz fabric; trainyard runtime add fabric/1.1.0 --archive fabric-1.1.1.tar.gz`,
	"docs/operations.md": `echo "$password" >password.txt; trainyard user create ann --password-stdin <password.txt`,
	"docs/roles.md":      `echo "$password" >password.txt`,
	"examples/README.md": `cd ~`,
}

// disturbing pages close the pool or sign everyone out, so each has an empty server of its own.
var disturbing = []string{"docs/maintenance.md", "docs/operations.md"}

// standIns are programs that the examples' jobs call. Other tests run the real torchrun.
var standIns = map[string]string{"python": `exec python3 "$@"`, "torchrun": `exec python3 "$@"`, "nvidia-smi": "echo no GPU"}

// tools are all that an example's shell has beside trainyard, so that it cannot reach a real sbatch or ssh.
var tools = []string{"cat", "chmod", "curl", "gzip", "jq", "mkdir", "tar"}

// prelude answers the questions of `trainyard login`, for which there is no terminal.
const prelude = `set -euo pipefail
trainyard() {
  if [[ $* == login ]]; then command trainyard login --username admin --password-stdin <<<"$password"; else command trainyard "$@"; fi
}
`

// blockEnd parts one block's output from the next one's.
const blockEnd = "\n<the block has ended>\n"

func readManual(t *testing.T) []manual.Page {
	pages, err := manual.Read(os.DirFS(".."))
	check(t, err)
	return pages
}

// TestTheManualsSessionsRun types each page's runnable blocks into one shell, in order.
func TestTheManualsSessionsRun(t *testing.T) {
	t.Parallel()
	programs := t.TempDir()
	check(t, os.Symlink(binary(t), filepath.Join(programs, "trainyard")))
	for _, name := range tools {
		check(t, os.Symlink(testenv.Program(t, name), filepath.Join(programs, name)))
	}
	shared := startServer(t, withFlags("--simulate", "4x8"), withStorage, withStandIns)
	newReader(t, shared, programs).follow(manual.Page{Blocks: []manual.Block{{Where: "givenToAll", Kind: "sh run", Text: givenToAll}}})
	job{shared.admin, runningJob}.awaitState(client.Running)

	for _, page := range readManual(t) {
		if !slices.ContainsFunc(page.Blocks, manual.Block.IsRun) {
			continue
		}
		t.Run(page.Path, func(t *testing.T) {
			if slices.Contains(disturbing, page.Path) {
				s := startServer(t, withFlags("--simulate", "4x8"))
				newReader(t, s, programs).follow(page)
				s.admin = s.signIn("admin", "default")
				return
			}
			if page.Path == "docs/assets.md" {
				needNamespaces(t, shared) // for its dataset
			}
			newReader(t, shared, programs).follow(page)
			expectSubmittedToSucceed(shared.admin.during(t))
		})
	}
}

// expectSubmittedToSucceed covers the jobs that a page submits without following them.
func expectSubmittedToSucceed(u *user) {
	list, err := u.Jobs(u.t.Context(), u.workspace, client.JobFilter{Limit: 1000})
	check(u.t, err)
	for _, submitted := range list.Jobs {
		if submitted.ID > runningJob && submitted.State != client.Succeeded {
			job{u, submitted.ID}.awaitState(client.Succeeded)
		}
	}
}

func withStandIns(s *server) {
	testenv.Program(s.t, "python3")
	folder := filepath.Join(s.home, "stand-ins")
	check(s.t, os.Mkdir(folder, 0o755))
	for name, text := range standIns {
		check(s.t, os.WriteFile(filepath.Join(folder, name), []byte("#!/bin/sh\n"+text+"\n"), 0o755))
	}
	s.env = append(s.env, "PATH="+folder+":"+os.Getenv("PATH"))
}

// reader is the admin at a shell of their own, who follows a page.
type reader struct {
	t              *testing.T
	server         *server
	home, programs string
}

func newReader(t *testing.T, s *server, programs string) reader {
	home, err := os.MkdirTemp(s.home, "reader")
	check(t, err)
	check(t, os.CopyFS(filepath.Join(home, "my-project"), os.DirFS("testdata/manual")))
	check(t, os.CopyFS(filepath.Join(home, "examples"), os.DirFS("../examples")))
	// Whatever address curl is given, it connects to the test's server.
	check(t, os.WriteFile(filepath.Join(home, ".curlrc"), []byte("connect-to ::"+strings.TrimPrefix(s.url, "http://")+"\n"), 0o644))
	return reader{t: t, server: s, home: home, programs: programs}
}

func (r reader) follow(page manual.Page) {
	script := r.script(page)
	cmd := exec.Command(testenv.Program(r.t, "bash"), "-c", script)
	cmd.Dir = filepath.Join(r.home, "my-project")
	cmd.Env = append(cleanEnv(r.home), "PATH="+r.programs+":"+r.home+"/.local/bin", "TRAINYARD_URL="+r.server.url,
		"TRAINYARD_DATA_DIR="+r.server.dataDir, "password="+password)
	if !strings.Contains(script, "\ntrainyard login") {
		cmd.Env = append(cmd.Env, "TRAINYARD_TOKEN="+r.server.admin.token)
	}
	shell := startProgram(r.t, cmd)
	status := shell.wait()
	outputs := strings.Split(shell.output(), blockEnd)
	if status != 0 {
		r.t.Fatalf("%s exited with %d:\n%s", page.Blocks[min(len(outputs), len(page.Blocks))-1].Where, status, tail(outputs[len(outputs)-1], 20))
	}
	for i, block := range page.Blocks {
		if block.Kind != "text output" {
			continue
		}
		for line := range strings.Lines(block.Text) {
			if printed := outputs[max(i-1, 0)]; !strings.Contains(printed, strings.TrimSpace(line)) {
				r.t.Errorf("%s has %q, but the block before printed:\n%s", block.Where, line, printed)
			}
		}
	}
}

func (r reader) script(page manual.Page) string {
	here := strings.NewReplacer("http://127.0.0.1:8080", r.server.url, `"PASSWORD"`, `"`+password+`"`, "/mnt/shared", r.server.storagePath())
	script := "exec 2>&1\n" + prelude + givenTo[page.Path] + "\n"
	for _, block := range page.Blocks {
		if block.IsRun() {
			check(r.t, staysHome(block))
			statements, err := block.Statements()
			check(r.t, err)
			for _, statement := range statements {
				if block.Kind == "sh refused" {
					statement = "! {\n" + statement + "\n}"
				}
				// set -e alone overlooks a negation, and the first half of a && b.
				script += here.Replace(statement) + "\nstatus=$?; ((status == 0)) || exit $status\n"
			}
		}
		script += "printf %s '" + blockEnd + "'\n"
	}
	return script
}

var (
	address = regexp.MustCompile(`\b(https?|ssh|tcp|postgres)://[^\s"'/]*`)
	// reachingOut are the calls that make the CLI or the server connect elsewhere, listen, or change the machine.
	reachingOut = regexp.MustCompile(`^(serve|login .|pool (add|test|check|block-metadata)|notify (add|test)|code create|job port-forward)|--(pip|requirements|set-file)\b`)
)

// staysHome refuses a block that could reach anything but the test's server.
func staysHome(block manual.Block) error {
	for _, found := range address.FindAllString(block.Text, -1) {
		if found != "http://127.0.0.1:8080" {
			return fmt.Errorf("%s names %s; mark it with what it needs", block.Where, found)
		}
	}
	calls, err := block.Calls()
	for _, call := range calls {
		if args, _ := manual.TrainyardArgs(call); reachingOut.MatchString(strings.Join(args, " ")) || strings.Contains(call[0], "/") {
			return fmt.Errorf("%s calls %q; mark it with what it needs", block.Where, call)
		}
	}
	return err
}

// These blocks are only read, never run.
func TestTheManualsSessionsMayNotReachOut(t *testing.T) {
	for _, text := range []string{
		"curl http://127.0.0.1:1/", "trainyard login localhost", "x=$(trainyard pool test lab)", "trainyard run --pip numpy -- true", "/bin/true",
	} {
		if staysHome(manual.Block{Text: text}) == nil {
			t.Errorf("%s would be run", text)
		}
	}
}

func TestTheManualsGoCompiles(t *testing.T) {
	t.Parallel()
	blocks := manual.Blocks(readManual(t), "go client")
	if len(blocks) == 0 {
		t.Fatal("the manual shows no Go")
	}
	source := `package example
import ("context"; "github.com/trainyard/trainyard/client"; "github.com/trainyard/trainyard/jobspec")
`
	for _, block := range blocks {
		source += "func _(ctx context.Context, token string) error {\n//line " + block.Where + "\n" + block.Text + "return err\n}\n"
	}
	path := filepath.Join(t.TempDir(), "example.go")
	check(t, os.WriteFile(path, []byte(source), 0o644))
	startProgram(t, exec.Command("go", "build", path)).exits(0)
}

func TestTheManualsPythonKnowsARealWebhook(t *testing.T) {
	t.Parallel()
	python := testenv.Program(t, "python3")
	blocks := manual.Blocks(readManual(t), "python webhook")
	if len(blocks) != 1 {
		t.Fatalf("the manual has %d such functions", len(blocks))
	}
	s := startServer(t)
	r := newReceiver(s)
	secret := strings.TrimSpace(s.admin.cli("notify", "add", "hook", "webhook", r.url))
	s.admin.cli("notify", "test", "hook")
	var sent reply
	r.with(func() { sent = r.taken[0] })
	startProgram(t, exec.Command(python, "-c", blocks[0].Text+`
import sys
secret, stamp, signature, body = sys.argv[1:]
headers = {"Trainyard-Timestamp": stamp, "Trainyard-Signature": signature}
time.time = lambda: int(stamp) + 1
print(is_genuine(secret, headers, body.encode()), is_genuine(secret, headers, body.encode() + b" "))
`, secret, sent.header.Get("Trainyard-Timestamp"), sent.header.Get("Trainyard-Signature"), sent.body)).exits(0).prints("True False\n")
}
