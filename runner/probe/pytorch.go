package probe

import (
	"cmp"
	_ "embed"
	"strings"
)

// AllReduceScript is run by python3 -c.
//
//go:embed allreduce.py
var AllReduceScript string

// FindPyTorch is a script that prints True if there is one, without the seconds that an import takes.
const FindPyTorch = `import importlib.util as u; print(u.find_spec("torch") is not None)`

// SummariseAllReduce returns the script's result with its transport, which only NCCL's log tells.
func SummariseAllReduce(output string) string {
	var result, network string
	for line := range strings.Lines(output) {
		if text, ok := strings.CutPrefix(strings.TrimSpace(line), "trainyard: "); ok {
			result = text
		} else if _, name, ok := strings.Cut(line, "NCCL INFO Using network "); ok {
			network = strings.TrimSpace(name)
		}
	}
	if network == "Socket" || strings.HasSuffix(result, "gloo") {
		network = "TCP"
	}
	return result + " over " + cmp.Or(network, "a transport that NCCL did not name")
}
