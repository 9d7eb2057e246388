package e2e

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/trainyard/trainyard/client"
)

// receiver takes webhooks, or refuses them while it is down.
type receiver struct {
	url   string
	mutex sync.Mutex
	down  bool
	taken []reply
}

// newReceiver starts one on loopback, and lets the server reach it.
func newReceiver(s *server) *receiver {
	r := &receiver{}
	listening := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, err := io.ReadAll(request.Body)
		r.with(func() {
			if r.down || err != nil {
				w.WriteHeader(http.StatusServiceUnavailable)
			} else {
				r.taken = append(r.taken, reply{header: request.Header, body: string(body)})
			}
		})
	}))
	s.t.Cleanup(listening.Close)
	r.url = listening.URL + "/hook"
	s.admin.cli("notify", "networks", "127.0.0.1")
	return r
}

func (r *receiver) with(act func()) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	act()
}

func TestANotificationOutlivesTheServer(t *testing.T) {
	eachDatabase(t, func(t *testing.T, database serverOption) {
		s := startServer(t, database)
		r := newReceiver(s)
		r.with(func() { r.down = true })
		secret := strings.TrimSpace(s.admin.cli("notify", "add", "--mine", "alerts", "webhook", r.url, "--on", "failure"))
		job := s.admin.submit(shell("echo 'ValueError: bad shape' >&2; exit 3", 1))
		verdict := job.awaitState(client.Failed).Verdict
		var delivery client.Delivery
		awaitDelivery := func(what string, done func() bool) {
			eventually(t, what, func() bool {
				list, err := s.admin.Deliveries(t.Context(), "", "alerts")
				check(t, err)
				delivery = list.Deliveries[0]
				return done()
			})
		}
		awaitDelivery("a failed try", func() bool { return strings.Contains(delivery.Error, "503") })
		s.kill()
		r.with(func() { r.down = false })
		s.start()
		awaitDelivery("the retry", func() bool { return delivery.State == client.DeliverySent })

		var taken []reply
		r.with(func() { taken = r.taken })
		got, mac := taken[0], hmac.New(sha256.New, []byte(secret))
		mac.Write([]byte(got.header.Get("Trainyard-Timestamp") + "." + got.body))
		news := decodeJSON[client.Notification](t, got.body)
		if len(taken) != 1 || got.header.Get("Trainyard-Signature") != fmt.Sprintf("v1=%x", mac.Sum(nil)) || got.header.Get("Trainyard-Delivery") != delivery.ID ||
			news.ID != delivery.ID || news.Verdict.Message != verdict.Message || news.URL != s.url+job.consolePath() {
			t.Errorf("%+v arrived as %+v", delivery, taken)
		}
		s.admin.cli("notify", "test", "--mine", "alerts")
		s.admin.cli("notify", "set", "--mine", "alerts", "--paused")
		if shown := s.admin.cli("notify", "deliveries", "--mine", "alerts") + s.admin.cli("notify", "list", "--mine"); strings.Count(shown, " sent ") != 2 ||
			!strings.Contains(shown, " yes ") || strings.Contains(shown, "/hook") {
			t.Errorf("got\n%s", shown)
		}
	})
}

func TestBrowserAddsAndTestsAChannel(t *testing.T) {
	t.Parallel()
	s := startServer(t)
	r, b := newReceiver(s), openBrowser(t, s)
	b.signInAt("/workspaces/default/notifications")
	b.fill("Name", "alerts")
	b.fill("Send to", r.url)
	b.follow("Add channel")
	b.awaitText("#new-secret", "tywh_")
	b.follow("Send a test")
	b.awaitText("#channel-alerts", "Sent")
	r.with(func() { r.down = true })
	s.admin.submit(shell("exit 1", 1)).awaitState(client.Failed)
	b.follow("Send a test")
	b.awaitText("#channel-alerts", "503")
}
