package sandbox

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trainyard/trainyard/internal/lazy"
	"github.com/trainyard/trainyard/internal/quote"
)

// maxHintPaths bounds the look-ups, each of which may wait for a network disk.
const maxHintPaths = 64

// pathPattern matches a quoted absolute path, which may have spaces, or a bare one.
var pathPattern = lazy.Pattern(`(?m)['"](/[^'"\n]+)['"]|(?:^|[^\pL\pN_./~-])(/[^\s'"‘’:;,()<>\[\]` + "`" + `\x00-\x1f]+)`)

// Hint returns advice if text, the words of a failure, names a path that the
// machine has and the sandbox leaves out. The last such path counts.
func (s *Sandbox) Hint(text string) string {
	if s.policy.Kind == None || s.policy.Kind == Hosted {
		return ""
	}
	seen := map[string]bool{}
	for _, match := range slices.Backward(pathPattern().FindAllStringSubmatch(text, -1)) {
		path := filepath.Clean(strings.TrimRight(match[1]+match[2], "."))
		if seen[path] || len(seen) == maxHintPaths {
			continue
		}
		seen[path] = true
		if folder := s.folderToMount(path); folder != "" {
			return fmt.Sprintf("The sandbox hides %s from this job. To allow it, start the server with: trainyard serve --mount %s",
				folder, quote.IfNeeded(folder))
		}
	}
	return ""
}

// folderToMount returns what must be mounted for a job to reach path, if anything.
func (s *Sandbox) folderToMount(path string) string {
	if withinAny(path, s.policy.Hidden) || withinAny(path, []string{"/proc", "/sys", "/dev", ownRoot}) {
		return ""
	}
	parent := filepath.Dir(path)
	isDir, found := s.onHost(path)
	switch {
	case s.shows(path):
		return ""
	case found && (isDir || s.shows(parent)):
		return path
	case found:
		return parent
	}
	// A file that the job meant to create.
	if isDir, _ := s.onHost(parent); isDir && !s.shows(parent) {
		return parent
	}
	return ""
}

func (s *Sandbox) shows(path string) bool {
	if s.policy.Kind == Namespaces {
		return exists(path)
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	_, mounted := s.policy.mountOf(path)
	return mounted || path == "/" || path == "/tmp" || s.policy.HostTemp && within(path, "/tmp")
}
