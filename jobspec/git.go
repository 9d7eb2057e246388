package jobspec

import (
	"errors"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"unicode"
)

// GitRemote is where a Git URL leads.
type GitRemote struct {
	// Scheme is https, http or ssh.
	Scheme string
	// Host is in lower case, with its port if the URL has one.
	Host string
}

var (
	errGitForm = errors.New("must be an https, http or ssh URL, such as https://example.com/team/repo.git or git@example.com:team/repo.git")
	errGitUser = errors.New("must not hold a password, a token or, with http, a user: leave it out, and give it as the code source's token, which is stored encrypted")
	errGitDash = errors.New("must not have a user, host or path that starts with a dash")
)

// ParseGitURL admits only URLs that make Git call a server: none that names a
// local path or a helper, and none with a part that could pass for an option.
// Its error continues a sentence, and never repeats the URL.
func ParseGitURL(text string) (GitRemote, error) {
	if len(text) > maxPathLength || !printable(text) || strings.ContainsFunc(text, unicode.IsSpace) || strings.ContainsAny(text, `\?#`) {
		return GitRemote{}, errGitForm
	}
	if !strings.Contains(text, "://") {
		// As for Git, it is a local path unless a colon comes before any slash.
		authority, path, _ := strings.Cut(text, ":")
		if host, rest, found := strings.Cut(text, "]:"); found && strings.Contains(authority, "[") {
			authority, path = host+"]", rest
		}
		if first, _, _ := strings.Cut(path, "/"); strings.Contains(first, "@") {
			return GitRemote{}, errGitUser
		}
		if strings.Contains(authority, "/") || strings.HasPrefix(path, ":") || isScheme(authority) {
			return GitRemote{}, errGitForm
		}
		text = "ssh://" + authority + "/" + path
	}
	parsed, err := url.Parse(text)
	if err != nil || !strings.HasPrefix(text, parsed.Scheme+"://") || parsed.Scheme != "https" && parsed.Scheme != "http" && parsed.Scheme != "ssh" {
		return GitRemote{}, errGitForm
	}
	if _, password := parsed.User.Password(); password || parsed.User != nil && parsed.Scheme != "ssh" {
		return GitRemote{}, errGitUser
	}
	user, host, path := parsed.User.Username(), parsed.Hostname(), strings.TrimLeft(parsed.Path, "/")
	if strings.HasPrefix(user, "-") || strings.HasPrefix(host, "-") || strings.HasPrefix(path, "-") {
		return GitRemote{}, errGitDash
	}
	const plain = lowerCase + upperCase + digits + "._-"
	address, err := netip.ParseAddr(host)
	named := host != "" && strings.Trim(host, plain) == "" || err == nil && address.Zone() == ""
	_, err = strconv.ParseUint("0"+parsed.Port(), 10, 16)
	if !named || err != nil || strings.Trim(user, plain+"+") != "" || path == "" || !printable(path) {
		return GitRemote{}, errGitForm
	}
	return GitRemote{Scheme: parsed.Scheme, Host: strings.ToLower(parsed.Host)}, nil
}

// isScheme catches a URL that lacks its slashes, which Git would take for a host.
func isScheme(word string) bool {
	switch strings.ToLower(word) {
	case "file", "ext", "fd", "git", "ssh", "http", "https":
		return true
	}
	return false
}

// CheckGitRef admits the name of a branch or tag, a commit's hash, or nothing.
func (p *Problems) CheckGitRef(field, ref string) {
	wrong := !printable(ref) || strings.ContainsAny(ref, ` ~^:?*[\`) || ref == "@" ||
		strings.Contains(ref, "..") || strings.Contains(ref, "@{") || strings.HasPrefix(ref, "-") || strings.HasPrefix(ref, "+") || strings.HasSuffix(ref, ".")
	for part := range strings.SplitSeq(ref, "/") {
		wrong = wrong || part == "" || strings.HasPrefix(part, ".") || strings.HasSuffix(part, ".lock")
	}
	if len(ref) > MaxNameLength {
		p.Add(field, "has %d bytes, and the limit is %d", len(ref), MaxNameLength)
	} else if wrong && ref != "" {
		p.Add(field, "must be a branch, a tag or a commit's hash, such as main or v1.2")
	}
}

// Hostname returns the host without its port.
func (r GitRemote) Hostname() string { return (&url.URL{Host: r.Host}).Hostname() }
