package main

import (
	"strings"
	"testing"

	"github.com/trainyard/trainyard/jobspec"
)

// Checking the settings makes no connection.
func TestMailSettings(t *testing.T) {
	const from = "Trainyard <ty@example.com>"
	for want, c := range map[string]mailConfig{
		"tls":           {address: "127.0.0.1:465", from: from},
		"starttls":      {address: "127.0.0.1:587", from: from, username: "ty", password: "word"},
		"smtp-server":   {from: from},
		"smtp-from":     {address: "127.0.0.1:587"},
		"smtp-username": {address: "127.0.0.1:587", from: from, username: "ty"},
		"smtp-security": {address: "127.0.0.1:25", from: from, security: "none", username: "ty", password: "word"},
		"smtp-ca":       {address: "127.0.0.1:587", from: from, authorities: t.TempDir()},
	} {
		var problems jobspec.Problems
		c.check(&problems)
		if strings.HasPrefix(want, "smtp-") {
			if len(problems) != 1 || problems[0].Field != want {
				t.Errorf("got %v, want a problem with %s", problems, want)
			}
		} else if len(problems) > 0 || c.server.Security != want {
			t.Errorf("got %v and %+v, want %s", problems, c.server, want)
		}
	}
}
