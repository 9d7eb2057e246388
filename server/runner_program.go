package server

import (
	"net/http"

	"github.com/trainyard/trainyard/scheduler/engine/builds"
)

// sendProgram needs no token: a node fetches the runner before it can use one, and releases are public.
func (a *runnerAPI) sendProgram(w http.ResponseWriter, r *http.Request) {
	for _, arch := range builds.Architectures {
		if a.scheduler.Site.Runner == nil {
			break
		}
		if program, err := a.scheduler.Site.Runner(arch); err == nil && program.SHA256 == r.PathValue("hash") {
			w.Header().Set("Content-Type", "application/octet-stream")
			http.ServeFile(w, r, program.Path)
			return
		}
	}
	http.Error(w, "this server has no runner with that hash", http.StatusNotFound)
}
