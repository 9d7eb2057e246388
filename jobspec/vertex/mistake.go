package vertex

import (
	"slices"
	"strings"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/jobspec/reading"
)

// The classic mistake, which Google's own pages once showed: a workerPoolSpec key
// for each pool, where a list belongs. Other YAML readers keep only the last.

const (
	poolsKey = "workerpoolspecs"
	poolKey  = "workerpoolspec"
)

// checkPoolList refuses a file with the mistake, and says how it should read.
func checkPoolList(data []byte, root *jobspec.Node) error {
	keys := strayKeys(root)
	if len(keys) == 0 {
		return nil
	}
	problem := jobspec.Problem{Field: keys[0].Name, Line: keys[0].Line, Message: `is no field: workerPoolSpecs takes a list, with "- " before each pool`}
	if len(keys) > 1 {
		problem.Line, problem.Message = keys[1].Line, `is given twice where a list belongs: workerPoolSpecs takes a list, with "- " before each pool`
	}
	want := asJSON(corrected(root), "  ") + "\n"
	// Changing only those lines keeps the comments. It is used if it means the same.
	if text, err := reading.Text(data); err == nil {
		text = withDashes(text, keys)
		if again, err := jobspec.ReadTree([]byte(text)); err == nil && asJSON(plain("", again), "  ")+"\n" == want {
			want = text
		}
	}
	return &reading.Correction{Problems: jobspec.Problems{problem}, File: want}
}

func strayKeys(n *jobspec.Node) (keys []jobspec.Key) {
	for _, item := range n.Items() {
		keys = append(keys, strayKeys(item)...)
	}
	for key, value := range n.Entries() {
		if fold(key.Name) == poolKey {
			keys = append(keys, key)
		} else {
			keys = append(keys, strayKeys(value)...)
		}
	}
	return keys
}

// corrected is plain, with the pools in a list.
func corrected(n *jobspec.Node) any {
	if !n.IsMapping() {
		return plain("", n)
	}
	fields := map[string]any{}
	var pools []any
	name := "workerPoolSpecs"
	for key, value := range n.Entries() {
		switch folded := fold(key.Name); {
		case folded == poolsKey:
			name, pools = key.Name, append(pools, poolsIn(value)...)
		case folded == poolKey:
			pools = append(pools, poolsIn(value)...)
		case value.IsMapping():
			fields[key.Name] = corrected(value)
		case !value.IsNull():
			fields[key.Name] = plain(key.Name, value)
		}
	}
	if pools != nil {
		fields[name] = pools
	}
	return fields
}

func poolsIn(n *jobspec.Node) (pools []any) {
	for _, item := range n.Items() {
		pools = append(pools, poolsIn(item)...)
	}
	for key, value := range n.Entries() {
		if fold(key.Name) == poolKey {
			pools = append(pools, poolsIn(value)...)
		}
	}
	if pools == nil && n.IsMapping() {
		return []any{plain("", n)}
	}
	return pools
}

// withDashes turns each key's line into a dash before the first line of its pool.
func withDashes(text string, keys []jobspec.Key) string {
	lines := strings.Split(text, "\n")
	gone := map[int]bool{}
	for _, key := range keys {
		at := min(key.Line, len(lines))
		next := slices.IndexFunc(lines[at:], func(line string) bool {
			code := strings.TrimSpace(line)
			return code != "" && code[0] != '#'
		})
		if next < 0 || !strings.HasPrefix(lines[at+next], "  ") {
			return text
		}
		first := strings.TrimLeft(lines[at+next], " ")
		indent := len(lines[at+next]) - len(first)
		lines[at+next], gone[at-1] = strings.Repeat(" ", indent-2)+"- "+first, true
	}
	var kept []string
	for i, line := range lines {
		if !gone[i] {
			kept = append(kept, line)
		}
	}
	return strings.Join(kept, "\n")
}
