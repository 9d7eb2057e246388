package runner

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/trainyard/trainyard/logs"
)

func TestSplitting(t *testing.T) {
	full := strings.Repeat("x", logs.MaxLineBytes)
	random := rand.New(rand.NewPCG(1, 2))
	for input, want := range map[string][]string{
		"a\n\nb":                       {"a", "", "b"},
		"a\r\nb\r\r\n\r\n":             {"a", "b", ""},
		"\r1%\r22%\r3%\nend\r":         {"3%", "end"},
		"a\xffb\n\xe4\xb8\xad\nx\x00y": {"a\xffb", "中", "x\x00y"},
		full + "\n":                    {full},
		full + full + "y\n":            {full, full, "y"},
		full[2:] + "中\n":               {full[2:], "中"},
		full[3:] + "😀\n":               {full[3:], "😀"},
		full[3:] + "中y\n":              {full[3:] + "中", "y"},
	} {
		// However the bytes arrive, the lines are the same.
		for _, largest := range []int{1, 7, 4 * len(input)} {
			var split splitter
			var got []string
			emit := func(text []byte) { got = append(got, string(text)) }
			for rest := input; rest != ""; {
				size := min(len(rest), 1+random.IntN(largest))
				split.write([]byte(rest[:size]), emit)
				rest = rest[size:]
			}
			if split.flush(emit); !slices.Equal(got, want) {
				t.Errorf("%.30q in pieces up to %d: got %.30q, want %.30q", input, largest, got, want)
			}
		}
	}
}

func TestOnlyALineThatStaysUnfinishedIsShownSo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		out := newOutput(newSpool(nil, 0))
		reader, writer := io.Pipe()
		go out.copyFrom(logs.Stdout, reader)
		for _, step := range []struct {
			write string
			wait  time.Duration
			want  string
		}{
			{"a", settleTime / 2, ""},
			{"\nb", settleTime / 2, "a;"},
			{"c", settleTime / 2, "bc…"},
			{"\n\r5%", 0, "bc;5%…"},
		} {
			_, err := io.WriteString(writer, step.write)
			check(t, err)
			synctest.Wait()
			time.Sleep(step.wait)
			batch, _ := out.takeRest()
			got := ""
			for _, line := range batch.Lines {
				got += string(line.Text) + ";"
			}
			for _, line := range batch.Open {
				got += string(line.Text) + "…"
			}
			if got != step.want {
				t.Errorf("after %q: got %q, want %q", step.write, got, step.want)
			}
		}
		check(t, writer.Close())
	})
}

// smallDisk is full beyond a size.
type smallDisk struct {
	*os.File
	size int64
}

func (d smallDisk) WriteAt(data []byte, offset int64) (int, error) {
	if offset+int64(len(data)) > d.size {
		return 0, syscall.ENOSPC
	}
	return d.File.WriteAt(data, offset)
}

func newDisk(t *testing.T, slots int64) smallDisk {
	file, err := os.Create(filepath.Join(t.TempDir(), "spool"))
	check(t, err)
	t.Cleanup(func() { check(t, file.Close()) })
	return smallDisk{file, slots * slotBytes}
}

func TestAFullSpoolKeepsTheEndAndCountsTheRest(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for name, diskSlots := range map[string]int64{"spool full": 100, "disk fills": 2, "disk full": 0} {
		s := newSpool(newDisk(t, diskSlots), 5)
		var pushed, seen, lost int64
		pop := func() {
			lines, dropped := s.pop()
			seen, lost = seen+dropped, lost+dropped
			for _, line := range lines {
				if seen++; string(line.Text) != fmt.Sprint(seen) {
					t.Fatalf("%s: line %d is %q", name, seen, line.Text)
				}
			}
		}
		for range 500 {
			pushed++
			s.push([]logs.Line{{Text: fmt.Append(nil, pushed)}})
			if s.inMemory > maxMemoryChunks || s.slots > s.maxSlots {
				t.Fatalf("%s: %d chunks in memory, %d slots", name, s.inMemory, s.slots)
			}
			if random.IntN(3) == 0 {
				pop()
			}
		}
		for len(s.chunks) > 0 {
			pop()
		}
		if seen != pushed || lost == 0 {
			t.Errorf("%s: of %d lines %d are accounted for, %d as lost", name, pushed, seen, lost)
		}
	}
}

func TestDroppingIsAnnouncedAndLeavesNoGapInTheNumbers(t *testing.T) {
	const total = 20 * chunkLines
	var input bytes.Buffer
	for i := range total {
		fmt.Fprintln(&input, i+1)
	}
	out := newOutput(newSpool(newDisk(t, 2), maxDiskChunks))
	out.copyFrom(logs.Stdout, &input)
	out.close()

	var notices []string
	s := &shipper{output: out, notify: func(message string) { notices = append(notices, message) }}
	s.resume(1)
	next, last := int64(1), ""
	for !s.drained() {
		frame, _ := s.nextFrame()
		batch, err := logs.DecodeBatch(frame)
		if err != nil || batch.First != next {
			t.Fatalf("a batch starts at %d, want %d: %v", batch.First, next, err)
		}
		for _, line := range batch.Lines {
			last = string(line.Text)
		}
		next = batch.Next()
		s.acknowledge(next)
	}
	want := fmt.Sprintf("%d lines of output were dropped after line %d:", total-(next-1), maxMemoryChunks*chunkLines)
	if len(notices) != 1 || !strings.HasPrefix(notices[0], want) || last != strconv.Itoa(total) {
		t.Errorf("notices %q, want %q; the last line is %s", notices, want, last)
	}
}

func TestTheLargestBatchFits(t *testing.T) {
	long := bytes.Repeat([]byte("x"), logs.MaxLineBytes)
	batch := logs.Batch{First: 1 << 60, Lines: []logs.Line{{Text: make([]byte, chunkBytes)}, {Text: long}}}
	for i := range chunkLines {
		batch.Lines = append(batch.Lines, logs.Line{Time: int64(i) << 45})
	}
	if size := len(batch.Append(nil)); size > slotBytes || size > logs.MaxBatchBytes {
		t.Errorf("a full chunk may take %d bytes", size)
	}
	// Open lines go only with lines that fill no chunk.
	batch.Lines[1].Text, batch.Open = nil, []logs.Line{{Text: long}, {Text: long}}
	if size := len(batch.Append(nil)); size > logs.MaxBatchBytes {
		t.Errorf("the rest may take %d bytes", size)
	}
}
