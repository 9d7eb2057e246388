package jobmetrics

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/service/jobmetrics/series"
)

const (
	// maxTrainingSeries bounds a job's names. Only usual ones may take the last of the room.
	maxTrainingSeries = 64
	maxOtherSeries    = 48
	// trainingPoints is about two for each pixel of a chart.
	trainingPoints = 1024
	// A job has jobPoints for each resource, of which one instance gets at most instancePoints.
	jobPoints      = 32 << 10
	instancePoints = 256
	// commitRecorders keeps a transaction short, since other writers wait for it.
	commitRecorders = 128
	// maxRefused bounds what a recorder remembers of a job that makes up names.
	maxRefused = 1024
)

// delivery is a recorder's readings on their way to the database.
type delivery struct {
	from     *Recorder
	readings []reading
	refused  []string
	// done says that they are stored, or that their job is gone.
	done bool
}

// flush stores the readings of the recorders that are due. Those that it cannot store wait on.
func (s *Service) flush(ctx context.Context, due func(*Recorder) bool) (err error) {
	s.flushing.Lock()
	defer s.flushing.Unlock()
	for some := range slices.Chunk(s.collect(due), commitRecorders) {
		// A reader who leaves, or a server that stops, must not cost the readings.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
		err = s.db.Write(ctx, func(tx *models.Tx) error { return store(tx, some) })
		cancel()
		if err != nil {
			return err
		}
		s.settle(some)
	}
	return nil
}

func (s *Service) collect(due func(*Recorder) bool) (deliveries []*delivery) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for r := range s.waiting {
		if due(r) {
			deliveries = append(deliveries, &delivery{from: r, readings: r.readings})
		}
	}
	slices.SortFunc(deliveries, func(a, b *delivery) int {
		x, y := a.from.source, b.from.source
		// As unsigned, an instance without a rank comes last.
		return cmp.Or(cmp.Compare(x.JobID, y.JobID), cmp.Compare(x.Attempt, y.Attempt), cmp.Compare(uint(x.Rank), uint(y.Rank)),
			a.from.opened.Compare(b.from.opened))
	})
	return deliveries
}

// settle takes what was delivered off each recorder, which may have more by now.
func (s *Service) settle(deliveries []*delivery) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, d := range deliveries {
		r := d.from
		if !d.done {
			continue
		}
		if r.readings = slices.Clone(r.readings[len(d.readings):]); len(r.readings) == 0 {
			r.readings = nil
			delete(s.waiting, r)
		}
		for _, name := range d.refused {
			if r.refused == nil {
				r.refused = map[string]bool{}
			}
			if len(r.refused) < maxRefused {
				r.refused[strings.Clone(name)] = true
			}
		}
	}
}

func store(tx *models.Tx, deliveries []*delivery) error {
	var ids []int64
	byJob := map[int64][]*delivery{}
	for _, d := range deliveries {
		id := d.from.source.JobID
		ids, byJob[id] = append(ids, id), append(byJob[id], d)
	}
	held, err := tx.LockFreeJobs(slices.Compact(ids))
	if err != nil {
		return err
	}
	var rows []models.MetricSeries
	for id, ofJob := range byJob {
		locked, exists := held[id]
		if locked {
			changed, err := apply(tx, id, ofJob)
			if err != nil {
				return err
			}
			rows = append(rows, changed...)
		}
		for _, d := range ofJob {
			d.done = locked || !exists
		}
	}
	return tx.SaveMetricSeries(rows)
}

type seriesKey struct{ instance, name string }

// ledger is the part of a job's series that one transaction works on.
type ledger struct {
	stored   map[seriesKey][]byte
	open     map[seriesKey]*series.Series
	changed  map[seriesKey]bool
	training int
}

func apply(tx *models.Tx, jobID int64, deliveries []*delivery) (changed []models.MetricSeries, err error) {
	var instances []string
	for _, d := range deliveries {
		if slices.ContainsFunc(d.readings, func(r reading) bool { return r.sampled }) {
			instances = append(instances, d.from.source.Instance)
		}
		if slices.ContainsFunc(d.readings, func(r reading) bool { return !r.sampled }) {
			instances = append(instances, "")
		}
	}
	rows, err := tx.MetricSeries(jobID, instances...)
	if err != nil {
		return nil, err
	}
	l := ledger{stored: map[seriesKey][]byte{}, open: map[seriesKey]*series.Series{}, changed: map[seriesKey]bool{}}
	for _, row := range rows {
		if l.stored[seriesKey{row.Instance, row.Name}] = row.Data; row.Instance == "" {
			l.training++
		}
	}
	for _, d := range deliveries {
		for _, r := range d.readings {
			if !l.add(d.from.source, r) {
				d.refused = append(d.refused, r.name)
			}
		}
	}
	for key := range l.changed {
		changed = append(changed, models.MetricSeries{JobID: jobID, Instance: key.instance, Name: key.name, Data: l.open[key].Encode()})
	}
	return changed, nil
}

// add reports whether the job takes such readings from this source. In each
// attempt, a training value comes from the first instance that prints it.
func (l *ledger) add(source Source, r reading) bool {
	key, points := seriesKey{"", r.name}, trainingPoints
	if r.sampled {
		key.instance, points = source.Instance, min(instancePoints, jobPoints/max(source.Gang, 1))
	}
	s := l.open[key]
	if s == nil {
		data, exists := l.stored[key]
		if !exists && !r.sampled {
			if l.training >= maxTrainingSeries || l.training >= maxOtherSeries && !r.known {
				return false
			}
			l.training++
		}
		var err error
		if s, err = series.Decode(data); errors.Is(err, series.ErrDamaged) {
			s = &series.Series{} // a new series has no data, and a damaged one begins again
		}
		l.open[key] = s
	}
	if r.Attempt < s.At.Attempt || r.Attempt == s.At.Attempt && s.Source != source.Instance {
		return false
	}
	s.Source, l.changed[key] = source.Instance, true
	s.Add(r.Reading, points)
	return true
}
