package mountinfo

import (
	"reflect"
	"testing"
)

func TestParse(t *testing.T) {
	got := Parse("2 1 0:2 / /my\\040data rw,nosuid shared:1 - nfs4 files:/a\\134b rw\nnonsense\n3 1 0:3 / /tmp ro - tmpfs  rw\n")
	want := []Mount{{"/my data", "nfs4", `files:/a\b`, []string{"rw", "nosuid"}}, {"/tmp", "tmpfs", "", []string{"ro"}}}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
