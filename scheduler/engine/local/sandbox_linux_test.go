package local

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/scheduler/engine"
)

// expect runs commands that must succeed, and others that must fail.
func (p *pool) expect(t *testing.T, trusted bool, allowed, denied []string) {
	t.Helper()
	for want, commands := range map[bool][]string{true: allowed, false: denied} {
		for _, command := range commands {
			if output, exit := p.run(t, job{command: command, trusted: trusted}); (exit.Code == 0) != want || exit.Code == 127 {
				t.Errorf("%s: exit %d, want success %t (trusted %t)\n%s", command, exit.Code, want, trusted, output)
			}
		}
	}
}

// site is a small machine in a temporary folder, which the commands know as $S.
func site(t *testing.T, isolation engine.Isolation) (*pool, string) {
	dir := t.TempDir()
	for _, name := range []string{"shared/set", "shared/data/db", "shared/config", "reference/set", "elsewhere/my set/file", "home/notes", "home/.tool/lib/data"} {
		write(t, filepath.Join(dir, name), "text", 0o644)
	}
	write(t, dir+"/home/.tool/credentials", "secret", 0o600)
	write(t, dir+"/home/.tool/bin/tool", "#!/bin/sh\ncat "+dir+"/home/.tool/lib/data", 0o755)
	write(t, dir+"/home/miniconda3/envs/a/file", "text", 0o644)
	check(t, os.Symlink("shared", dir+"/alias"))
	t.Setenv("HOME", dir+"/home")
	t.Setenv("PATH", dir+"/home/.tool/bin:"+dir+"/home:"+os.Getenv("PATH"))
	t.Setenv("SERVER_SECRET", "x")
	return newPool(t, Config{
		DataDir: dir + "/shared/data", Hidden: []string{dir + "/alias/config"}, Isolation: isolation,
		Mounts: []string{dir + "/alias", dir + "/reference:ro"},
	}), dir
}

func in(dir string, commands ...string) []string {
	for i, command := range commands {
		commands[i] = "S=" + dir + "; " + command
	}
	return commands
}

func eachSandbox(t *testing.T, test func(*testing.T, *pool, string)) {
	for _, isolation := range []engine.Isolation{engine.Namespaces, engine.Landlock} {
		t.Run(string(isolation), func(t *testing.T) {
			p, dir := site(t, isolation)
			test(t, p, dir)
		})
	}
}

func TestWhatJobsSee(t *testing.T) {
	eachSandbox(t, func(t *testing.T, p *pool, dir string) {
		for _, trusted := range []bool{false, true} {
			p.expect(t, trusted, in(dir,
				`cat $S/shared/set $S/alias/set $S/reference/set $S/home/miniconda3/envs/a/file && tool`,
				`echo more >>$S/shared/set && touch here "$TMPDIR/a" "$TRAINYARD_OUTPUT_DIR/a" && echo >/dev/null >/dev/stdout`,
				fmt.Sprintf(`test $(id -u) = %d && test -z "$SERVER_SECRET"`, os.Geteuid()),
				`test $(grep -cE '^Cap(Inh|Prm|Eff|Amb):\s0+$' /proc/self/status) = 4`,
				`test "$(ls /proc/self/fd | wc -l)" = 4`,
			), in(dir,
				`cat $S/shared/data/db`, `cat $S/alias/data/db`, `ls $S/shared/data`, `cat $S/shared/config`, `: >$S/shared/data/db`,
				`cat /proc/$PPID/environ`, `ls /proc/$PPID/root/`, fmt.Sprintf(`cat /proc/%d/environ`, os.Getpid()),
			))
		}
		members := in(dir, `cat "$S/elsewhere/my set/file"`, `cat $S/home/notes`, `cat $S/home/.tool/credentials`)
		p.expect(t, true, members, nil)
		p.expect(t, false, []string{`touch ~/file`}, append(members, in(dir, `touch $S/reference/new`, `echo >$S/reference/set`, `echo >$S/home/.tool/bin/tool`)...))
	})
}

func TestSystemFoldersAreMountedReadOnly(t *testing.T) {
	table, _ := newPool(t, Config{Isolation: engine.Namespaces}).run(t, job{command: "cat /proc/self/mountinfo"})
	options := map[string]string{}
	for line := range strings.Lines(table) {
		fields := strings.Fields(line)
		options[fields[4]] = fields[5]
	}
	paths := []string{"/", "/usr", "/etc", "/sys", "/dev/null"}
	if os.Geteuid() == 0 {
		paths = append(paths, "/proc/sys")
	}
	for _, path := range paths {
		if !strings.HasPrefix(options[path], "ro,") {
			t.Errorf("%s is mounted %q", path, options[path])
		}
	}
	if strings.Contains(table, " /run ") {
		t.Errorf("the folder of the machine's sockets is mounted:\n%s", table)
	}
}

func TestNamespaces(t *testing.T) {
	p, dir := site(t, engine.Namespaces)
	socket, err := net.Listen("unix", dir+"/elsewhere/socket")
	check(t, err)
	defer func() { _ = socket.Close() }()
	mark := filepath.Base(filepath.Dir(dir)) + "-private"
	for _, trusted := range []bool{false, true} {
		p.expect(t, trusted, []string{
			`test $PPID = 1 && test "$(cat /proc/sys/kernel/hostname)" = worker-0 && grep -qx '127.0.0.1 worker-0' /etc/hosts`,
			fmt.Sprintf(`for f in /tmp/%s /dev/shm/%[1]s; do test ! -e $f && touch $f || exit 1; done`, mark),
			`test -z "$(find /dev -type b)"`,
		}, in(dir, fmt.Sprintf(`kill -0 %d`, os.Getpid()), `chmod 700 $S/shared/data`, `echo >$S/reference/set`))
	}
	p.expect(t, false, nil, in(dir, `test -S $S/elsewhere/socket`))
	for _, path := range []string{"/tmp/" + mark, "/dev/shm/" + mark} {
		if os.Remove(path) == nil {
			t.Errorf("a job's %s reached the machine", path)
		}
	}
}

func TestHints(t *testing.T) {
	eachSandbox(t, func(t *testing.T, p *pool, dir string) {
		for command, want := range map[string]string{
			`cat "$S/elsewhere/my set/file"`:                        "serve --mount '" + dir + "/elsewhere/my set'",
			`echo "No such file: $S/elsewhere/new.pt." >&2; exit 1`: "serve --mount " + dir + "/elsewhere",
			`cat $S/elsewhere/my*/file; true`:                       "",
			`cat $S/shared/data/db`:                                 "",
			`cat $S/shared/absent /absent/file`:                     "",
			`echo /etc/passwd http://host$S/elsewhere; exit 1`:      "",
		} {
			if _, exit := p.run(t, job{command: in(dir, command)[0]}); !strings.HasSuffix(exit.Hint, want) || (want == "") != (exit.Hint == "") {
				t.Errorf("%s: hint %q, want %q", command, exit.Hint, want)
			}
		}
	})
}
