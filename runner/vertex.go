package runner

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/runner/wire"
)

// vertexVariables are those of Vertex AI's containers.
func vertexVariables(job *wire.Assignment, output string, self wire.Peer, gang []wire.Peer) variables {
	base := strings.TrimSuffix(cmp.Or(job.Vertex.OutputBase, output), "/")
	env := variables{
		"AIP_MODEL_DIR": base + "/model/", "AIP_CHECKPOINT_DIR": base + "/checkpoints/", "AIP_TENSORBOARD_LOG_DIR": base + "/logs/",
		"CLOUD_ML_JOB_ID": strconv.FormatInt(job.JobID, 10),
	}
	describe := func(cluster map[string][]string, task map[string]any) string {
		text, _ := json.Marshal(map[string]any{ // the job's JSON was checked at the door
			"cluster": cluster, "task": task, "environment": "cloud", "job": json.RawMessage(cmp.Or(job.Vertex.Job, "{}")),
		})
		return string(text)
	}
	poolOf := func(peer wire.Peer) string {
		return fmt.Sprint("workerpool", slices.Index(jobspec.VertexRoles, peer.Role))
	}
	pools := map[string][]string{}
	for _, peer := range gang {
		pools[poolOf(peer)] = append(pools[poolOf(peer)], net.JoinHostPort(peer.Host, ownPort(peer)))
	}
	env["CLUSTER_SPEC"] = describe(pools, map[string]any{"type": poolOf(self), "index": self.Index})
	if len(gang) > 1 {
		env["TF_CONFIG"] = describe(tfCluster(self, gang))
	}
	return env
}

// expandReferences fills in $(NAME) in a Vertex job's own variables, from its
// others and then from known. A reference to none stays, and $$ before a bracket escapes one.
func expandReferences(own, known variables) variables {
	done, underWay := variables{}, map[string]bool{}
	var value func(name string) (string, bool)
	value = func(name string) (string, bool) {
		if text, found := done[name]; found {
			return text, true
		}
		text, isOwn := own[name]
		// One that names itself, as PATH may, means what it replaces.
		if !isOwn || underWay[name] {
			text, found := known[name]
			return text, found
		}
		underWay[name] = true
		done[name] = expand(text, value)
		return done[name], true
	}
	for _, name := range slices.Sorted(maps.Keys(own)) {
		value(name)
	}
	return done
}

func expand(text string, value func(name string) (string, bool)) string {
	var result strings.Builder
	for {
		before, rest, opens := strings.Cut(text, "$(")
		name, after, closes := strings.Cut(rest, ")")
		if !opens || !closes {
			return result.String() + text
		}
		filled, found := "", false
		if plain, escaped := strings.CutSuffix(before, "$"); escaped {
			before = plain
		} else {
			filled, found = value(name)
		}
		// The limit keeps references that double each other from filling the memory.
		if text = after; !found || result.Len()+len(filled) > jobspec.MaxArgBytes {
			filled, text = "$(", rest
		}
		result.WriteString(before + filled)
	}
}
