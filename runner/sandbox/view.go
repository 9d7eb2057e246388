package sandbox

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// ownRoot holds an instance's folders under Namespaces.
const ownRoot = "/trainyard"

// viewLifetime spares a burst of starts from walking /etc once each.
const viewLifetime = 2 * time.Second

var (
	systemFolders = []string{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt", "/nix/store"}
	// builtFolders are made anew for each instance.
	builtFolders = []string{"/proc", "/sys", "/dev", "/tmp", ownRoot}
)

// View is the part of the machine's files that a job sees.
type View struct {
	// Mounts has parents before their children.
	Mounts []Mount `json:"mounts,omitempty"`
	// Links maps other names of mounts to their real paths.
	Links map[string]string `json:"links,omitempty"`
	// Hidden is out of reach even inside a mount.
	Hidden []string `json:"hidden,omitempty"`
	// HostTemp shows the machine's /tmp beneath the instance's own.
	HostTemp bool `json:"host_temp,omitempty"`
	// Home replaces the instance's private home folder.
	Home string `json:"home,omitempty"`
	// Conda has folders that may be conda's roots or environments, which a private home does not lead to.
	Conda []string `json:"conda,omitempty"`
}

// Mount is a file or folder that a job sees at its usual path.
type Mount struct {
	Path     string `json:"path"`
	Writable bool   `json:"writable,omitempty"`
	// Public says that the job should read only what any user of the machine could.
	Public bool `json:"public,omitempty"`
}

// Survey works out the views of this machine.
type Survey struct {
	// allowed has the paths of --mount as given, and targets their real paths.
	allowed []Mount
	targets []string
	hidden  []string

	mu       sync.Mutex
	member   View
	surveyed time.Time
}

// NewSurvey takes the paths that every job may use, each PATH or PATH:ro, and
// those that none may see.
func NewSurvey(mounts, hidden []string) (*Survey, error) {
	s := &Survey{}
	for _, path := range hidden {
		if path == "" {
			continue
		}
		absolute, err := filepath.Abs(path)
		if err != nil {
			return nil, err
		}
		s.hidden = append(s.hidden, absolute)
	}
	for _, text := range mounts {
		path, readOnly := strings.CutSuffix(text, ":ro")
		path, err := filepath.Abs(path)
		if err != nil {
			return nil, err
		}
		target, err := filepath.EvalSymlinks(path)
		switch {
		case err != nil:
			return nil, fmt.Errorf("--mount %s: %w", text, err)
		case withinAny(target, realPaths(s.hidden)):
			return nil, fmt.Errorf("--mount %s: it holds the server's own files, which no job may see", text)
		case target == "/" || target == "/dev" || withinAny(target, []string{"/proc", "/sys", ownRoot}):
			return nil, fmt.Errorf("--mount %s: the sandbox needs this path for itself; name the folders that jobs need", text)
		}
		s.allowed = append(s.allowed, Mount{Path: path, Writable: !readOnly})
		s.targets = append(s.targets, target)
	}
	return s, nil
}

// Writable reports whether a job with this view writes to the machine's own folder at dir.
func (v *View) Writable(dir string) bool {
	target, err := filepath.EvalSymlinks(dir)
	if err != nil || withinAny(target, v.Hidden) {
		return false
	}
	mount, mounted := v.mountOf(target)
	return mounted && mount.Writable
}

// Open lets a job that sees the machine's /tmp, under its own changes, really write to a folder in it.
func (v *View) Open(dir string) {
	if target, err := filepath.EvalSymlinks(dir); err == nil && v.HostTemp && within(target, "/tmp") && !withinAny(target, v.Hidden) && !v.Writable(dir) {
		v.Mounts = append(slices.Clip(v.Mounts), Mount{Path: target, Writable: true})
	}
}

// View returns what a member's job sees, or an account admin's if trusted.
func (s *Survey) View(trusted bool) View {
	if trusted {
		return s.trustedView()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.surveyed) > viewLifetime {
		s.member, s.surveyed = s.memberView(), time.Now()
	}
	return s.member
}

func (s *Survey) trustedView() View {
	// Through nscd, host names would be looked up in the machine's /etc/hosts.
	view := View{HostTemp: true, Hidden: realPaths(append([]string{"/run/nscd"}, s.hidden...))}
	if home, err := os.UserHomeDir(); err == nil && exists(home) {
		view.Conda = condaRoots(home)
		if target := realPaths([]string{home}); len(target) == 1 && !withinAny(target[0], view.Hidden) {
			view.Home = home
		}
	}
	entries, _ := os.ReadDir("/") // without it the probe fails, and says so
	var mounts []Mount
	for _, entry := range entries {
		if path := "/" + entry.Name(); !slices.Contains(builtFolders, path) && entry.Name() != "lost+found" {
			mounts = append(mounts, Mount{Path: path, Writable: true})
		}
	}
	view.add(append(mounts, s.allowed...))
	return view
}

func (s *Survey) memberView() View {
	view := View{Hidden: realPaths(s.hidden)}
	home, _ := os.UserHomeDir() // without one, only the PATH counts
	view.Conda = condaRoots(home)
	tools := toolchains()
	var mounts []Mount
	// resolv.conf is often a link into /run.
	for _, path := range slices.Concat(systemFolders, []string{"/etc/resolv.conf"}, tools) {
		mounts = append(mounts, Mount{Path: path})
	}
	view.add(append(mounts, s.allowed...))
	for i, m := range view.Mounts {
		view.Mounts[i].Public = slices.Contains(systemFolders, m.Path) && !s.opened(m.Path)
	}
	view.Hidden = append(view.Hidden, slices.DeleteFunc(secrets(realPaths(tools)), s.opened)...)
	return view
}

// opened reports whether --mount names path, a part of it or a folder above it.
func (s *Survey) opened(path string) bool {
	return slices.ContainsFunc(s.targets, func(target string) bool { return within(path, target) || within(target, path) })
}

// add resolves mounts, and leaves out those that are missing, hidden or implied by another.
func (v *View) add(mounts []Mount) {
	v.Links = map[string]string{}
	byPath := map[string]Mount{}
	for _, mount := range mounts {
		target, err := filepath.EvalSymlinks(mount.Path)
		if err != nil || target == "/" || withinAny(target, v.Hidden) {
			continue
		}
		if target != mount.Path {
			v.Links[mount.Path] = target
		}
		byPath[target] = Mount{Path: target, Writable: mount.Writable}
	}
	sorted := make([]Mount, 0, len(byPath))
	for _, mount := range byPath {
		sorted = append(sorted, mount)
	}
	slices.SortFunc(sorted, func(a, b Mount) int { return cmp.Compare(a.Path, b.Path) })
	for _, mount := range sorted {
		if parent, ok := v.mountOf(mount.Path); !ok || parent.Writable != mount.Writable {
			v.Mounts = append(v.Mounts, mount)
		}
	}
}

// mountOf returns the innermost mount that holds path.
func (v *View) mountOf(path string) (Mount, bool) {
	for _, mount := range slices.Backward(v.Mounts) {
		if within(path, mount.Path) {
			return mount, true
		}
	}
	return Mount{}, false
}

// realPaths resolves symbolic links, and drops the paths that do not exist.
func realPaths(paths []string) []string {
	var resolved []string
	for _, path := range paths {
		if target, err := filepath.EvalSymlinks(path); err == nil {
			resolved = append(resolved, target)
		}
	}
	return resolved
}
