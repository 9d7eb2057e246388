package logs

import (
	"context"
	"math"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// tallyListing is how many blocks a count lists at a time.
const tallyListing = 512

// Count counts the selected lines.
func (s *Search) Count(ctx context.Context) (int64, Shortfall, error) {
	counts, shortfall, err := s.Tally(ctx, 0, math.MaxInt64, 1)
	return counts[0], shortfall, err
}

// Tally counts the selected lines in buckets of time, the first of which starts at origin.
func (s *Search) Tally(ctx context.Context, origin, width int64, buckets int) ([]int64, Shortfall, error) {
	t := &tally{Search: *s, origin: origin, width: width, counts: make([]atomic.Int64, buckets), chores: make(chan chore, tallyListing)}
	t.From, t.To = max(s.From, origin), min(s.To, origin+width*int64(buckets))

	group, groupCtx := errgroup.WithContext(ctx)
	scanners := make([]*scanner, Workers())
	var listers sync.WaitGroup
	for i := range scanners {
		listers.Add(1)
		group.Go(func() error {
			defer listers.Done()
			return t.listAll(groupCtx)
		})
		group.Go(func() error {
			for c := range t.chores {
				if scanners[i] == nil { // most counts need none
					scanners[i] = s.scanner(groupCtx)
				}
				if err := t.read(groupCtx, scanners[i], c); err != nil {
					return err
				}
			}
			return nil
		})
	}
	listers.Wait()
	close(t.chores)

	var shortfall Shortfall
	err := shortfall.absorb(ctx, group.Wait())
	for _, worker := range scanners {
		if worker != nil {
			shortfall.Damaged = append(shortfall.Damaged, worker.damaged...)
		}
	}
	counts := make([]int64, buckets)
	for i := range counts {
		counts[i] = t.counts[i].Load()
	}
	return counts, shortfall, err
}

type tally struct {
	Search
	origin, width int64
	counts        []atomic.Int64
	chores        chan chore
	// taken counts the sources that listers have taken.
	taken atomic.Int64
}

// chore is lines that cannot be counted without their body.
type chore struct {
	span
	// bucket is where all of them fall, or severalBuckets.
	bucket int
}

const severalBuckets = -1

func (t *tally) bucketOf(time int64) int { return int((time - t.origin) / t.width) }

func (t *tally) listAll(ctx context.Context) error {
	matcher := t.scanner(ctx).Matcher
	for next := t.taken.Add(1); next <= int64(len(t.Sources)); next = t.taken.Add(1) {
		if err := t.list(ctx, matcher, t.Sources[next-1]); err != nil {
			return err
		}
	}
	return nil
}

// list counts what the summaries can tell, and hands out the rest.
func (t *tally) list(ctx context.Context, m *Matcher, source Source) error {
	want := BlockRange{
		Source: source.ID, First: 1, End: source.Next, From: t.From, To: t.To,
		Limit: tallyListing, IDs: t.Query.hasIDs(), Words: t.Query.hasWords(),
	}
	for want.First < want.End && t.From < t.To && source.LastTime >= t.From && source.FirstTime < t.To {
		blocks, err := t.Store.Blocks(ctx, want)
		if err != nil {
			return err
		}
		for i := range blocks {
			block := &blocks[i]
			c := chore{span{source.ID, max(block.First, want.First), min(block.End(), want.End)}, severalBuckets}
			want.First = block.End()
			whole := c.first == block.First && c.end == block.End() && block.FirstTime >= t.From && block.LastTime < t.To
			if whole && t.bucketOf(block.FirstTime) == t.bucketOf(block.LastTime) {
				c.bucket = t.bucketOf(block.FirstTime)
			}
			count, sure := m.countUnread(block)
			switch {
			case ctx.Err() != nil:
				return ctx.Err()
			case sure && count == 0:
			case sure && c.bucket != severalBuckets:
				t.counts[c.bucket].Add(int64(count))
			default:
				select {
				case t.chores <- c:
				case <-ctx.Done():
					return ctx.Err()
				}
			}
		}
		if len(blocks) < want.Limit {
			break
		}
	}
	return nil
}

func (t *tally) read(ctx context.Context, s *scanner, c chore) error {
	if found, err := s.load(ctx, c.source, c.first); err != nil || !found {
		return err
	}
	count, err := s.scan(ctx, c.span, c.bucket != severalBuckets)
	switch {
	case err != nil || count == 0:
	case c.bucket != severalBuckets && s.holdsJust(c.span):
		t.counts[c.bucket].Add(int64(count))
	default:
		t.countEach(s, c.span)
	}
	return err
}

// countEach counts line by line. Times rise, so each bucket is one run of lines.
func (t *tally) countEach(s *scanner, lines span) {
	var bucket int
	var run, runEnd int64
	for _, p := range s.matching(lines, false) {
		if p.time < t.From || p.time >= t.To {
			continue
		}
		if p.time >= runEnd {
			t.counts[bucket].Add(run)
			bucket, run = t.bucketOf(p.time), 0
			runEnd = t.origin + int64(bucket+1)*t.width
		}
		run++
	}
	t.counts[bucket].Add(run)
}
