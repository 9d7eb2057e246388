package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

// load reads settings from a config file's text, variables and flags.
func load(t *testing.T, file string, variables map[string]string, flags ...string) (*config, error) {
	t.Helper()
	c := newConfig()
	c.settings.VisitAll(func(flag *pflag.Flag) { t.Setenv(variableOf(flag.Name), variables[variableOf(flag.Name)]) })
	t.Setenv("HOME", "/home/ann")
	t.Setenv("XDG_DATA_HOME", "")
	path := filepath.Join(t.TempDir(), "trainyard.yaml")
	if err := os.WriteFile(path, []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := c.settings.Parse(append(flags, "--config", path)); err != nil {
		t.Fatal(err)
	}
	return c, c.load()
}

func TestDefaults(t *testing.T) {
	c, err := load(t, "# nothing yet\n", nil)
	if err != nil || c.dataDir != "/home/ann/.local/share/trainyard" || c.listen != "127.0.0.1:8080" || c.hostName == "" {
		t.Errorf("got %+v, %v", c, err)
	}
}

func TestAFlagBeatsAVariableBeatsTheFile(t *testing.T) {
	c, err := load(t, "listen: :1\nhost_name: file\nsimulate: 1x1\nmount: [/file]\ntrusted_proxy: [10.0.0.1]\n",
		map[string]string{"TRAINYARD_LISTEN": ":2", "TRAINYARD_HOST_NAME": "variable", "TRAINYARD_MOUNT": "/a, /b"}, "--listen", ":3")
	if err != nil || c.listen != ":3" || c.hostName != "variable" || c.simulate != "1x1" ||
		!slices.Equal(c.mounts, []string{"/a", "/b"}) || !slices.Equal(c.trustedProxies, []string{"10.0.0.1"}) {
		t.Errorf("got %+v, %v", c, err)
	}
}

func TestEverySettingIsAFlagOrASecret(t *testing.T) {
	flags := serveCommand().Flags()
	secrets := []string{"secret-key", "previous-secret-keys", "admin-password", "oidc-client-secret", "smtp-password", "s3-access-key", "s3-secret-key"}
	newConfig().settings.VisitAll(func(flag *pflag.Flag) {
		if secret := slices.Contains(secrets, flag.Name); secret != (flags.Lookup(flag.Name) == nil) {
			t.Errorf("%s: secret is %t", flag.Name, secret)
		}
	})
}

func TestConfigFilesAsPeopleSaveThem(t *testing.T) {
	const plain = "data_dir: state\nadmin_password: 0123\nmount:\n  - ~/data\n  - /a,b\n"
	for name, text := range map[string]string{
		"plain":           plain,
		"Windows":         "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"marked":          "# settings\n---\n" + plain + "database:\n",
		"flag's spelling": strings.ReplaceAll(plain, "_", "-"),
		"JSON":            `{"data_dir": "state", "admin_password": "0123", "mount": ["~/data", "/a,b"]}`,
	} {
		c, err := load(t, text, nil)
		if err != nil || c.dataDir != filepath.Join(filepath.Dir(c.file), "state") || c.adminPassword != "0123" ||
			!slices.Equal(c.mounts, []string{"/home/ann/data", "/a,b"}) {
			t.Errorf("%s: got %+v, %v", name, c, err)
		}
	}
}

func TestBadSettingsAreAllNamedAndSecretsAreNot(t *testing.T) {
	for text, wants := range map[string][]string{
		"lisen: x\nlog_level: loud\nsimulate: [1]\nlog-level: info\nlisten: 8080\nsecret_key: hunter2\ntrusted_proxy: any": {
			"line 1: lisen is not a known key; did you mean listen?", "log-level must be debug", "line 3: simulate must be plain text",
			"line 4: log-level is given twice", "listen must be HOST:PORT", "secret-key is too short", "trusted-proxy must be",
		},
		"admin_password: \"hunter2\nlisten: :1\n": {"line 1: this is not valid YAML"},
		"\n":                                        {"the file is empty"},
		"admin_password = hunter2":                  {"must hold lines of key: value"},
		"admin_password: caf\xe9":                   {"must be saved as UTF-8"},
		"database: host=db password=hunter2":        {"database must be a URL"},
		"database: postgres://u:hunter2%zz@db/name": {"percent-encode"},
		"database: postgres://u:12/hunter2@db/name": {"percent-encode"},
		"database: postgres://u:12?hunter2@db/name": {"percent-encode"},
		"database: postgres://u:12#hunter2@db/name": {"percent-encode"},
	} {
		_, err := load(t, text, nil)
		for _, want := range wants {
			if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%q: got %v, want %q", text, err, want)
			}
		}
	}
}
