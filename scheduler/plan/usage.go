package plan

import (
	"math"
	"time"

	"github.com/trainyard/trainyard/jobspec"
)

// UseHalfLife is how fast fair share forgets: yesterday's use counts half.
const UseHalfLife = 24 * time.Hour

// Usage is the average number of GPUs that a workspace held up to a time, with
// the past fading.
type Usage struct {
	GPUs float64
	At   time.Time
}

// With returns the usage at the end of a run that held some GPUs.
func (u Usage) With(gpus jobspec.Decimal, from, to time.Time) Usage {
	held := float64(gpus) / float64(jobspec.One)
	return Usage{GPUs: u.GPUs*fading(u.At, to) + held*(1-fading(from, to)), At: to}
}

func fading(from, to time.Time) float64 {
	return math.Exp2(-max(to.Sub(from).Hours(), 0) / UseHalfLife.Hours())
}

// recentUse adds what running jobs have used so far to what ended ones did.
func (p *pass) recentUse(past map[int64]Usage) map[int64]float64 {
	use := make(map[int64]float64, len(past))
	for workspace, usage := range past {
		use[workspace] = usage.With(0, p.at, p.at).GPUs
	}
	for _, h := range p.holders() {
		use[h.Workspace] += Usage{At: p.at}.With(h.total.GPUs, h.Started, p.at).GPUs
	}
	return use
}
