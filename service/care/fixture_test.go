package care

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/models/modelstest"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/rbac/auth"
	"github.com/trainyard/trainyard/scheduler"
)

// lab is a workspace with the admin "lead" and the developers "dev" and "peer",
// a receiver of webhooks, and a clock that tests put forward.
type lab struct {
	*Notifications
	t         *testing.T
	workspace models.Workspace
	pool      models.Pool
	callers   map[string]rbac.Caller
	url       string
	ahead     time.Duration

	mutex    sync.Mutex
	status   int
	received map[string][]client.Notification
}

func eachLab(t *testing.T, test func(t *testing.T, l *lab)) {
	t.Parallel()
	modelstest.Each(t, func(t *testing.T, db *models.DB) {
		l := &lab{
			Notifications: NewNotifications(db, auth.RandomKeyring(), "https://ty.example", nil), t: t, pool: models.Pool{Name: "local"},
			callers: map[string]rbac.Caller{}, status: http.StatusOK, received: map[string][]client.Notification{},
		}
		receiver := httptest.NewServer(l)
		t.Cleanup(receiver.Close)
		l.url = receiver.URL
		l.write(func(tx *models.Tx) (err error) {
			for _, name := range []string{"root", "lead", "dev", "peer"} {
				user := models.User{Username: name, Admin: name == "root"}
				err = errors.Join(err, tx.CreateUser(&user))
				l.callers[name] = rbac.Caller{UserID: user.ID, Username: name, Admin: user.Admin}
			}
			l.workspace = models.Workspace{Name: "lab", OwnerID: l.callers["root"].UserID}
			return errors.Join(err, tx.CreateWorkspace(&l.workspace), tx.CreatePool(&l.pool))
		})
		l.setRoles("lead", "admin")
		l.setRoles("dev", "developer")
		l.setRoles("peer", "developer")
		l.allow("127.0.0.1")
		test(t, l)
	})
}

func (l *lab) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	var news client.Notification
	if err := json.NewDecoder(r.Body).Decode(&news); err != nil {
		l.t.Error(err)
	}
	l.received[r.URL.Path] = append(l.received[r.URL.Path], news)
	w.WriteHeader(l.status)
}

func (l *lab) answer(status int) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.status = status
}

func (l *lab) must(err error) {
	l.t.Helper()
	if err != nil {
		l.t.Fatal(err)
	}
}

func (l *lab) write(change func(*models.Tx) error) {
	l.t.Helper()
	l.must(l.db.Write(l.t.Context(), change))
}

func (l *lab) setRoles(who string, roles ...string) {
	l.write(func(tx *models.Tx) error { return tx.SetRoles(l.workspace.ID, l.callers[who].UserID, roles) })
}

func (l *lab) allow(networks ...string) {
	_, err := l.SetWebhookNetworks(l.t.Context(), l.callers["root"], client.WebhookNetworks{Networks: networks})
	l.must(err)
}

func (l *lab) add(who, workspace, name string, events ...string) client.Channel {
	l.t.Helper()
	channel, err := l.CreateChannel(l.t.Context(), l.callers[who], workspace,
		client.NewChannel{Name: name, Kind: client.ChannelWebhook, Target: l.url + "/hook-" + name, Events: events})
	l.must(err)
	return channel
}

func (l *lab) submit(who, array string) *models.Job {
	job := &models.Job{WorkspaceID: l.workspace.ID, OwnerID: l.callers[who].UserID, PoolID: l.pool.ID, Name: "train", Spec: jobspec.Spec{Array: array}}
	l.write(func(tx *models.Tx) error { return scheduler.Enqueue(tx, job, "") })
	return job
}

// end does to jobs what the scheduler does, whose own tests cover that.
func (l *lab) end(state client.JobState, ids ...int64) {
	l.write(func(tx *models.Tx) error {
		jobs, err := tx.JobsByID(ids)
		for i := range jobs {
			jobs[i].State = state
			event := map[client.JobState]string{client.Failed: client.NotifyFailure, client.Succeeded: client.NotifySuccess}[state]
			err = errors.Join(err, tx.SaveJob(&jobs[i]), tx.Announce(&jobs[i], client.Notification{Event: event}))
		}
		return err
	})
}

func (l *lab) now() time.Time { return models.Now().Add(l.ahead) }

// round is what Run does, once, and may run beside itself as on several replicas.
func (l *lab) round() error {
	ctx := l.t.Context()
	err := l.findLongWaits(ctx, l.now())
	due, failure := l.dueChannels(ctx, l.now().Add(time.Second))
	for _, id := range due {
		err = errors.Join(err, l.drain(ctx, id, l.now))
	}
	return errors.Join(err, failure)
}

// expect runs a round, and checks all the events that a channel has had.
func (l *lab) expect(channel string, want ...string) []client.Notification {
	l.t.Helper()
	l.must(l.round())
	l.mutex.Lock()
	defer l.mutex.Unlock()
	var got []string
	for _, news := range l.received["/hook-"+channel] {
		got = append(got, news.Event)
	}
	if !slices.Equal(got, want) {
		l.t.Fatalf("%s got %v, want %v", channel, got, want)
	}
	return l.received["/hook-"+channel]
}

func (l *lab) deliveries(who, workspace, name string) []client.Delivery {
	l.t.Helper()
	list, err := l.Deliveries(l.t.Context(), l.callers[who], workspace, name)
	l.must(err)
	return list.Deliveries
}
