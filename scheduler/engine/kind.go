package engine

import (
	"context"
	"net"
	"net/url"
)

// Kind is one sort of engine that an admin can add a pool of.
type Kind struct {
	// Name is the pool's engine in the API, and Title what people call it.
	Name, Title string
	// NewSettings returns a pointer to a struct that holds the defaults. Each
	// field has a json and a help tag; secret:"true" marks a credential, which is
	// stored encrypted and never returned.
	NewSettings func() Settings
	// Open makes the engine without waiting for its cluster, which may be away.
	// The engine lets go of its connections when ctx ends, and leaves jobs running.
	Open func(ctx context.Context, site Site, settings Settings) (Engine, error)
}

// Settings are a pool's own, as its admin gave them.
type Settings interface {
	// Check returns what is wrong, by json name. It reaches nothing outside.
	Check() map[string]string
}

// Site is what the server tells the engine of a pool.
type Site struct {
	// Mark is unique to this pool of this installation, and is a DNS label. An
	// engine puts it on all that it makes, and touches nothing without it.
	Mark string
	// RunnerURL is where runners reach any replica, and RunnerCA the PEM
	// certificates that they trust for it, beside the system's.
	RunnerURL, RunnerCA string
	// Runner returns the static build of this release for Linux on a GOARCH.
	Runner func(arch string) (Program, error)
	// Dir is a private folder on this replica, which other replicas do not see.
	Dir string
}

// RunnerOnLoopback reports whether RunnerURL leads to the server only from its own machine's network.
func (s Site) RunnerOnLoopback() bool {
	parsed, err := url.Parse(s.RunnerURL)
	return err == nil && (parsed.Hostname() == "localhost" || net.ParseIP(parsed.Hostname()).IsLoopback())
}

// Program is a file on the server.
type Program struct {
	Path string
	// SHA256 is in hex.
	SHA256 string
}
