package releases

import (
	"encoding/json"
	"maps"
	"reflect"
	"strings"
	"testing"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/jobspec/jobfile"
	"github.com/trainyard/trainyard/jobspec/reading"
)

func TestPromisedSpecKeys(t *testing.T) {
	KeepLines(t, "spec-keys.txt", keysOf("", reflect.TypeFor[jobspec.Spec]()))
}

func keysOf(path string, kind reflect.Type) (keys []string) {
	switch kind.Kind() {
	case reflect.Pointer:
		return keysOf(path, kind.Elem())
	case reflect.Slice:
		return keysOf(path+"[]", kind.Elem())
	case reflect.Struct:
		for field := range kind.Fields() {
			if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); key != "" && key != "-" {
				keys = append(keys, keysOf(strings.TrimPrefix(path+"."+key, "."), field.Type)...)
			}
		}
		return keys
	}
	return []string{path + " " + kind.String()}
}

// jobFile is a file that a release took, and what it made of it.
type jobFile struct {
	Text    string `json:"text"`
	Reading any    `json:"reading"`
}

func readJobFile(t *testing.T, text string) (any, error) {
	result, err := jobfile.Read([]byte(text), reading.Options{})
	if err != nil {
		return nil, err
	}
	result.Warnings = []string{} // they are for people
	data, err := json.Marshal(result)
	return decode(t, data), err
}

func TestPromisedJobFilesMeanTheSame(t *testing.T) {
	const name = "job-files.json"
	Each(t, func(t *testing.T, f Folder) {
		texts, taken := map[string][]byte{}, map[string]jobFile{}
		for _, pattern := range []string{"jobspec/jobfile/testdata/*/*", "examples/*/*.yaml", "examples/*/*.lsf", "examples/*/*.sbatch"} {
			maps.Copy(texts, read(t, pattern))
		}
		for path, text := range texts {
			if result, err := readJobFile(t, string(text)); err == nil {
				taken[path] = jobFile{string(text), result}
			}
		}
		f.WriteJSON(t, name, taken)
	}, func(t *testing.T, f Folder) {
		var taken map[string]jobFile
		if err := json.Unmarshal(f.Read(t, name), &taken); err != nil || len(taken) == 0 {
			t.Fatal(len(taken), err)
		}
		for path, file := range taken {
			if today, err := readJobFile(t, file.Text); err != nil {
				t.Errorf("%s is now refused: %v", path, err)
			} else if faults := Missing(file.Reading, today); faults != nil {
				t.Errorf("%s: %q", path, faults)
			}
		}
	})
}
