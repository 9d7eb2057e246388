package scan

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/internal/trainlog"
)

func TestLine(t *testing.T) {
	for _, c := range [][2]string{
		{"loss: 0.3", "loss=0.3"},
		{"loss=0.3", "loss=0.3"},
		{"loss 0.3", "loss=0.3"},
		{"The loss is 0.3.", "loss=0.3"},
		{"{'loss': 0.3, 'grad_norm': nan, 'learning_rate': 5e-05, 'epoch': 0.5}", "loss=0.3 grad_norm=NaN learning_rate=5e-05"},
		{`{"step":7,"train/loss":-Infinity,"margin":0.25,"pid":41,"time":1767600000.5}`, "@7 train/loss=-Inf margin=0.25"},
		{"Epoch 2:  45%|████▌     | 45/100 [00:10<00:12,  4.41it/s, loss=0.312, v_num=3]", "@45 loss=0.312"},
		{"45it [00:10,  4.41it/s, loss=0.3]", "@45 loss=0.3"},
		{"Epoch [1/10], Step [100/600], Loss: 0.4100", "@100 loss=0.41"},
		{"step 1,200: train loss 1.5, val loss 1.75", "@1200 train_loss=1.5 val_loss=1.75"},
		{"step 3 loss tensor(0.5, device='cuda:0')", "@3 loss=0.5"},
		{"[rank0]: \x1b[32mloss\x1b[0m = 1e999", "loss=+Inf"},
		{"[2026-01-05 08:00:00] iteration       12/ 5000 | consumed samples: 1024 | elapsed time per iteration (ms): 410.5 | learning rate: 3.0E-04 | lm loss: 1.1E+01 | grad norm: 0.5 |",
			"@12 elapsed_time_per_iteration_ms=410.5 learning_rate=0.0003 lm_loss=11 grad_norm=0.5"},
		{" validation loss at iteration 100 | lm loss value: 2.5E+00 |", "@100 validation_lm_loss_value=2.5"},

		{"listening on 10.0.0.1:29500, pid=41, version: 2.1", ""},
		{"step 5 host=10.0.0.1 sample_id=12e4 at 08:00:01.5 ptr=0x7f00", ""},
		{"node:1:2 [0] NCCL INFO loss 0.5", ""},
		{"connection loss 3 times, packet loss: 0.5%", ""},
		{"Namespace(lr=0.001, batch_size=32, momentum=0.9, loss_weight=0.5)", ""},
		{"    loss = 0.5 * error", ""},
		{`  File "loss.py", line 12, in loss.py:12`, ""},
		{"information: 5.5", ""},
	} {
		found := Line([]byte(c[0]))
		var got []string
		if found.Step >= 0 && len(found.Values) > 0 {
			got = append(got, fmt.Sprint("@", found.Step))
		}
		for _, value := range found.Values {
			got = append(got, fmt.Sprint(value.Name, "=", value.Number))
		}
		if strings.Join(got, " ") != c[1] {
			t.Errorf("%s\n gives %q, want %q", c[0], got, c[1])
		}
		for end := range len(c[0]) { // no beginning or end of a line may panic
			Line([]byte(c[0][:end]))
			Line([]byte(c[0][end:]))
		}
	}
}

func TestATrainingLogGivesOnlyItsMeasurements(t *testing.T) {
	var log bytes.Buffer
	if err := trainlog.Write(&log, 3, 20_000); err != nil {
		t.Fatal(err)
	}
	names := map[string]bool{}
	for line := range bytes.SplitSeq(log.Bytes(), []byte("\n")) {
		for _, value := range Line(line).Values {
			names[value.Name] = true
		}
	}
	want := []string{"elapsed_time_per_iteration_ms", "grad_norm", "learning_rate", "lm_loss", "loss"}
	if got := slices.Sorted(maps.Keys(names)); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
