package main

import (
	"cmp"
	"crypto/x509"
	"net"
	"net/mail"
	"os"
	"strconv"

	"github.com/spf13/pflag"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/service/care/send"
)

// mailConfig is the settings for sending e-mail.
type mailConfig struct {
	address, from, security, username, password, authorities string
	// server is what check makes of the above, or nil if there is none.
	server *send.MailServer
}

var mailFlags = []string{"smtp-server", "smtp-from", "smtp-security", "smtp-username", "smtp-ca"}

func (c *mailConfig) declare(s *pflag.FlagSet) {
	s.StringVar(&c.address, "smtp-server", "", "the mail server for notifications, as `HOST:PORT`")
	s.StringVar(&c.from, "smtp-from", "", "the `address` that e-mail comes from")
	s.StringVar(&c.security, "smtp-security", "", "the `way` to protect it: starttls, tls or none (default: tls on port 465, else starttls)")
	s.StringVar(&c.username, "smtp-username", "", "the `name` to sign in to the mail server with")
	s.StringVar(&c.password, "smtp-password", "", "") // no flag, like the other secrets
	s.StringVar(&c.authorities, "smtp-ca", "", "a PEM `file` of the authorities to trust for the mail server (default: the system's)")
}

func (c *mailConfig) check(problems *jobspec.Problems) {
	if c.address == "" {
		if cmp.Or(c.from, c.security, c.username, c.password, c.authorities) != "" {
			problems.Add("smtp-server", "is required by the other smtp settings")
		}
		return
	}
	host, port, _ := net.SplitHostPort(c.address)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil || host == "" {
		problems.Add("smtp-server", "must be HOST:PORT, such as mail.example.com:587")
	}
	from, err := mail.ParseAddress(c.from)
	if err != nil {
		problems.Add("smtp-from", "must be an address, such as trainyard@example.com")
	}
	if port == "465" {
		c.security = cmp.Or(c.security, send.TLS)
	}
	c.server = &send.MailServer{Address: c.address, Security: cmp.Or(c.security, send.StartTLS), Username: c.username, Password: c.password, From: from}
	switch security := c.server.Security; {
	case security != send.StartTLS && security != send.TLS && security != send.NoTLS:
		problems.Add("smtp-security", "must be starttls, tls or none, not %q", security)
	case (c.username == "") != (c.password == ""):
		problems.Add("smtp-username", "and TRAINYARD_SMTP_PASSWORD must be set together")
	case security == send.NoTLS && c.username != "":
		problems.Add("smtp-security", "must be starttls or tls to send a password")
	}
	if c.authorities != "" {
		c.server.Roots = x509.NewCertPool()
		if pem, err := os.ReadFile(c.authorities); err != nil {
			problems.Add("smtp-ca", "cannot be read: %v", err)
		} else if !c.server.Roots.AppendCertsFromPEM(pem) {
			problems.Add("smtp-ca", "holds no PEM certificate")
		}
	}
}
