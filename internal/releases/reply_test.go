package releases

import (
	"encoding/json"
	"strings"
	"testing"
)

func decode(t *testing.T, data []byte) (value any) {
	t.Helper()
	if err := json.Unmarshal(data, &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestMissingAllowsOnlyAdditions(t *testing.T) {
	const then = `{"id": 7, "hint": "a", "end": null, "list": [{"n": 1}, {"n": 2}]}`
	for _, c := range []struct{ old, changed, want string }{
		{`"id": 7`, `"id": 7, "new": true`, ""},
		{`{"n": 2}`, `{"n": 9}, {"n": 2, "new": 1}`, ""},
		{`"a"`, `"b"`, ""},
		{`"a"`, `true`, ".hint was a, and is true"},
		{`7`, `8`, ".id was 7, and is 8"},
		{`"end": null,`, ``, ".end is gone"},
		{`, {"n": 2}`, ``, ".list[1] is gone"},
		{`{"n": 1}`, `{"n": 3}`, ".list[0].n was 1, and is 3"},
		{`{"n": 1}, {"n": 2}`, `{"n": 2}, {"n": 1}`, ".list[1] is gone"},
	} {
		today := strings.Replace(then, c.old, c.changed, 1)
		if got := strings.Join(Missing(decode(t, []byte(then)), decode(t, []byte(today)), "hint"), "; "); got != c.want {
			t.Errorf("%s: got %q, want %q", today, got, c.want)
		}
	}
}
