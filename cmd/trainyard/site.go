package main

import (
	"cmp"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/pflag"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/scheduler/engine"
	"github.com/trainyard/trainyard/scheduler/engine/builds"
)

// runnerConfig is the settings for runners on other machines.
type runnerConfig struct {
	url, authorities, dir string
}

var runnerFlags = []string{"runner-url", "runner-ca", "runner-dir"}

func (c *runnerConfig) declare(s *pflag.FlagSet) {
	s.StringVar(&c.url, "runner-url", "", "the `URL` at which other machines' jobs reach any replica (default: the external URL, or else the listen address)")
	s.StringVar(&c.authorities, "runner-ca", "", "a PEM `file` of certificates that those jobs' runners trust for it (default: that of --tls-cert)")
	s.StringVar(&c.dir, "runner-dir", "", "a `folder` with this release for other nodes, as trainyard-linux-arm64 and so on (default: this program's)")
}

func (c *runnerConfig) check(problems *jobspec.Problems) {
	if c.url != "" {
		var ok bool
		if c.url, ok = originOf(c.url); !ok {
			problems.Add("runner-url", "must be like https://HOST or http://HOST:PORT, with no path")
		}
	}
}

// site is what added pools' engines are told. self is a lasting copy of this program.
func (c *config) site(self string) (engine.Site, error) {
	program, _ := os.Executable() // without it, only --runner-dir has other builds
	shelf := &builds.Shelf{Self: self, Dir: cmp.Or(c.runners.dir, filepath.Dir(program))}
	site := engine.Site{RunnerURL: cmp.Or(c.runners.url, c.origin), Runner: shelf.Runner, Dir: filepath.Join(c.dataDir, "pools")}
	path := cmp.Or(c.runners.authorities, c.tlsCert)
	if path == "" {
		return site, nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return site, fmt.Errorf("read the certificates for runners: %w", err)
	}
	if site.RunnerCA = certificatesIn(text); !x509.NewCertPool().AppendCertsFromPEM([]byte(site.RunnerCA)) {
		return site, fmt.Errorf("%s holds no certificate in PEM form; give --runner-ca a file that does", path)
	}
	return site, nil
}

// certificatesIn leaves out the private key that such a file may also hold.
func certificatesIn(text []byte) (certificates string) {
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			certificates += string(pem.EncodeToMemory(block))
		}
	}
	return certificates
}
