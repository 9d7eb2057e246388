package main

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/trainyard/trainyard/frontend"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/rbac/auth"
	"github.com/trainyard/trainyard/server"
	"github.com/trainyard/trainyard/service/access"
)

// signInConfig is the settings for how users reach the server and sign in.
type signInConfig struct {
	externalURL, tlsCert, tlsKey string
	tokenLife, sessionLife       string

	issuer, clientID, clientSecret     string
	scopes, usernameClaim, groupsClaim string
	allowedGroups, groupRoles          []string
	ssoSessionLife                     string

	// access is what check makes of the above.
	access access.Settings
}

var signInFlags = []string{
	"external-url", "tls-cert", "tls-key", "token-life", "session-life", "oidc-issuer", "oidc-client-id", "oidc-scopes",
	"oidc-username-claim", "oidc-groups-claim", "oidc-allowed-group", "oidc-role", "oidc-session-life",
}

func (c *signInConfig) declare(s *pflag.FlagSet) {
	life := func(d time.Duration) string { return jobspec.Duration(d).String() }
	s.StringVar(&c.externalURL, "external-url", "", "the `URL` at which users reach the server, such as https://trainyard.example.com")
	s.StringVar(&c.tlsCert, "tls-cert", "", "a PEM `file` with the certificate chain, to serve HTTPS; read again when it changes")
	s.StringVar(&c.tlsKey, "tls-key", "", "a PEM `file` with the certificate's private key")
	s.StringVar(&c.tokenLife, "token-life", life(access.DefaultTokenLife), "the `time` after which a session's token must be renewed")
	s.StringVar(&c.sessionLife, "session-life", life(access.DefaultSessionLife), "the `time` after which an unused session ends")
	s.StringVar(&c.issuer, "oidc-issuer", "", "the `URL` of an OpenID Connect provider, for single sign-on")
	s.StringVar(&c.clientID, "oidc-client-id", "", "this server's client `id` at the provider")
	s.StringVar(&c.clientSecret, "oidc-client-secret", "", "") // no flag, like the other secrets
	s.StringVar(&c.scopes, "oidc-scopes", "profile email", "the `scopes` to ask for beside openid, with spaces between")
	s.StringVar(&c.usernameClaim, "oidc-username-claim", "preferred_username", "the `claim` that names a new user")
	s.StringVar(&c.groupsClaim, "oidc-groups-claim", "groups", "the `claim` that lists a user's groups")
	s.StringArrayVar(&c.allowedGroups, "oidc-allowed-group", nil, "let only this `group` sign in; repeat for more")
	s.StringArrayVar(&c.groupRoles, "oidc-role", nil, "give a group a role, as `GROUP=WORKSPACE:ROLE`; repeat for more")
	s.StringVar(&c.ssoSessionLife, "oidc-session-life", life(access.DefaultSSOSessionLife), "the `time` after which a user must go back to the provider")
}

func (c *signInConfig) check(problems *jobspec.Problems) {
	life := func(setting, text string) time.Duration {
		d, err := jobspec.ParseDuration(text)
		if err != nil || time.Duration(d) < time.Second {
			problems.Add(setting, "must be a time of a second or more, such as 90m or 30d, not %q", text)
		}
		return time.Duration(d)
	}
	c.access = access.Settings{TokenLife: life("token-life", c.tokenLife), SessionLife: life("session-life", c.sessionLife)}
	if (c.tlsCert == "") != (c.tlsKey == "") {
		problems.Add("tls-cert", "and tls-key must be set together")
	}
	if c.externalURL != "" {
		var ok bool
		if c.externalURL, ok = originOf(c.externalURL); !ok {
			problems.Add("external-url", "must be like https://HOST or https://HOST:PORT, with no path")
		}
	}
	if c.issuer == "" {
		if c.clientID != "" || len(c.groupRoles) > 0 || len(c.allowedGroups) > 0 {
			problems.Add("oidc-issuer", "is required by the other oidc settings")
		}
		return
	}
	if !isProtected(c.issuer) {
		problems.Add("oidc-issuer", "must be an https:// URL, or an http:// one on this machine")
	}
	if c.clientID == "" {
		problems.Add("oidc-client-id", "is required with oidc-issuer")
	}
	if c.externalURL == "" {
		problems.Add("external-url", "is required with oidc-issuer: the provider sends users back to it")
	}
	c.access.SSO = &access.SSO{
		AllowedGroups: c.allowedGroups, SessionLife: life("oidc-session-life", c.ssoSessionLife),
		Provider: &auth.Provider{
			Issuer: c.issuer, ClientID: c.clientID, ClientSecret: c.clientSecret, RedirectURL: c.externalURL + frontend.SSOCallbackPath,
			Scopes: strings.Fields(c.scopes), UsernameClaim: c.usernameClaim, GroupsClaim: c.groupsClaim,
		},
	}
	for _, text := range c.groupRoles {
		role, err := access.ParseGroupRole(text)
		if err != nil {
			problems.Add("oidc-role", "%v", err)
		}
		c.access.SSO.Roles = append(c.access.SSO.Roles, role)
	}
}

// originOf writes an address as a browser does in Origin, or returns it as it is.
func originOf(address string) (origin string, ok bool) {
	parsed, err := url.Parse(strings.ToLower(strings.TrimRight(address, "/")))
	if err != nil {
		return address, false
	}
	usualPort, ok := map[string]string{"http": ":80", "https": ":443"}[parsed.Scheme]
	return parsed.Scheme + "://" + strings.TrimSuffix(parsed.Host, usualPort),
		ok && parsed.Hostname() != "" && parsed.User == nil && cmp.Or(parsed.Path, parsed.RawQuery, parsed.Fragment) == ""
}

func isProtected(address string) bool {
	parsed, err := url.Parse(address)
	return err == nil && (parsed.Scheme == "https" && parsed.Host != "" ||
		parsed.Scheme == "http" && (parsed.Hostname() == "localhost" || net.ParseIP(parsed.Hostname()).IsLoopback()))
}

// secured puts TLS on the listener, if the settings ask for it.
func (c *signInConfig) secured(listener net.Listener) (net.Listener, error) {
	if c.tlsCert == "" {
		return listener, nil
	}
	config, err := server.TLSConfig(c.tlsCert, c.tlsKey)
	if err != nil {
		return nil, fmt.Errorf("cannot use --tls-cert and --tls-key: %w", err)
	}
	return tls.NewListener(listener, config), nil
}

func (c *signInConfig) scheme() string {
	if c.tlsCert != "" {
		return "https"
	}
	return "http"
}

// linkOrigin is where links to the console lead, and by default where other machines' runners call.
func (c *config) linkOrigin(listening net.Addr) string {
	host, port, _ := net.SplitHostPort(listening.String())
	if net.ParseIP(host).IsUnspecified() {
		host = c.hostName
	}
	return cmp.Or(c.externalURL, c.scheme()+"://"+net.JoinHostPort(host, port))
}
