package kubernetes

import (
	"maps"
	"sync"
	"time"

	"github.com/trainyard/trainyard/scheduler/engine"
)

const (
	// stoppedFor outlasts a watch that has gone silent, which the client notices within 45 s.
	stoppedFor = 2 * time.Minute
	// lackingFor is how long a node counts as unable to provide an optional mount.
	lackingFor = 10 * time.Minute
)

// memory is what the engine knows ahead of its mirrors, or after the cluster has
// forgotten it. A restart loses only details of messages, and restarts clocks.
type memory struct {
	sync.Mutex
	attempts map[int64]*record
	lacking  map[optionalMount]lack
}

// record is about one attempt.
type record struct {
	namespace string
	// started says that this engine has made the attempt, whatever the mirrors say yet.
	started bool
	// stopping says that it is the engine itself that deletes the pods.
	stopping  bool
	stoppedAt time.Time
	// fault is the first one, and ended has the instances whose pods had ended by themselves.
	fault *engine.Fault
	ended map[string]string
	// gone has the instances whose pods the API server has confirmed to be missing.
	gone map[string]bool
	// failingSince is by instance.
	failingSince map[string]time.Time
}

// record needs the mutex.
func (m *memory) record(id int64) *record {
	if m.attempts == nil {
		m.attempts = map[int64]*record{}
	}
	if m.attempts[id] == nil {
		m.attempts[id] = &record{ended: map[string]string{}, gone: map[string]bool{}, failingSince: map[string]time.Time{}}
	}
	return m.attempts[id]
}

func (m *memory) update(id int64, change func(*record)) {
	m.Lock()
	defer m.Unlock()
	change(m.record(id))
}

// failingFor says how long ago it was first asked about the instance.
func (r *record) failingFor(instance string) time.Duration {
	if r.failingSince[instance].IsZero() {
		r.failingSince[instance] = time.Now()
	}
	return time.Since(r.failingSince[instance])
}

type optionalMount struct{ node, namespace, label string }

type lack struct {
	why   string
	since time.Time
}

// noteLack needs the mutex.
func (m *memory) noteLack(mount optionalMount, why string) {
	if m.lacking == nil {
		m.lacking = map[optionalMount]lack{}
	}
	maps.DeleteFunc(m.lacking, func(_ optionalMount, l lack) bool { return time.Since(l.since) > lackingFor })
	m.lacking[mount] = lack{why, time.Now()}
}

// whyLacking returns "" unless a pod has lately failed to get the mount.
func (m *memory) whyLacking(mount optionalMount) string {
	m.Lock()
	defer m.Unlock()
	if l := m.lacking[mount]; time.Since(l.since) <= lackingFor {
		return l.why
	}
	return ""
}
