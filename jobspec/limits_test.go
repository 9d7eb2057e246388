package jobspec_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/jobspec"
)

// numbered joins so many items, in each of which # stands for its number.
func numbered(count int, item string) string {
	items := make([]string, count)
	for i := range items {
		items[i] = strings.ReplaceAll(item, "#", fmt.Sprint(i+1))
	}
	return strings.Join(items, ", ")
}

// The values are written out, as in docs/limits.md, so that lowering a constant fails here.
func TestLimitsOfASpec(t *testing.T) {
	const job = "name: a\ncommand: b\n"
	number := func(text string) func(int) string {
		return func(n int) string { return strings.Replace(text, "#", fmt.Sprint(n), 1) }
	}
	repeat := func(text, unit string) func(int) string {
		return func(n int) string { return strings.Replace(text, "#", strings.Repeat(unit, n), 1) }
	}
	list := func(text, item string) func(int) string {
		return func(n int) string { return strings.Replace(text, "#", numbered(n, item), 1) }
	}
	for _, c := range []struct {
		edge  int
		spec  func(n int) string
		words string
	}{
		{1 << 20, func(n int) string { return fmt.Sprintf(`{"name": "a", "command": "b"%s}`, strings.Repeat(" ", n-29)) }, "1 MiB"},
		{200, repeat(job+"#priority: 2", "\n"), "200 blank lines"},
		{255, repeat("command: b\nname: #", "训"), "255"},
		{131_071, repeat("name: a\ncommand: #", "x"), "131071"},
		{131_071, repeat("name: a\nargs: [b, #]", "x"), "131071"},
		{131_071 - len("A="), repeat(job+"env: {A: #}", "x"), "131069"},
		{255, repeat(job+"env: {#: b}", "A"), "255"},
		{1000, list(job+"env: {#}", "V#: b"), "1000"},
		{1000, list(job+"roles: [{env: {#}}]", "V#: b"), "1000"},
		{512<<10 - 4*(120_000+12) - 1 - 11, repeat(job+"env: {"+numbered(4, "V#: "+strings.Repeat("x", 120_000))+", A: #}", "x"), "512 KiB"},
		{4096, list("name: a\nargs: [#]", "a#"), "4096"},
		{64, list(job+"roles: [#]", "{name: r#}"), "64"},
		{58, repeat(job+"roles: [{name: #}]", "r"), "58"},
		{4096, number(job + "roles: [{replicas: #}]"), "4096"},
		{4095, number(job + "roles: [{name: chief}, {replicas: #}]"), "4096"},
		{1024, number(job + "roles: [{gpus: #}]"), "1024"},
		{65_536, number(job + "roles: [{cpus: #}]"), "65536"},
		{65_536, number(job + "roles: [{tasks: #}]"), "65536"},
		{1024, number(job + "roles: [{memory: #Ti}]"), "1024Ti"},
		{64, list(job+"roles: [{gpus: 1, gpu_types: [#]}]", "t#"), "64"},
		{64, list(job+"node_labels: {#}", "l#: v"), "64"},
		{4096, list(job+"exclude_nodes: [#]", "n#"), "4096"},
		{9, number(job + "priority: #"), "9"},
		{1000, number(job + "restarts: #"), "1000"},
		{3650, number(job + "max_duration: #d"), "87600h"},
		{3650, number(job + "hang_timeout: #d"), "87600h"},
		{3600, number(job + "stop_grace: #s"), "1h"},
		{32, list(job+"tags: [#]", "t#"), "32"},
		{64, repeat(job+"tags: [#]", "训"), "64"},
		{64, list(job+"datasets: [#]", "{name: d#}"), "64"},
		{200, list(job+"secrets: [#]", "S#"), "200"},
		{2000, list(job+"pip: [#]", "p#"), "2000"},
		{64, list(job+"runtimes: [#]", "r#"), "64"},
		{4096, repeat(job+"image: #", "i"), "4096"},
		{4095, repeat(job+"python_env: /#", "p"), "4096"},
		{255, repeat(job+"code_source: c\ncode_ref: #", "r"), "255"},
		{1000, list(job+"depends_on: [#]", "{job: #, after: success}"), "1000"},
		{10_000, number(job + "array: 1-#"), "10000"},
		{2_147_483_647, number(job + "array: #"), "2147483647"},
	} {
		if _, err := jobspec.Parse([]byte(c.spec(c.edge))); err != nil {
			t.Errorf("%.70q is refused at its edge: %.200v", c.spec(c.edge), err)
		}
		if _, err := jobspec.Parse([]byte(c.spec(c.edge + 1))); !strings.Contains(fmt.Sprint(err), c.words) {
			t.Errorf("%.70q, past its edge, gives %.200v, which lacks %q", c.spec(c.edge+1), err, c.words)
		}
	}
}

// No valid spec comes near these, so they are tried on the reader below it.
func TestLimitsOfYAML(t *testing.T) {
	for _, c := range []struct {
		edge  int
		text  func(n int) string
		words string
	}{
		{16, func(n int) string { return strings.Repeat("[", n) + "a" + strings.Repeat("]", n) }, "16 levels"},
		{512, func(n int) string { return strings.Repeat("k", n) + ": v" }, "512 bytes"},
		{10_000, func(n int) string { return strings.Repeat("- a\n", n) }, "20000 keys, values and marks"},
		{100_000, func(n int) string { return "a" + strings.Repeat("-", n) }, "100000 lines, tabs and punctuation marks"},
	} {
		if _, err := jobspec.ReadTree([]byte(c.text(c.edge))); err != nil {
			t.Errorf("%.30q is refused at its edge: %v", c.text(c.edge), err)
		}
		if _, err := jobspec.ReadTree([]byte(c.text(c.edge + 1))); !strings.Contains(fmt.Sprint(err), c.words) {
			t.Errorf("%.30q, past its edge, gives %v, which lacks %q", c.text(c.edge+1), err, c.words)
		}
	}
}
