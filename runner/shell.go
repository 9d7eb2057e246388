package runner

import (
	"encoding/json"
	"net"
	"os"
	"path/filepath"

	"github.com/trainyard/trainyard/internal/quote"
	"github.com/trainyard/trainyard/runner/invoke"
	"github.com/trainyard/trainyard/runner/shellhelp"
	"github.com/trainyard/trainyard/runner/wire"
)

// teachShell gives the job's shells conda, module and ml. The job runs without them if that cannot be done.
func (in *instance) teachShell(env variables, job *wire.Assignment, args []string) {
	folder := filepath.Join(in.sandbox.Scratch(), ".trainyard")
	path := filepath.Join(folder, "prelude.sh")
	place := shellhelp.Place{Socket: filepath.Join(folder, "socket"), Conda: in.boot.Sandbox.Conda}
	helper := append([]string{in.sandbox.Program}, invoke.Args(shellSource, place.String())...)
	if os.WriteFile(path, []byte(shellhelp.Prelude(helper, env, in.peers != nil && !in.peers.clusters)), 0o600) != nil {
		return
	}
	in.prelude, env["BASH_ENV"] = path, path
	// Only bash reads that variable.
	if last := len(args) - 1; job.Command != "" && batchOf(job) == nil && args[last-2] == "/bin/sh" {
		args[last] = ". " + quote.Words(path) + "; " + args[last]
	}
	if socket, err := wire.OpenSocket(place.Socket); err == nil {
		if listener, err := socket.Listen(); err == nil {
			go in.answerShells(listener)
		}
		_ = socket.Close()
	}
}

// answerShells finds what a shell's `module load` names, and the site does not have.
func (in *instance) answerShells(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		var question shellhelp.Question
		var answer shellhelp.Answer
		if shellhelp.Read(conn, &question) == nil {
			if answer.Text, answer.Found, err = in.moduleScript(in.link.orders.stopping, question.Name, question.Env); err != nil {
				answer.Found, answer.Error = true, err.Error()
			}
			_ = json.NewEncoder(conn).Encode(answer) // the shell may have gone
		}
		_ = conn.Close()
	}
}
