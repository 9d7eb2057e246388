package quote

import (
	"os/exec"
	"strings"
	"testing"
)

func TestAShellReadsTheWordsBack(t *testing.T) {
	words := []string{"plain/a=b", "", "two words", "it's", "$HOME", "`id`", "a\nb", `\`, "*", "~", "#", "é", "a;b"}
	sparing := make([]string, len(words))
	for i, word := range words {
		sparing[i] = IfNeeded(word)
	}
	if sparing[0] != words[0] {
		t.Errorf("a plain word became %s", sparing[0])
	}
	for _, line := range []string{Words(words...), strings.Join(sparing, " ")} {
		got, err := exec.Command("/bin/sh", "-c", "printf '%s|' "+line).Output()
		if want := strings.Join(words, "|") + "|"; err != nil || string(got) != want {
			t.Errorf("%s gave %q, %v", line, got, err)
		}
	}
}
