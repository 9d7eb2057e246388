// Package readingtest holds what the tests of all formats' readers share.
package readingtest

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/jobspec/reading"
)

// Read is a format's reader.
type Read func([]byte, reading.Options) (reading.Result, error)

// Site has two pools, and one mapping of each kind.
func Site() *reading.Site {
	return &reading.Site{
		Pools: []reading.Pool{
			{Name: "local", Engine: "local", GPUTypes: []string{"NVIDIA A100-SXM4-80GB"}, NodeCPUs: 16, NodeGPUs: 8},
			{Name: "cluster", Engine: "slurm", GPUTypes: []string{"v100-32"}, NodeCPUs: 64, NodeGPUs: 4},
		},
		DefaultPool: "local", Queues: map[string]string{"normal": "cluster"},
		Accelerators: map[string]string{"nvidia_l4": "A100,H100"}, Buckets: []string{"gs://results"},
	}
}

// Fuzz checks that any file, with or without a site, is refused in harmless words
// or gives a spec that the server reads back. The format's fixtures are the seeds.
func Fuzz(f *testing.F, format reading.Format, read Read, seeds ...string) {
	paths, _ := filepath.Glob(filepath.Join("../jobfile/testdata", string(format), "*"))
	if len(paths) == 0 {
		f.Fatal("there are no fixtures")
	}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		seeds = append(seeds, string(data))
	}
	for i, seed := range seeds {
		f.Add([]byte(seed), i%2 == 0)
	}
	f.Fuzz(func(t *testing.T, data []byte, onSite bool) {
		var options reading.Options
		if onSite {
			options.Site = Site()
		}
		result, err := read(data, options)
		said := strings.Join(result.Warnings, " ")
		problems, invalid := errors.AsType[jobspec.Problems](err)
		switch unreadable, ok := errors.AsType[*jobspec.SyntaxError](err); {
		case invalid:
			said += problems.Error()
		case ok:
			said += unreadable.Error()
		case err != nil:
			t.Fatalf("got %T", err)
		default:
			expectReadBack(t, result.Spec)
		}
		if strings.ContainsAny(said, "\x00\x1b\n") {
			t.Errorf("a message has a control character: %q", said)
		}
	})
}

func expectReadBack(t *testing.T, spec jobspec.Spec) {
	sent, _ := json.Marshal(spec)
	for _, text := range []string{string(sent), spec.YAML()} {
		again, err := jobspec.Parse([]byte(text))
		if got, _ := json.Marshal(again); err != nil || string(got) != string(sent) {
			t.Errorf("%s\ncame back from\n%s\nas %s, %v", sent, text, got, err)
		}
	}
}

// Case is a file, and what must come of it.
type Case struct {
	Name, File string
	Options    reading.Options
	// Has are parts of the spec as JSON, and Lacks are not.
	Has, Lacks []string
	// Warns has a part of each warning, in order.
	Warns []string
	// Refused is a part of the error.
	Refused string
}

// Run checks some cases.
func Run(t *testing.T, read Read, cases []Case) {
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			result, err := read([]byte(c.File), c.Options)
			if c.Refused != "" || err != nil {
				if err == nil || c.Refused == "" || !strings.Contains(err.Error(), c.Refused) {
					t.Fatalf("got %v, want the error %q", err, c.Refused)
				}
				return
			}
			var spec strings.Builder
			encoder := json.NewEncoder(&spec)
			encoder.SetEscapeHTML(false)
			_ = encoder.Encode(result.Spec)
			for _, part := range c.Has {
				if !strings.Contains(spec.String(), part) {
					t.Errorf("%s is not in %s", part, &spec)
				}
			}
			for _, part := range c.Lacks {
				if strings.Contains(spec.String(), part) {
					t.Errorf("%s is in %s", part, &spec)
				}
			}
			same := len(result.Warnings) == len(c.Warns)
			for i := 0; same && i < len(c.Warns); i++ {
				same = strings.Contains(result.Warnings[i], c.Warns[i])
			}
			if !same {
				t.Errorf("the warnings are\n%s\nwant %q", strings.Join(result.Warnings, "\n"), c.Warns)
			}
		})
	}
}

// Fixture returns one of the project's job files.
func Fixture(t *testing.T, name string) string {
	data, err := os.ReadFile(filepath.Join("../jobfile/testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}
