package jobmetrics

import (
	"bytes"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/internal/trainlog"
	"github.com/trainyard/trainyard/logs"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/models/modelstest"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/runner/wire"
	"github.com/trainyard/trainyard/service"
)

// world is a workspace with one running job.
type world struct {
	*Service
	t     *testing.T
	owner rbac.Caller
	job   *models.Job
	ref   service.JobRef
}

func each(t *testing.T, test func(*testing.T, *world)) {
	modelstest.Each(t, func(t *testing.T, db *models.DB) {
		w := &world{Service: New(db), t: t}
		user, pool := &models.User{Username: "owner"}, &models.Pool{Name: "local", Engine: "local"}
		w.write(func(tx *models.Tx) error { return tx.CreateUser(user) })
		w.write(func(tx *models.Tx) error { return tx.CreatePool(pool) })
		workspace := &models.Workspace{Name: "lab", OwnerID: user.ID}
		w.write(func(tx *models.Tx) error { return tx.CreateWorkspace(workspace) })
		w.job = &models.Job{WorkspaceID: workspace.ID, OwnerID: user.ID, PoolID: pool.ID, Name: "job", State: client.Running, Attempt: 1}
		w.write(func(tx *models.Tx) error { return tx.CreateJob(w.job) })
		w.owner, w.ref = rbac.Caller{UserID: user.ID}, service.JobRef{Workspace: "lab", ID: w.job.ID}
		test(t, w)
	})
}

func (w *world) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) write(change func(*models.Tx) error) { w.check(w.db.Write(w.t.Context(), change)) }

func (w *world) open(attempt, rank, gang int) *Recorder {
	return w.Open(Source{JobID: w.job.ID, Attempt: attempt, Instance: fmt.Sprint("worker-", rank), Rank: rank, Gang: gang})
}

func (w *world) flushAll() { w.check(w.flush(w.t.Context(), func(*Recorder) bool { return true })) }

// read stores what waits, and asks another replica.
func (w *world) read() client.Metrics {
	w.flushAll()
	metrics, err := New(w.db).Read(w.t.Context(), w.owner, w.ref, client.MetricQuery{})
	w.check(err)
	return metrics
}

func batch(first int64, texts ...string) logs.Batch {
	b := logs.Batch{First: first}
	for _, text := range texts {
		b.Lines = append(b.Lines, logs.Line{Time: b.Next() * 1e6, Text: []byte(text)})
	}
	return b
}

func TestValuesCountOnceAndFollowAttempts(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		w.open(1, 1, 2).Lines(batch(1, "step 1 loss 9.0"))
		w.open(1, 0, 2).Lines(batch(1, "step 1 loss 3.0", "step 2 loss 2.0"))
		w.flushAll()
		again := batch(2, "step 2 loss 2.0", "step 3 loss nan")
		again.Open = []logs.Line{{Text: []byte("| 4/9 [00:01, loss=1.5]")}, {Text: []byte("step 5 loss 1")}}
		w.open(1, 0, 2).Lines(again)
		w.open(2, 1, 2).Lines(batch(1, "step 2 loss inf"))
		loss := w.read().Training[0]
		var got string
		for _, p := range loss.Points {
			got += fmt.Sprintf("%d/%d:%v,%d ", p.Attempt, p.Step, p.High, p.NotFinite)
		}
		if want := "1/1:3,0 1/2:2,0 1/3:0,1 1/4:1.5,0 2/2:0,1 "; got != want || loss.Readings != 5 || loss.LastNotFinite != "+Inf" || loss.Instance != "worker-1" {
			t.Errorf("got %q, want %q, in %+v", got, want, loss)
		}
	})
}

func TestMadeUpNamesLeaveRoomForUsualOnes(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		r := w.open(1, 0, 1)
		for i := range int64(200) {
			r.Lines(batch(i+1, fmt.Sprintf("step 1 odd%d=0.5", i)))
		}
		for i := range int64(200) {
			r.Lines(batch(i+201, fmt.Sprintf("step 1 loss_%d=0.5", i)))
		}
		if got := w.read().Training; len(got) != maxTrainingSeries || got[0].Name != "loss_0" {
			t.Errorf("%d series, from %s", len(got), got[0].Name)
		}
	})
}

func TestALargeGangIsBoundedAndShowsItsStraggler(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		const gang = 300
		attempt := &models.Attempt{JobID: w.job.ID, WorkspaceID: w.job.WorkspaceID, PoolID: w.job.PoolID, Number: 1}
		for rank := range gang {
			r := w.open(1, rank, gang)
			attempt.Instances = append(attempt.Instances, models.Instance{Name: r.source.Instance, Rank: rank, Devices: []int{}})
			for i := range 150 {
				gpus := []wire.GPUSample{{Utilization: 90 + rank%7}, {Utilization: 96}}
				if rank == 211 && i > 100 {
					gpus[0].Utilization = 10
				}
				r.Sample(wire.Sample{Time: time.Unix(int64(5*i), 0), CPUs: 1, Memory: 1 << 30, GPUs: gpus})
			}
		}
		w.write(func(tx *models.Tx) error { return tx.CreateAttempt(attempt) })
		metrics, points := w.read(), 0
		for _, s := range metrics.Resources {
			points += len(s.Points)
		}
		if len(metrics.Resources) != 4*gang || points > 4*jobPoints || metrics.Resources[4*10].Instance != "worker-10" {
			t.Errorf("%d series have %d points", len(metrics.Resources), points)
		}
		if odd := metrics.Outliers; len(odd) != 1 || odd[0].Instance != "worker-211" || odd[0].Name != client.MetricGPULoad {
			t.Errorf("the outliers are %+v", odd)
		}
	})
}

func TestMetricsAreTheJobsOwn(t *testing.T) {
	each(t, func(t *testing.T, w *world) {
		r := w.open(1, 0, 1)
		if r.Lines(batch(1, "hello")); len(w.waiting) > 0 {
			t.Error("a line without values waits to be stored")
		}
		r.Lines(batch(2, "loss 0.5"))
		w.flushAll()
		if _, err := w.Read(t.Context(), rbac.Caller{UserID: 99}, w.ref, client.MetricQuery{}); service.Explain(err).Status != http.StatusNotFound {
			t.Errorf("an outsider got %v", err)
		}
		r.Lines(batch(3, "loss 0.4"))
		w.write(func(tx *models.Tx) error { return tx.DeleteJob(w.job.ID) })
		w.flushAll()
		if rows, err := w.db.Read(t.Context()).MetricSeries(w.job.ID); err != nil || len(rows) > 0 || len(w.waiting) > 0 {
			t.Errorf("a deleted job leaves %d rows and %d recorders: %v", len(rows), len(w.waiting), err)
		}
	})
}

// BenchmarkFlood is what reading values adds to the intake of a flood.
func BenchmarkFlood(b *testing.B) {
	var log bytes.Buffer
	if err := trainlog.Write(&log, 0, 2000); err != nil {
		b.Fatal(err)
	}
	flood := logs.Batch{First: 1}
	for line := range bytes.SplitSeq(log.Bytes(), []byte("\n")) {
		flood.Lines = append(flood.Lines, logs.Line{Text: line})
	}
	frame, r := flood.Append(nil), New(nil).Open(Source{Attempt: 1})
	for b.Loop() {
		decoded, _ := logs.DecodeBatch(frame)
		r.Lines(decoded)
		r.readings = r.readings[:0]
	}
	b.ReportMetric(float64(b.N*len(flood.Lines))/b.Elapsed().Seconds(), "lines/s")
}
