package wire

import "strings"

// CommitPath takes, by POST, the hash of the commit that a runner has fetched,
// and answers with that of the commit that the whole job runs.
const CommitPath = "/runner/commit"

// MaxCommitBytes is the length of a SHA-256 hash in hex.
const MaxCommitBytes = 64

// IsCommit reports whether text is a commit's whole hash.
func IsCommit(text string) bool {
	return (len(text) == 40 || len(text) == MaxCommitBytes) && strings.Trim(text, "0123456789abcdef") == ""
}

// Inputs is what a runner prepares before it is ready. It holds secrets in the
// clear, so it is never logged or stored.
type Inputs struct {
	// Missing says which input the job has lost. The command must not start.
	Missing string `json:"missing,omitempty"`
	// Secrets are variables whose values must not leave the runner.
	Secrets      map[string]string `json:"secrets,omitempty"`
	Git          *Git              `json:"git,omitempty"`
	Pip          []string          `json:"pip,omitempty"`
	Requirements string            `json:"requirements,omitempty"`
	Runtimes     []string          `json:"runtimes,omitempty"`
}

// Git is a repository to check out in the working folder.
type Git struct {
	URL string `json:"url"`
	// Ref is a branch, tag or commit, or empty for the default branch. Commit
	// takes its place once the job has one.
	Ref        string `json:"ref,omitempty"`
	Commit     string `json:"commit,omitempty"`
	Username   string `json:"username,omitempty"`
	Token      string `json:"token,omitempty"`
	DeployKey  string `json:"deploy_key,omitempty"`
	KnownHosts string `json:"known_hosts,omitempty"`
}
