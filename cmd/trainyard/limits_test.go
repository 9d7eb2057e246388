package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

// The values are written out, as in docs/limits.md, so that lowering a constant fails here.
func TestLimitsOfPoolSettings(t *testing.T) {
	number := func(n int) any { return n }
	for _, c := range []struct {
		engine, key string
		edge        int
		value       func(n int) any
		words       string
	}{
		{"docker", "hosts", 500, func(n int) any {
			hosts := make([]string, n)
			for i := range hosts {
				hosts[i] = fmt.Sprintf("n%d=unix:///nonexistent/%[1]d", i)
			}
			return hosts
		}, "500"},
		{"docker", "simulate_gpus", 64, number, "64"},
		{"docker", "registry_logins", 256 << 10, func(n int) any { return "example.com ada " + strings.Repeat("x", n-len(`"example.com ada "`)) }, "256Ki"},
		{"kubernetes", "namespace_prefix", 30, func(n int) any { return strings.Repeat("a", n) }, "30"},
		{"slurm", "poll_interval", 300, func(n int) any { return fmt.Sprint(n, "s") }, "5m"},
		{"lsf", "gpus_per_node", 64, number, "64"},
	} {
		faultAt := func(n int) string {
			value, _ := json.Marshal(c.value(n))
			for _, kind := range kinds() {
				_, problems := kind.Read(map[string]json.RawMessage{c.key: value})
				for _, problem := range problems {
					if kind.Name == c.engine && problem.Field == "settings."+c.key {
						return problem.Message
					}
				}
			}
			return ""
		}
		if at, past := faultAt(c.edge), faultAt(c.edge+1); at != "" || !strings.Contains(past, c.words) {
			t.Errorf("%s of %s gives %q at its edge, and past it %q", c.key, c.engine, at, past)
		}
	}
}

func TestLimitsOfServerSettings(t *testing.T) {
	comment := func(size int) string { return "listen: :1 # " + strings.Repeat("x", size-13) }
	key := func(size int) string { return "secret_key: " + strings.Repeat("k", size) }
	for _, c := range []struct{ at, past, words string }{
		{comment(1 << 20), comment(1<<20 + 1), "1 MiB"},
		{key(32), key(31), "32 characters"},
	} {
		if _, err := load(t, c.at, nil); err != nil {
			t.Errorf("%.20q is refused at its edge: %v", c.at, err)
		}
		if _, err := load(t, c.past, nil); !strings.Contains(fmt.Sprint(err), c.words) {
			t.Errorf("%.20q, past its edge, gives %v", c.past, err)
		}
	}
}
