package logs

import (
	"context"
	"math"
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
	t := &tally{Search: *s, origin: origin, width: width, counts: make([]atomic.Int64, buckets), chores: make(chan chore)}
	t.From, t.To = max(s.From, origin), min(s.To, origin+width*int64(buckets))

	group, groupCtx := errgroup.WithContext(ctx)
	scanners := make([]*scanner, Workers())
	for i := range scanners {
		scanners[i] = s.scanner(groupCtx)
		group.Go(func() error { return t.work(groupCtx, scanners[i]) })
	}
	group.Go(func() error {
		defer close(t.chores)
		matcher := s.scanner(groupCtx).Matcher
		for _, source := range s.Sources {
			if err := t.list(groupCtx, matcher, source); err != nil {
				return err
			}
		}
		return nil
	})

	var shortfall Shortfall
	err := shortfall.absorb(ctx, group.Wait())
	for _, worker := range scanners {
		shortfall.Damaged = append(shortfall.Damaged, worker.damaged...)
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
}

// chore is lines that cannot be counted without their body.
type chore struct {
	span
	// bucket is where all of them fall, or severalBuckets.
	bucket int
}

const severalBuckets = -1

func (t *tally) bucketOf(time int64) int { return int((time - t.origin) / t.width) }

// list counts what the summaries can tell, and hands out the rest.
func (t *tally) list(ctx context.Context, m *Matcher, source Source) error {
	want := BlockRange{Source: source.ID, First: 1, End: source.Next, From: t.From, To: t.To, Limit: tallyListing, Filters: t.Query.usesFilters()}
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

func (t *tally) work(ctx context.Context, s *scanner) error {
	for c := range t.chores {
		count, err := s.scan(ctx, c.span, c.bucket != severalBuckets)
		switch {
		case err != nil:
			return err
		case count == 0:
		case c.bucket != severalBuckets && s.holdsJust(c.span):
			t.counts[c.bucket].Add(int64(count))
		default:
			t.countEach(s, c.span)
		}
	}
	return nil
}

// countEach counts line by line. Times rise, so each bucket is one run of lines.
func (t *tally) countEach(s *scanner, lines span) {
	var bucket int
	var run, runEnd int64
	for line := lines.first; line < lines.end; line++ {
		p, ok := s.hit(line)
		if !ok || p.time < t.From || p.time >= t.To {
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
