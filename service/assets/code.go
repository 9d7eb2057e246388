package assets

import (
	"errors"
	"io"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
)

func (e *edit) applyCode() {
	details := &e.asset.Details
	before, _ := jobspec.ParseGitURL(details.URL) // a new source leads nowhere
	assign(&details.URL, e.fields.URL)
	assign(&details.Ref, e.fields.Ref)
	e.problems.CheckGitRef("ref", details.Ref)
	remote, err := jobspec.ParseGitURL(details.URL)
	if err != nil {
		e.problems.Add("url", "%s", err)
		return
	}
	// Whoever may change the URL could otherwise have the credential sent to a server of their own.
	moved := remote != before
	if remote.Scheme == "ssh" {
		e.applyDeployKey(remote.Host, moved)
	} else {
		e.applyToken(moved)
	}
}

func (e *edit) applyToken(moved bool) {
	details := &e.asset.Details
	if valueOf(e.fields.DeployKey)+valueOf(e.fields.KnownHosts) != "" {
		e.problems.Add("deploy_key", "and known_hosts are for an SSH URL, such as git@example.com:team/repo.git; this URL takes a token")
	}
	assign(&details.Username, e.fields.Username)
	e.problems.CheckLine("username", details.Username, MaxName)
	if strings.Contains(details.Username, ":") {
		e.problems.Add("username", "must not hold a colon; a password goes into token")
	}
	details.KnownHosts = ""
	switch token := strings.TrimSpace(valueOf(e.fields.Token)); {
	case token != "":
		e.problems.CheckLine("token", token, MaxValueBytes)
		details.Credential, e.value = client.GitToken, &token
	case e.fields.Token != nil || details.Credential != client.GitToken:
		details.Credential, e.value = "", &token
	case moved:
		e.problems.Add("token", "must be given again, or removed, since the URL leads to another server")
	}
}

func (e *edit) applyDeployKey(host string, moved bool) {
	details := &e.asset.Details
	if valueOf(e.fields.Token)+valueOf(e.fields.Username) != "" {
		e.problems.Add("token", "and username are for an https URL; an SSH URL takes a deploy key")
	}
	details.Credential, details.Username = client.GitDeployKey, ""
	if e.fields.KnownHosts != nil {
		details.KnownHosts = asLines(*e.fields.KnownHosts)
	}
	if e.checkValue("known_hosts", details.KnownHosts) {
		e.checkKnownHosts(host)
	}
	if e.fields.DeployKey == nil && !moved {
		return
	}
	key := asLines(valueOf(e.fields.DeployKey))
	if e.value = &key; !e.checkValue("deploy_key", key) {
		return
	}
	_, err := ssh.ParseRawPrivateKey([]byte(key))
	switch _, locked := errors.AsType[*ssh.PassphraseMissingError](err); {
	case key == "":
		e.problems.Add("deploy_key", "is required for an SSH URL, and again whenever the URL leads to another server")
	case locked:
		e.problems.Add("deploy_key", "must have no passphrase; make one with: ssh-keygen -t ed25519 -N '' -f deploy_key")
	case err != nil:
		e.problems.Add("deploy_key", "must be a private SSH key, from its BEGIN line to its END line; the .pub file goes to the Git server")
	}
}

// checkKnownHosts catches a host key that SSH would not find when a job starts.
func (e *edit) checkKnownHosts(host string) {
	wanted := knownhosts.Normalize(host)
	// A hash or a pattern is left for SSH to match.
	matches := func(name string) bool { return strings.EqualFold(name, wanted) || strings.ContainsAny(name, "|*?") }
	found := false
	for rest := []byte(e.asset.Details.KnownHosts); ; {
		_, names, _, _, after, err := ssh.ParseKnownHosts(rest)
		if errors.Is(err, io.EOF) && found {
			return
		} else if err != nil {
			e.problems.Add("known_hosts", "must be the lines that ssh-keyscan prints for %s; compare them with the keys that the server's owner publishes", wanted)
			return
		}
		found, rest = found || slices.ContainsFunc(names, matches), after
	}
}

// asLines mends what pasting does to a file: SSH refuses a key with CRLF, or without a last newline.
func asLines(text string) string {
	if text = strings.TrimSpace(strings.ReplaceAll(text, "\r\n", "\n")); text != "" {
		text += "\n"
	}
	return text
}
