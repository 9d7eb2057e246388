package jobspec_test

import (
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/jobspec"
)

// FuzzParse checks that any input gets one of the two errors, or is a spec
// that survives both formats.
func FuzzParse(f *testing.F) {
	f.Add(everyKey)
	f.Add(`{"name": "a", "args": ["b\n", " #"], "env": {"y": "\t"}, "roles": [{}]}`)
	f.Add(minimal + "env: &e {A: 1}\nroles:\n- {env: {<<: *e}, command: >\n   x}\n")
	f.Fuzz(expectSpecOrRefusal)
}

func expectSpecOrRefusal(t *testing.T, text string) {
	spec, err := jobspec.Parse([]byte(text))
	switch err.(type) {
	case nil:
		expectRoundTrip(t, spec)
	case *jobspec.SyntaxError, jobspec.Problems:
		if strings.ContainsAny(err.Error(), "\x00\x1b\n") {
			t.Errorf("the message has a control character: %q", err)
		}
	default:
		t.Errorf("got %T", err)
	}
}

// FuzzText checks that any text is written so that it reads back exactly.
func FuzzText(f *testing.F) {
	for _, text := range []string{"a\n", "a\n\n", "\n", " a\nb", "a \nb", "a\n  b\n# c\n---\nd", "a\tb\n", "a\r\nb", "é😀\u00a0\ufeff\u2028",
		`"'\`, "a: b", "a #b", "<<", "~", "1.10", "\x7f\x1b", "\U000e0001", "- a", "${A}", "a\n\\\nb"} {
		f.Add(text)
	}
	f.Fuzz(expectTextSurvives)
}

func expectTextSurvives(t *testing.T, text string) {
	spec := jobspec.Spec{Name: "a", Args: []string{"b", text, text}, Env: map[string]string{"A": text},
		Roles: []jobspec.Role{{Command: text, Image: "c"}, {Name: "d", Env: map[string]string{"A": text}}}}
	if spec.Validate() == nil {
		expectRoundTrip(t, spec)
	}
}

func TestRandomTextSurvivesAndRandomDamageIsExplained(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := strings.Split("a;a;b;1;\n;\n;\n; ; ;  ;\t;\r;#;:;: ;- ;---;...;';\";\\;|;>;[;];{;};,;&a;*a;!;?;%;<<;$;/;=;@;.;é;😀;\u00a0;\ufeff;\x1b", ";")
	for range 2000 {
		text := ""
		for range 1 + random.IntN(8) {
			text += pieces[random.IntN(len(pieces))]
		}
		expectTextSurvives(t, text)
		at := random.IntN(len(everyKey))
		expectSpecOrRefusal(t, everyKey[:at]+text+everyKey[at:])
	}
}

func expectRoundTrip(t *testing.T, spec jobspec.Spec) {
	t.Helper()
	asJSON, _ := json.Marshal(spec)
	for _, text := range []string{string(asJSON), spec.YAML()} {
		if again := mustParse(t, text); !reflect.DeepEqual(again, spec) {
			t.Errorf("%#v\ncame back from\n%s\nas %#v", spec, text, again)
		}
	}
}
