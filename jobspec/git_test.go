package jobspec

import (
	"strings"
	"testing"
)

func TestGitURLsLeadOnlyToServers(t *testing.T) {
	for text, want := range map[string]GitRemote{
		"https://Example.com/team/repo.git": {"https", "example.com"},
		"http://127.0.0.1:8080/repo":        {"http", "127.0.0.1:8080"},
		"ssh://git@example.com:2222/~a/b":   {"ssh", "example.com:2222"},
		"git@example.com:team/repo.git":     {"ssh", "example.com"},
		"example.com:/srv/repo":             {"ssh", "example.com"},
		"git@[::1]:repo":                    {"ssh", "[::1]"},
	} {
		if got, err := ParseGitURL(text); err != nil || got != want {
			t.Errorf("%s: got %v, %v", text, got, err)
		}
	}
	for want, texts := range map[error][]string{
		errGitForm: {
			"", "repo", "/srv/repo", "../repo", "./a:b", "file:///srv/repo", "FILE:/srv/repo", "ext::helper", "other::https://example.com/a",
			"git://example.com/a", "https:///a", "https://example.com", "https://example.com/a b", "https://example.com/a%0Ab",
			"https://example.com/a?token=x", "https://example.com:99999/a", "ssh://a;b/c", "example.com:", "a:b\x00",
		},
		errGitDash: {"--option", "-host:repo", "ssh://-host/repo", "ssh://-user@host/repo", "git@-host:repo", "host:-repo", "ssh://host/%2Drepo", "ssh://%2Duser@host/a"},
		errGitUser: {"https://me:hunter2@example.com/a", "https://hunter2@example.com/a", "ssh://me:hunter2@host/a", "me:hunter2@host:a"},
	} {
		for _, text := range texts {
			if _, err := ParseGitURL(text); err != want {
				t.Errorf("%q: got %v, want %v", text, err, want)
			}
		}
	}
}

func TestGitRefs(t *testing.T) {
	for ref, good := range map[string]bool{
		"": true, "main": true, "feature/x-1": true, "v1.2": true, strings.Repeat("a", 40): true,
		"-b": false, "+main": false, "a:b": false, "a..b": false, "a b": false, "a/": false, "a.lock": false, "HEAD@{1}": false, "a\n": false,
	} {
		var p Problems
		if p.CheckGitRef("ref", ref); (len(p) == 0) != good {
			t.Errorf("%q: got %v", ref, p)
		}
	}
}
