package send

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"mime"
	"mime/quotedprintable"
	"net"
	"net/mail"
	"net/smtp"
	"net/textproto"
	"slices"
	"strings"
	"time"

	"github.com/trainyard/trainyard/client"
)

// The ways to protect the connection to a mail server.
const (
	StartTLS = "starttls"
	TLS      = "tls"
	NoTLS    = "none"
)

// MailServer is the SMTP server that takes all e-mail.
type MailServer struct {
	// Address is HOST:PORT.
	Address            string
	Security           string
	Username, Password string
	From               *mail.Address
	// Roots is nil for the system's authorities.
	Roots *x509.CertPool
}

const (
	// maxRecipients is enough for a team. More belong on a mailing list.
	maxRecipients = 10
	// maxAddressBytes is SMTP's own limit.
	maxAddressBytes = 254
)

// ParseRecipients reads bare addresses with commas between.
func ParseRecipients(text string) (recipients []string, err error) {
	for part := range strings.SplitSeq(text, ",") {
		part = strings.TrimSpace(part)
		parsed, err := mail.ParseAddress(part)
		if len(part) > maxAddressBytes {
			return nil, fmt.Errorf("must have addresses of at most %d characters, with commas between", maxAddressBytes)
		}
		if err != nil || parsed.Address != part || strings.ContainsFunc(part, func(r rune) bool { return r <= ' ' || r > '~' }) {
			return nil, fmt.Errorf("must be addresses like name@example.com, with commas between, not %.60q", part)
		}
		if !slices.Contains(recipients, part) {
			recipients = append(recipients, part)
		}
		if len(recipients) > maxRecipients {
			return nil, fmt.Errorf("may hold at most %d addresses; use a mailing list for more", maxRecipients)
		}
	}
	return recipients, nil
}

// Send mails a notification. An address that the server rejects for good does
// not keep it from the others, and is then named in a permanent Refusal.
func (m *MailServer) Send(ctx context.Context, recipients []string, n client.Notification) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", m.Address)
	if err != nil {
		return fmt.Errorf("cannot reach the mail server: %w", err)
	}
	defer func() { _ = conn.Close() }() // the answer to the message has said all
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	session, err := m.greet(conn)
	if err == nil {
		err = m.transfer(session, recipients, n)
	}
	if _, refused := errors.AsType[*Refusal](err); err == nil || refused {
		return err
	}
	if ctx.Err() != nil {
		return errors.New("the mail server did not answer in time")
	}
	// Even a 5xx here is about the server's settings, which an admin can mend in time.
	return fmt.Errorf("the mail server: %w", err)
}

func (m *MailServer) greet(conn net.Conn) (*smtp.Client, error) {
	host, _, _ := net.SplitHostPort(m.Address)
	secure := &tls.Config{ServerName: host, RootCAs: m.Roots, MinVersion: tls.VersionTLS12}
	if m.Security == TLS {
		conn = tls.Client(conn, secure)
	}
	session, err := smtp.NewClient(conn, host)
	if err != nil {
		return nil, err
	}
	if err := session.Hello(m.domain()); err != nil {
		return nil, err
	}
	if m.Security == StartTLS {
		if offered, _ := session.Extension("STARTTLS"); !offered {
			return nil, errors.New("it does not offer STARTTLS; an admin can check --smtp-security")
		}
		if err := session.StartTLS(secure); err != nil {
			return nil, err
		}
	}
	if m.Username == "" {
		return session, nil
	}
	if _, offered := session.Extension("AUTH"); !strings.Contains(offered, "PLAIN") && strings.Contains(offered, "LOGIN") {
		return session, session.Auth(&loginAuth{[]string{m.Username, m.Password}})
	}
	return session, session.Auth(smtp.PlainAuth("", m.Username, m.Password, host))
}

func (m *MailServer) transfer(session *smtp.Client, recipients []string, n client.Notification) error {
	if err := session.Mail(m.From.Address); err != nil {
		return err
	}
	var rejected []string
	for _, recipient := range recipients {
		err := session.Rcpt(recipient)
		if reply, ok := errors.AsType[*textproto.Error](err); ok && reply.Code >= 500 {
			rejected = append(rejected, fmt.Sprintf("%s (%d %s)", recipient, reply.Code, reply.Msg))
		} else if err != nil {
			return err
		}
	}
	refusal := &Refusal{Reason: "the mail server rejected " + strings.Join(rejected, ", "), Permanent: true}
	if len(rejected) == len(recipients) {
		return refusal
	}
	data, err := session.Data()
	if err != nil {
		return err
	}
	if _, err := data.Write(m.message(recipients, n)); err != nil {
		return err
	}
	if err := data.Close(); err != nil {
		return err
	}
	_ = session.Quit() // the message has been taken
	if len(rejected) > 0 {
		refusal.Reason += ", and took it for the others"
		return refusal
	}
	return nil
}

func (m *MailServer) domain() string {
	return m.From.Address[strings.LastIndex(m.From.Address, "@")+1:]
}

// message has users' text in one header, the subject, where it is a single encoded line.
func (m *MailServer) message(recipients []string, n client.Notification) []byte {
	// A reader would decode what looks like an encoded word, line breaks and all.
	subject := strings.ReplaceAll(Line(n.Summary), "=?", "= ?")
	var text bytes.Buffer
	for _, header := range [][2]string{
		{"From", m.From.String()},
		{"To", strings.Join(recipients, ",\r\n ")},
		{"Subject", strings.ReplaceAll(mime.QEncoding.Encode("utf-8", subject), "?= =?", "?=\r\n =?")},
		{"Date", n.Time.Format(time.RFC1123Z)},
		{"Message-ID", "<" + n.ID + "@" + m.domain() + ">"},
		{"Auto-Submitted", "auto-generated"},
		{"MIME-Version", "1.0"},
		{"Content-Type", "text/plain; charset=utf-8"},
		{"Content-Transfer-Encoding", "quoted-printable"},
	} {
		text.WriteString(header[0] + ": " + header[1] + "\r\n")
	}
	text.WriteString("\r\n")
	lines := slices.Concat([]string{Line(n.Summary), ""}, details(n), []string{"", n.URL})
	if n.LineURL != "" {
		lines = append(lines, "The line in the logs: "+n.LineURL)
	}
	body := quotedprintable.NewWriter(&text)
	_, _ = body.Write([]byte(strings.Join(lines, "\n") + "\n")) // a buffer cannot fail
	_ = body.Close()
	return text.Bytes()
}

// loginAuth is AUTH LOGIN, which net/smtp lacks and Exchange has in place of PLAIN.
type loginAuth struct{ answers []string }

func (a *loginAuth) Start(server *smtp.ServerInfo) (string, []byte, error) {
	if !server.TLS {
		return "", nil, errors.New("a password is sent only over TLS")
	}
	return "LOGIN", nil, nil
}

func (a *loginAuth) Next(_ []byte, more bool) ([]byte, error) {
	if !more {
		return nil, nil
	}
	if len(a.answers) == 0 {
		return nil, errors.New("it asked for more than a username and a password")
	}
	answer := a.answers[0]
	a.answers = a.answers[1:]
	return []byte(answer), nil
}

func isCertificateError(err error) bool {
	_, is := errors.AsType[*tls.CertificateVerificationError](err)
	return is
}
