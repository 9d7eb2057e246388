package send

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"mime"
	"mime/quotedprintable"
	"net"
	"net/http"
	"net/http/httptest"
	"net/mail"
	"net/textproto"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/trainyard/trainyard/client"
)

var unruly = client.Notification{
	ID: "D1", Event: client.NotifyFailure, URL: "https://ty.example/jobs/1", Time: time.Now(),
	Summary: "é <!channel> =?utf-8?q?=0A?=\r\nBcc: more@example.com\r\n\r\n" + strings.Repeat("長", 500),
	Message: "a & <b|c>\r\n.\r\nQUIT", Verdict: &client.Verdict{Cause: "user_error", Advice: strings.Repeat("&", 5000)},
}

func TestSlackGetsUsersTextAsText(t *testing.T) {
	body, err := Webhook{Slack: true}.body(unruly)
	var got struct {
		Text   string
		Blocks []struct{ Text struct{ Type, Text string } }
	}
	if err := errors.Join(err, json.Unmarshal(body, &got)); err != nil || len(got.Blocks) != 3 {
		t.Fatalf("%v in %s", err, body)
	}
	if !strings.HasPrefix(got.Text, "é &lt;!channel&gt;") || got.Blocks[2].Text.Text != "<https://ty.example/jobs/1|Open in Trainyard>" {
		t.Errorf("got %+v", got)
	}
	for _, block := range got.Blocks[:2] {
		if text := block.Text; text.Type != "plain_text" || strings.ContainsAny(text.Text, "<>") || len(text.Text) > 3000 {
			t.Errorf("got the block %+v", text)
		}
	}
}

func TestWhatAReceiversAnswerMeans(t *testing.T) {
	var status, requests atomic.Int32
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.Header().Set("Location", "/moved")
		w.Header().Set("Retry-After", "90")
		http.Error(w, "private words", int(status.Load()))
	}))
	defer receiver.Close()
	hook := Webhook{URL: receiver.URL + "/private", Allowed: networks("127.0.0.1/32")()}
	for code, permanent := range map[int32]bool{307: true, 404: true, 408: false, 429: false, 503: false} {
		status.Store(code)
		requests.Store(0)
		refusal, ok := errors.AsType[*Refusal](hook.Send(t.Context(), unruly))
		if !ok || refusal.Permanent != permanent || refusal.RetryAfter != 90*time.Second || strings.Contains(refusal.Reason, "private") || requests.Load() != 1 {
			t.Errorf("%d gave %+v after %d requests", code, refusal, requests.Load())
		}
	}
	if hook.client().Transport.(*http.Transport).Proxy != nil {
		t.Error("a proxy would be dialled in place of the address that is checked")
	}
}

// mailbox is an SMTP server for one connection. It rejects gone@example.com.
type mailbox struct {
	security, mechanism string
	certificate         *tls.Config
	credentials         string
	message             []byte
	secured             bool
}

func (m *mailbox) serve(conn net.Conn) {
	defer func() { _ = conn.Close() }()
	if m.security == TLS {
		conn, m.secured = tls.Server(conn, m.certificate), true
	}
	text := textproto.NewConn(conn)
	say := func(line string) { _ = text.PrintfLine("%s", line) }
	hear := func(encoded string) {
		plain, _ := base64.StdEncoding.DecodeString(encoded)
		m.credentials += strings.ReplaceAll(string(plain), "\x00", "")
	}
	say("220 ready")
	for {
		line, err := text.ReadLine()
		switch verb, rest, _ := strings.Cut(line, " "); {
		case err != nil:
			return
		case verb == "EHLO" && m.security == StartTLS && !m.secured:
			say("250-hello\r\n250 STARTTLS")
		case verb == "EHLO":
			say("250-hello\r\n250 AUTH " + m.mechanism)
		case verb == "STARTTLS":
			say("220 go on")
			text, m.secured = textproto.NewConn(tls.Server(conn, m.certificate)), true
		case line == "AUTH LOGIN":
			for range 2 {
				say("334 Pw==")
				line, _ = text.ReadLine()
				hear(line)
			}
			say("235 welcome")
		case verb == "AUTH":
			hear(strings.TrimPrefix(rest, "PLAIN "))
			say("235 welcome")
		case strings.Contains(line, "<gone@"):
			say("550 no such user")
		case verb == "DATA":
			say("354 go on")
			m.message, _ = text.ReadDotBytes()
			say("250 taken")
		default:
			say("250 fine")
		}
	}
}

func (m *mailbox) receive(t *testing.T, security string, trusted bool, to ...string) error {
	lender := httptest.NewTLSServer(nil) // of a certificate for 127.0.0.1
	lender.Close()
	m.certificate = &tls.Config{Certificates: lender.TLS.Certificates}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		if conn, err := listener.Accept(); err == nil {
			m.serve(conn)
		}
	}()
	defer func() { _ = listener.Close(); <-done }()
	server := MailServer{
		Address: listener.Addr().String(), Security: security, Username: "user", Password: "word",
		From: &mail.Address{Address: "ty@example.com"}, Roots: x509.NewCertPool(),
	}
	if trusted {
		server.Roots.AddCert(lender.Certificate())
	}
	return server.Send(t.Context(), to, unruly)
}

func TestMailArrivesWithOnlyItsOwnHeaders(t *testing.T) {
	for _, box := range []*mailbox{{security: StartTLS, mechanism: "PLAIN"}, {security: TLS, mechanism: "LOGIN"}} {
		if err := box.receive(t, box.security, true, "ada@example.com"); err != nil || !box.secured || box.credentials != "userword" {
			t.Fatalf("%v with %+v", err, box)
		}
		message, err := mail.ReadMessage(strings.NewReader(string(box.message)))
		if err != nil {
			t.Fatal(err)
		}
		subject, _ := new(mime.WordDecoder).DecodeHeader(message.Header.Get("Subject"))
		body, _ := io.ReadAll(quotedprintable.NewReader(message.Body))
		if len(message.Header) != 9 || message.Header.Get("Message-ID") != "<D1@example.com>" || strings.ContainsAny(subject, "\r\n") ||
			!strings.Contains(subject, "Bcc: more@example.com 長") || !strings.Contains(string(body), "\na & <b|c> . QUIT\nCause: user error\n") {
			t.Errorf("got %s", box.message)
		}
		for line := range strings.Lines(string(box.message)) {
			if len(line) > 998 {
				t.Errorf("a line has %d bytes", len(line))
			}
		}
	}
}

func TestMailIsNotSentUnprotected(t *testing.T) {
	for words, box := range map[string]*mailbox{"does not offer STARTTLS": {security: NoTLS}, "certificate": {security: StartTLS}} {
		err := box.receive(t, StartTLS, false, "ada@example.com")
		if err == nil || !strings.Contains(err.Error(), words) || box.credentials != "" || box.message != nil {
			t.Errorf("%v with %+v", err, box)
		}
	}
}

func TestARejectedAddressDoesNotStopTheOthers(t *testing.T) {
	box := &mailbox{security: TLS, mechanism: "PLAIN"}
	refusal, ok := errors.AsType[*Refusal](box.receive(t, TLS, true, "gone@example.com", "ada@example.com"))
	if !ok || !refusal.Permanent || !strings.Contains(refusal.Reason, "gone@example.com (550") || box.message == nil {
		t.Errorf("got %+v and %q", refusal, box.message)
	}
}

func TestParseRecipients(t *testing.T) {
	if got, err := ParseRecipients(" a@example.com,b+x@example.com, a@example.com"); err != nil || len(got) != 2 {
		t.Errorf("got %v, %v", got, err)
	}
	for _, bad := range []string{"", "ada", "Ada <a@example.com>", "a@example.com\r\nBcc: b@example.com", "é@example.com", "a\x00@example.com"} {
		if _, err := ParseRecipients(bad); err == nil {
			t.Errorf("%q passed", bad)
		}
	}
}
