package local

import (
	"fmt"
	"strings"
	"testing"
)

func TestLimitsOfSimulatedNodes(t *testing.T) {
	if nodes, err := simulatedNodes("10000x64"); len(nodes) != 10_000 || len(nodes[0].GPUs) != 64 {
		t.Errorf("got %d nodes: %v", len(nodes), err)
	}
	for _, shape := range []string{"10001x64", "10000x65"} {
		if _, err := simulatedNodes(shape); !strings.Contains(fmt.Sprint(err), "10000 nodes of 0 to 64 GPUs") {
			t.Errorf("%s: got %v", shape, err)
		}
	}
}
