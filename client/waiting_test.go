package client

import (
	"testing"
	"time"
)

func TestAnEstimateIsSaidOnceInTheReadersZone(t *testing.T) {
	now := time.Date(2026, 1, 5, 12, 0, 0, 0, time.UTC)
	waiting := Waiting{Message: "needs 8 GPUs; 1 is free"}.Due(now.Add(140*time.Minute), now)
	for _, c := range [][2]string{
		{waiting.Message, "needs 8 GPUs; 1 is free; next at about 14:20 UTC"},
		{waiting.Why(), "needs 8 GPUs; 1 is free"},
		{waiting.MessageAt(now.In(time.FixedZone("", 3600))), "needs 8 GPUs; 1 is free; next at about 15:20"},
		{waiting.MessageAt(now.In(time.FixedZone("", 10*3600))), "needs 8 GPUs; 1 is free; next at about 2026-01-06 00:20"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
