// Package trainlog makes a synthetic, repeatable log of a training job, for
// benchmarks. Its mix of step lines with fresh numbers, NCCL chatter and shard
// paths with unique ids is hard on compressors and indexes, as real logs are.
package trainlog

import (
	"bufio"
	"fmt"
	"io"
	"math"
	"math/rand"
	"time"
)

// Write writes one rank's log. Ranks 3 and 7 each have one line about an
// uncorrectable ECC error.
func Write(w io.Writer, rank, lines int) error {
	const seed = 1000
	rnd := rand.New(rand.NewSource(seed + int64(rank)))
	out := bufio.NewWriterSize(w, 1<<20)
	printf := func(format string, args ...any) { _, _ = fmt.Fprintf(out, format, args...) } // Flush reports a failure

	now := time.Date(2026, 1, 5, 8, 0, 0, 0, time.UTC)
	needle := rnd.Intn(lines)
	step := 0
	for i := range lines {
		now = now.Add(time.Duration(rnd.Intn(40)) * time.Millisecond)
		stamp := now.Format("2006-01-02 15:04:05,000")
		loss := 2 + 9*math.Exp(-float64(step)/40_000) + rnd.NormFloat64()/20
		switch p := rnd.Intn(10_000); {
		case i == needle && rank%4 == 3:
			printf("[rank%d]: RuntimeError: CUDA error: uncorrectable ECC error encountered\n", rank)
		case p < 4500:
			step++
			printf("[%s] iteration %8d/ 5000000 | consumed samples: %12d | elapsed time per iteration (ms): %.1f | learning rate: %.6E | lm loss: %.6E | grad norm: %.3f |\n",
				stamp, step, step*1024, 410+rnd.Float64()*30, 3e-4*math.Cos(float64(step)/4e6), loss, 0.4+rnd.Float64())
		case p < 6500:
			printf("{'loss': %.4f, 'grad_norm': %.6f, 'learning_rate': %.3e, 'epoch': %.2f}\n",
				loss, rnd.Float64()*2, 3e-4*math.Cos(float64(step)/4e6), float64(step)/90_000)
		case p < 8200:
			printf("gpu-node-%02d:%d:%d [%d] NCCL INFO AllReduce: opCount %x sendbuff 0x7f%04x00000 count %d datatype 9 op 0 root 0\n",
				rank, 4100+rank, 4200+rnd.Intn(8), rnd.Intn(8), i, rnd.Intn(64)*512, 1<<(16+rnd.Intn(10)))
		case p < 9700:
			printf("%s INFO [loader.py:%d] read /mnt/data/corpus/shard-%05d.tar sample_id=%012x tokens=%d\n",
				stamp, 118+rnd.Intn(3)*41, rnd.Intn(4096), rnd.Int63n(1<<48), 256+rnd.Intn(3840))
		case p < 9990:
			printf("%s WARNING [amp.py:212] gradient overflow, skipping step %d, loss scale now %d\n", stamp, step, 1<<(10+rnd.Intn(7)))
		default:
			printf("%s INFO [ckpt.py:77] saved checkpoint to /mnt/output/iter_%07d/mp_rank_%02d in %.2fs\n", stamp, step, rank, 4+rnd.Float64()*9)
		}
	}
	return out.Flush()
}
