package care

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac/auth"
	"github.com/trainyard/trainyard/scheduler"
	"github.com/trainyard/trainyard/service"
	"github.com/trainyard/trainyard/service/access"
)

func TestEachChannelHearsWhatItChose(t *testing.T) {
	eachLab(t, func(t *testing.T, l *lab) {
		l.add("lead", "lab", "team")
		l.add("dev", "", "mine", "success", "failure")
		for name, change := range map[string]client.ChannelChange{"paused": {Paused: new(true)}, "shared": {SharedOnly: new(true)}} {
			l.add("lead", "lab", name)
			_, err := l.ChangeChannel(t.Context(), l.callers["lead"], "lab", name, change)
			l.must(err)
		}
		l.end(client.Succeeded, l.submit("dev", "").ID)
		failed := l.submit("peer", "").ID
		l.end(client.Failed, failed)
		l.expect("mine", "success")
		l.expect("paused")
		l.expect("shared")
		news := l.expect("team", "failure")[0]
		if news.Summary != fmt.Sprintf("train (job %d of peer in lab) failed", failed) || news.URL != fmt.Sprint("https://ty.example/workspaces/lab/jobs/", failed) {
			t.Errorf("got %+v", news)
		}
	})
}

func TestAChangeThatIsUndoneTellsNobody(t *testing.T) {
	eachLab(t, func(t *testing.T, l *lab) {
		l.add("dev", "", "mine")
		job, undo := l.submit("dev", ""), errors.New("undo")
		err := l.db.Write(t.Context(), func(tx *models.Tx) error {
			l.must(tx.Announce(job, client.Notification{Event: client.NotifyFailure}))
			return undo
		})
		if !errors.Is(err, undo) {
			t.Fatal(err)
		}
		l.expect("mine")
	})
}

func TestAnArrayOfAThousandIsAFewMessages(t *testing.T) {
	eachLab(t, func(t *testing.T, l *lab) {
		l.add("dev", "", "mine", client.ChannelEvents...)
		jobs, err := l.db.Read(t.Context()).ArrayJobs(l.workspace.ID, l.submit("dev", "1-1000").ID)
		l.must(err)
		var ids []int64
		for _, job := range jobs {
			ids = append(ids, job.ID)
		}
		l.ahead = 2 * time.Hour
		l.expect("mine", "long_wait")
		l.end(client.Failed, ids[:100]...)
		l.must(l.trim(t.Context(), l.now()))
		l.end(client.Failed, ids[100:200]...)
		l.end(client.Succeeded, ids[200:300]...)
		l.expect("mine", "long_wait", "failure")
		l.write(func(tx *models.Tx) error {
			_, err := scheduler.StopAll(tx, ids[300:], "")
			return err
		})
		if news := l.expect("mine", "long_wait", "failure", "array_ended")[2]; !strings.HasSuffix(news.Summary, "200 failed, 100 succeeded, 700 stopped") {
			t.Errorf("got %+v", news)
		}
	})
}

func TestALongWaitAndASuspicionAreToldOnce(t *testing.T) {
	eachLab(t, func(t *testing.T, l *lab) {
		l.add("lead", "lab", "team", "long_wait", "hang")
		job := l.submit("dev", "")
		l.ahead = 59 * time.Minute
		l.expect("team")
		l.ahead = 61 * time.Minute
		l.expect("team", "long_wait")
		for range 2 {
			l.must(l.trim(t.Context(), l.now()))
			l.write(func(tx *models.Tx) error {
				return tx.Announce(job, client.Notification{Event: client.NotifyHang, Alert: &client.Alert{Kind: client.AlertSuspectedHang}})
			})
			l.expect("team", "long_wait", "hang")
		}
	})
}

func TestRetriesKeepTheirIDAndComeToAnEnd(t *testing.T) {
	eachLab(t, func(t *testing.T, l *lab) {
		l.add("dev", "", "mine")
		l.answer(http.StatusServiceUnavailable)
		l.end(client.Failed, l.submit("dev", "").ID, l.submit("dev", "").ID)
		first := l.expect("mine", "failure")[0]
		if d := l.deliveries("dev", "", "mine")[1]; d.ID != first.ID || d.State != client.DeliveryPending || !strings.Contains(d.Error, "503") {
			t.Fatalf("got %+v", d)
		}
		l.answer(http.StatusOK)
		l.ahead = time.Hour
		if got := l.expect("mine", "failure", "failure", "failure"); got[2].ID != first.ID || got[1].ID == first.ID {
			t.Fatalf("got %+v", got)
		}
		l.answer(http.StatusServiceUnavailable)
		l.end(client.Failed, l.submit("dev", "").ID)
		for ; l.ahead < 2*giveUpAfter; l.ahead += 6 * time.Hour {
			l.must(l.round())
		}
		if d := l.deliveries("dev", "", "mine")[0]; d.State != client.DeliveryFailed || d.Tries != 5 {
			t.Fatalf("got %+v", d)
		}
		l.must(l.trim(t.Context(), l.now().Add(forgetAfter)))
		if left := l.deliveries("dev", "", "mine"); len(left) > 0 {
			t.Fatalf("got %+v", left)
		}
	})
}

func TestReplicasSendEachOnceAndTakeOverALostTry(t *testing.T) {
	eachLab(t, func(t *testing.T, l *lab) {
		l.add("dev", "", "mine")
		for range 12 {
			l.end(client.Failed, l.submit("dev", "").ID)
		}
		l.write(func(tx *models.Tx) error {
			_, err := tx.ClaimDelivery(1, l.now(), lease) // by a replica that then dies
			return err
		})
		var replicas errgroup.Group
		for range 4 {
			replicas.Go(l.round)
		}
		l.must(replicas.Wait())
		l.expect("mine", slices.Repeat([]string{"failure"}, 11)...)
		l.ahead = lease
		l.expect("mine", slices.Repeat([]string{"failure"}, 12)...)
	})
}

func TestTheOutboxIsBoundedInRows(t *testing.T) {
	eachLab(t, func(t *testing.T, l *lab) {
		l.add("dev", "", "mine")
		for range 6 {
			l.end(client.Failed, l.submit("dev", "").ID)
		}
		l.write(func(tx *models.Tx) error { return tx.TrimOutbox(models.OutboxLimits{Pending: 2, Settled: 1}) })
		if got := l.deliveries("dev", "", "mine"); len(got) != 3 || got[1].State != client.DeliveryPending || !strings.Contains(got[2].Error, "too many") {
			t.Fatalf("got %+v", got)
		}
	})
}

func TestWhoeverCannotReadAJobHearsNothing(t *testing.T) {
	eachLab(t, func(t *testing.T, l *lab) {
		l.add("lead", "lab", "team")
		l.add("dev", "", "removed")
		l.add("peer", "", "disabled")
		l.end(client.Failed, l.submit("dev", "").ID, l.submit("peer", "").ID)
		l.setRoles("dev")
		l.setRoles("lead", "developer")
		l.write(func(tx *models.Tx) error {
			return tx.SaveUser(&models.User{ID: l.callers["peer"].UserID, Disabled: true})
		})
		if got := l.deliveries("dev", "", "removed"); len(got) > 0 {
			t.Errorf("got %+v", got)
		}
		for _, name := range []string{"team", "removed", "disabled"} {
			l.expect(name)
		}
		if list, err := l.Channels(t.Context(), l.callers["root"], "lab"); err != nil || !strings.Contains(list.Channels[0].Warning, "lead") {
			t.Errorf("got %+v, %v", list, err)
		}
	})
}

func TestATestSaysHowItWent(t *testing.T) {
	eachLab(t, func(t *testing.T, l *lab) {
		l.add("dev", "", "mine")
		test := func() (client.Delivery, error) { return l.TestChannel(t.Context(), l.callers["dev"], "", "mine") }
		if d, err := test(); err != nil || d.State != client.DeliverySent {
			t.Fatalf("got %+v, %v", d, err)
		}
		l.allow() // the test's own receiver is now out of bounds
		for range testsPerMinute - 1 {
			if d, err := test(); err != nil || d.State != client.DeliveryFailed || !strings.Contains(d.Error, "not a public address") {
				t.Fatalf("got %+v, %v", d, err)
			}
		}
		if _, err := test(); service.Explain(err).Status != http.StatusTooManyRequests {
			t.Errorf("got %v", err)
		}
		l.expect("mine", "test")
	})
}

func TestSecretsAreSealedShownOnceAndRotated(t *testing.T) {
	eachLab(t, func(t *testing.T, l *lab) {
		keyring := func(secret string, previous ...string) *auth.Keyring {
			keys, err := auth.NewKeyring(secret, previous...)
			l.must(err)
			return keys
		}
		older, newer, q := auth.NewSecret(), auth.NewSecret(), l.db.Read(t.Context())
		l.keys = keyring(older)
		secret := l.add("lead", "lab", "team").Secret
		list, err := l.Channels(t.Context(), l.callers["lead"], "lab")
		rows, _ := q.ActiveChannels()
		audit, _ := q.AuditEntries(10)
		if all := fmt.Sprint(list, rows, audit); err != nil || secret == "" || strings.Contains(all, secret) || strings.Contains(all, "hook-team") {
			t.Fatalf("%v in %s", err, all)
		}
		l.must(access.New(l.db, keyring(newer, older)).Reencrypt(t.Context()))
		rows, _ = q.ActiveChannels()
		if hook, err := rows[0].Open(keyring(newer)); err != nil || hook.Secret != secret {
			t.Fatalf("got %+v, %v", hook, err)
		}
		l.keys = keyring(newer)
		changed, err := l.ChangeChannel(t.Context(), l.callers["lead"], "lab", "team", client.ChannelChange{NewSecret: true})
		if err != nil || changed.Secret == "" || changed.Secret == secret {
			t.Fatalf("got %+v, %v", changed, err)
		}
		l.end(client.Failed, l.submit("dev", "").ID)
		l.expect("team", "failure")
	})
}

func TestBadChannelsAreRefused(t *testing.T) {
	eachLab(t, func(t *testing.T, l *lab) {
		l.add("dev", "", "taken")
		l.add("peer", "", "taken")
		for words, spoil := range map[string]func(*client.NewChannel){
			"already":   func(c *client.NewChannel) { c.Name = "taken" },
			"name":      func(c *client.NewChannel) { c.Name = "a\x00b" },
			"kind":      func(c *client.NewChannel) { c.Kind = "pigeon" },
			"smtp":      func(c *client.NewChannel) { c.Kind, c.Target = client.ChannelEmail, "ada@example.com" },
			"URL":       func(c *client.NewChannel) { c.Target = "no URL" },
			"ASCII":     func(c *client.NewChannel) { c.Target += "/\xff" },
			"events":    func(c *client.NewChannel) { c.Events = []string{"failure", "test"} },
			"long_wait": func(c *client.NewChannel) { c.LongWait = "0s" },
		} {
			request := client.NewChannel{Name: "fine", Kind: client.ChannelSlack, Target: l.url}
			spoil(&request)
			_, err := l.CreateChannel(t.Context(), l.callers["dev"], "", request)
			if err == nil || service.Explain(err).Status/100 != 4 || !strings.Contains(err.Error(), words) {
				t.Errorf("%s: got %v", words, err)
			}
		}
		confined := l.callers["dev"]
		confined.Limits.WorkspaceID = l.workspace.ID
		if _, err := l.Channels(t.Context(), confined, ""); err == nil {
			t.Error("a token for one workspace reached channels for all")
		}
	})
}
