package send

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"syscall"
	"time"

	"github.com/trainyard/trainyard/client"
)

// maxHeaderBytes bounds what a receiver can make the server read.
const maxHeaderBytes = 64 << 10

// Refusal is a receiver's answer that says when to try again, or not to.
type Refusal struct {
	Reason    string
	Permanent bool
	// RetryAfter is 0 if the receiver named no time.
	RetryAfter time.Duration
}

func (r *Refusal) Error() string { return r.Reason }

// Webhook is a URL to post to.
type Webhook struct {
	URL, Secret string
	// Slack asks for the shape of Slack's incoming webhooks.
	Slack bool
	// Allowed are the special ranges that it may be in.
	Allowed []netip.Prefix
}

// Send posts a notification. No error holds the URL's path, which may be a
// secret, or the reply's body, which may be from a private network.
func (w Webhook) Send(ctx context.Context, n client.Notification) error {
	body, err := w.body(n)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.URL, bytes.NewReader(body))
	if err != nil {
		return &Refusal{Reason: "the URL is not valid", Permanent: true}
	}
	timestamp := strconv.FormatInt(time.Now().Unix(), 10)
	mac := hmac.New(sha256.New, []byte(w.Secret))
	mac.Write(append([]byte(timestamp+"."), body...))
	request.Header = http.Header{
		"Content-Type": {"application/json"}, "User-Agent": {"Trainyard"}, "Trainyard-Event": {n.Event}, "Trainyard-Delivery": {n.ID},
		"Trainyard-Timestamp": {timestamp}, "Trainyard-Signature": {fmt.Sprintf("v1=%x", mac.Sum(nil))},
	}
	response, err := w.client().Do(request)
	if err != nil {
		return unanswered(err)
	}
	_ = response.Body.Close() // it is not read
	return refusalIn(response)
}

// client uses no proxy, follows no redirect and keeps no connection, so that
// every request goes to an address that has just been checked.
func (w Webhook) client() *http.Client {
	dialer := net.Dialer{Control: func(_, address string, _ syscall.RawConn) error {
		dialled, err := netip.ParseAddrPort(address)
		if err != nil {
			return err
		}
		return CheckAddress(dialled.Addr(), w.Allowed)
	}}
	return &http.Client{
		Transport:     &http.Transport{DialContext: dialer.DialContext, DisableKeepAlives: true, MaxResponseHeaderBytes: maxHeaderBytes},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

func unanswered(err error) error {
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		err = withURL.Err
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return errors.New("the receiver did not answer in time")
	}
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return fmt.Errorf("cannot find the host %s", lookup.Name)
	}
	if network, ok := errors.AsType[*net.OpError](err); ok {
		return network.Err
	}
	if isCertificateError(err) {
		return err
	}
	// The transport's own words would quote what came back.
	return errors.New("the receiver gave no valid HTTP answer; check the URL's scheme and port")
}

func refusalIn(response *http.Response) error {
	status := response.StatusCode
	refusal := &Refusal{Reason: fmt.Sprintf("the receiver answered %d %s", status, http.StatusText(status))}
	switch status / 100 {
	case 2:
		return nil
	case 3:
		refusal.Reason, refusal.Permanent = refusal.Reason+"; redirects are not followed, so give the final URL", true
	case 4:
		refusal.Permanent = status != http.StatusRequestTimeout && status != http.StatusTooManyRequests
	}
	if seconds, err := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 31); err == nil {
		refusal.RetryAfter = time.Duration(seconds) * time.Second
	}
	return refusal
}
