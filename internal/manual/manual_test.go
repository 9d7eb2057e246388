package manual

import (
	"reflect"
	"testing"
)

func TestNoPieceOfAPageIsMissed(t *testing.T) {
	got := Parse("a.md", []byte("# The `job`'s life, again\n\n    indented\n\n- item\n\n  ```sh run\n  nested\n  ```\n\n"+
		"~~~\nbare\n~~~\n\n| A |\n|---|\n| `x \\| y` [b](b.md#c) |\n\n![d](d.png) `two\nlines`\n"))
	want := Page{
		Path:    "a.md",
		Blocks:  []Block{{"a.md:3", "", "indented\n"}, {"a.md:8", "sh run", "nested\n"}, {"a.md:12", "", "bare\n"}},
		Spans:   []Text{{"a.md:1", "job"}, {"a.md:17", "x | y"}, {"a.md:19", "two lines"}},
		Links:   []Text{{"a.md:17", "b.md#c"}, {"a.md:19", "d.png"}},
		Anchors: []string{"the-jobs-life-again"},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestEveryCallOfTrainyardIsFound(t *testing.T) {
	calls, err := Block{Text: `id=$(A=b trainyard run \
  'a b' "$c"x) && sudo -u trainyard trainyard backup - | cat
for x in y; do go run ./cmd/trainyard serve; done  # trainyard in a comment
sudo systemctl start trainyard`}.Calls()
	var got [][]string
	for _, call := range calls {
		if args, ok := TrainyardArgs(call); ok {
			got = append(got, args)
		}
	}
	if want := [][]string{{"run", "a b", "1x"}, {"backup", "-"}, {"serve"}}; err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}
