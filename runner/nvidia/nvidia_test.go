package nvidia

import (
	"reflect"
	"testing"
)

func TestRowsLeaveOutWarnings(t *testing.T) {
	got := Rows("WARNING: infoROM is corrupted\n0, GPU-a, [N/A]\r\nNo, not a GPU, either\nGPU-b, 1\n1,GPU-c,5", 3)
	if want := [][]string{{"0", "GPU-a", "[N/A]"}, {"1", "GPU-c", "5"}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
