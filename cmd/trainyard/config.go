package main

import (
	"cmp"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/trainyard/trainyard/cmd/trainyard/cli"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/rbac/auth"
	"github.com/trainyard/trainyard/scheduler/engine"
)

// config is the server's settings. Each comes from its flag, its variable, the
// config file or its default, in that order.
type config struct {
	file           string
	dataDir        string
	listen         string
	database       string
	simulate       string
	mounts         []string
	isolation      string
	hostName       string
	trustedProxies []string
	logLevel       string
	logFormat      string
	secretKeyFile  string
	secretKey      string
	previousKeys   []string
	adminPassword  string
	signInConfig
	mail    mailConfig
	s3      s3Config
	runners runnerConfig
	// origin is where links to the console lead, once the server listens.
	origin string

	settings *pflag.FlagSet
}

// pathSettings are relative to the config file when they come from it.
var pathSettings = []string{"data-dir", "mount", "secret-key-file", "tls-cert", "tls-key", "smtp-ca", "runner-ca", "runner-dir"}

func newConfig() *config {
	c := &config{settings: pflag.NewFlagSet("settings", pflag.ContinueOnError)}
	s := c.settings
	s.StringVar(&c.file, "config", "", "a YAML `file` of settings")
	s.StringVar(&c.dataDir, "data-dir", "", "the `folder` for the database, keys and jobs' files (default ~/.local/share/trainyard)")
	s.StringVar(&c.listen, "listen", "127.0.0.1:8080", "the `address` to serve on; port 0 picks a free one")
	s.StringVar(&c.database, "database", "", "a postgres:// `URL` (default: SQLite in the data folder)")
	s.StringVar(&c.simulate, "simulate", "", "declare `NxG`, N nodes of G GPUs such as 4x8, in place of this machine's devices")
	s.StringArrayVar(&c.mounts, "mount", nil, "a `path` that every job may use, or PATH:ro to only read; repeat for more")
	s.StringVar(&c.isolation, "isolation", "", "demand one `sandbox`: namespaces, landlock or none (default: the strongest that works)")
	s.StringVar(&c.hostName, "host-name", "", "the `name` by which the local pool knows its machine (default: the system's)")
	s.StringArrayVar(&c.trustedProxies, "trusted-proxy", nil, "a proxy's `address` or network, whose X-Forwarded headers are believed; repeat for more")
	s.StringVar(&c.logLevel, "log-level", "info", "the lowest `level` to log: debug, info, warn or error")
	s.StringVar(&c.logFormat, "log-format", "text", "the log's `format`: text or json")
	s.StringVar(&c.secretKeyFile, "secret-key-file", "", "a `file` with the secret key that replicas share (default: one made in the data folder)")
	c.declare(s)
	c.mail.declare(s)
	c.s3.declare(s)
	c.runners.declare(s)
	// These are never offered as flags: anyone can read a command line.
	s.StringVar(&c.secretKey, "secret-key", "", "")
	s.StringArrayVar(&c.previousKeys, "previous-secret-keys", nil, "")
	s.StringVar(&c.adminPassword, "admin-password", "", "")
	return c
}

// offer makes settings flags of a command.
func (c *config) offer(flags *pflag.FlagSet, names ...string) {
	for _, name := range names {
		flags.AddFlag(c.settings.Lookup(name))
	}
}

func variableOf(setting string) string {
	return "TRAINYARD_" + strings.ToUpper(keyOf(setting))
}

func keyOf(setting string) string { return strings.ReplaceAll(setting, "-", "_") }

// load fills in what the flags left open, and reports every problem at once.
func (c *config) load() error {
	c.settings.VisitAll(func(flag *pflag.Flag) {
		switch value := os.Getenv(variableOf(flag.Name)); {
		case value == "" || flag.Changed:
		case isList(flag):
			set(flag, strings.FieldsFunc(value, func(r rune) bool { return r == ',' }))
		default:
			set(flag, []string{value})
		}
	})
	var problems []string
	if c.file != "" {
		for _, problem := range c.readFile() {
			problems = append(problems, c.file+": "+problem.String())
		}
	}
	for _, problem := range c.complete() {
		problems = append(problems, problem.String())
	}
	if len(problems) > 0 {
		return cli.UsageError("the settings are not valid:\n  %s", strings.Join(problems, "\n  "))
	}
	return nil
}

func isList(flag *pflag.Flag) bool {
	_, list := flag.Value.(pflag.SliceValue)
	return list
}

func set(flag *pflag.Flag, values []string) {
	for _, value := range values {
		if isList(flag) {
			value = strings.TrimSpace(value)
		}
		_ = flag.Value.Set(value) // every setting is text
	}
	flag.Changed = true
}

// complete applies the defaults that depend on the machine, and checks the result.
func (c *config) complete() (problems jobspec.Problems) {
	resolve := func(setting string, path *string) {
		if *path == "" {
			return
		}
		absolute, err := absolutePath(".", *path)
		if err != nil {
			problems.Add(setting, "needs an absolute path: %v", err)
		}
		*path = absolute
	}
	c.dataDir = cmp.Or(c.dataDir, filepath.Join(cmp.Or(os.Getenv("XDG_DATA_HOME"), "~/.local/share"), "trainyard"))
	resolve("data-dir", &c.dataDir)
	resolve("config", &c.file)
	resolve("secret-key-file", &c.secretKeyFile)
	resolve("tls-cert", &c.tlsCert)
	resolve("tls-key", &c.tlsKey)
	for i := range c.mounts {
		resolve("mount", &c.mounts[i])
	}
	if c.hostName == "" {
		name, _ := os.Hostname()
		c.hostName = cmp.Or(name, "localhost")
	}

	_, port, _ := net.SplitHostPort(c.listen)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		problems.Add("listen", "must be HOST:PORT, such as 127.0.0.1:8080, or :8080 for every interface, not %q", c.listen)
	}
	if c.database != "" {
		if err := checkDatabaseURL(c.database); err != nil {
			problems.Add("database", "%v", err)
		}
	}
	for _, proxy := range c.trustedProxies {
		if _, err := netip.ParsePrefix(proxy); err != nil && net.ParseIP(proxy) == nil {
			problems.Add("trusted-proxy", "must be an IP address, or a network such as 10.0.0.0/8, not %q", proxy)
		}
	}
	switch engine.Isolation(c.isolation) {
	case "", engine.Namespaces, engine.Landlock, engine.NoIsolation:
	default:
		problems.Add("isolation", "must be namespaces, landlock or none, not %q", c.isolation)
	}
	if _, err := c.level(); err != nil {
		problems.Add("log-level", "must be debug, info, warn or error, not %q", c.logLevel)
	}
	if c.logFormat = strings.ToLower(c.logFormat); c.logFormat != "text" && c.logFormat != "json" {
		problems.Add("log-format", "must be text or json, not %q", c.logFormat)
	}
	if c.secretKey != "" && c.secretKeyFile != "" {
		problems.Add("secret-key", "and secret-key-file are both set; keep one")
	} else if _, err := auth.NewKeyring(strings.TrimSpace(c.secretKey)); c.secretKey != "" && err != nil {
		problems.Add("secret-key", "is too short: %v", err)
	}
	if _, err := auth.NewKeyring(auth.NewSecret(), c.previousKeys...); err != nil {
		problems.Add("previous-secret-keys", "must each have at least %d characters", auth.MinSecretLength)
	}
	c.check(&problems)
	resolve("smtp-ca", &c.mail.authorities)
	c.mail.check(&problems)
	c.s3.check(&problems)
	resolve("runner-ca", &c.runners.authorities)
	resolve("runner-dir", &c.runners.dir)
	c.runners.check(&problems)
	return problems
}

func (c *config) level() (level slog.Level, err error) {
	err = level.UnmarshalText([]byte(c.logLevel))
	return level, err
}

// absolutePath also expands ~, which no shell does in a file or after --flag=.
func absolutePath(base, path string) (string, error) {
	if path == "~" || strings.HasPrefix(path, "~/") {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("there is no home folder: %w", err)
		}
		path = filepath.Join(home, path[1:])
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(base, path)
	}
	return filepath.Abs(path)
}
