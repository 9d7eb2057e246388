package kubernetes

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	core "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

// overlay is a part of a Pod, as JSON's maps and lists.
type overlay map[string]any

func parseOverlay(text string) (parsed overlay, err error) {
	var pod core.Pod
	if err := errors.Join(yaml.UnmarshalStrict([]byte(text), &pod), yaml.Unmarshal([]byte(text), &parsed)); err != nil {
		message, _, _ := strings.Cut(err.Error(), "\n")
		return nil, fmt.Errorf("must be a part of a Pod, starting from metadata or spec: %s", message)
	}
	// A number where a string belongs passes the first reading, and would fail in each job.
	if _, err := parsed.apply(&core.Pod{}); err != nil {
		return nil, err
	}
	spec := pod.Spec
	fixed := map[string]bool{
		"a name or a namespace":        pod.Name+pod.GenerateName+pod.Namespace != "",
		"nodeName":                     spec.NodeName != "",
		"nodeSelector or nodeAffinity": len(spec.NodeSelector) > 0 || spec.Affinity != nil && spec.Affinity.NodeAffinity != nil,
		"restartPolicy":                spec.RestartPolicy != "",
		"automountServiceAccountToken": spec.AutomountServiceAccountToken != nil,
		"hostname or subdomain":        spec.Hostname+spec.Subdomain != "",
		"tolerations":                  len(spec.Tolerations) > 0,
		"hostNetwork":                  spec.HostNetwork,
	}
	for _, key := range slices.Concat(slices.Collect(maps.Keys(pod.Labels)), slices.Collect(maps.Keys(pod.Annotations))) {
		fixed[key] = strings.HasPrefix(key, "trainyard/")
	}
	for _, c := range slices.Concat(spec.InitContainers, spec.Containers) {
		switch {
		case c.Name == jobContainer || c.Name == initContainer:
			fixed["the image, command or args of "+c.Name] = c.Image != "" || len(c.Command)+len(c.Args) > 0
			fixed["the CPU or memory requests of "+c.Name] = !c.Resources.Requests.Cpu().IsZero() || !c.Resources.Requests.Memory().IsZero()
		case c.Image == "":
			return nil, fmt.Errorf("adds the container %q without an image; to change the job's own, name it %s", c.Name, jobContainer)
		}
	}
	for _, what := range slices.Sorted(maps.Keys(fixed)) {
		if fixed[what] {
			return nil, fmt.Errorf("may not set %s, which Trainyard or another of the pool's settings decides", what)
		}
	}
	return parsed, nil
}

func (o overlay) apply(pod *core.Pod) (*core.Pod, error) {
	if len(o) == 0 {
		return pod, nil
	}
	var base map[string]any
	text, err := json.Marshal(pod)
	if err == nil {
		err = json.Unmarshal(text, &base)
	}
	if err == nil {
		text, err = json.Marshal(merge(base, map[string]any(o)))
	}
	merged := &core.Pod{}
	if err == nil {
		err = json.Unmarshal(text, merged)
	}
	if err != nil {
		return nil, fmt.Errorf("does not fit a Pod; put numbers that stand for text in quotes: %w", err)
	}
	return merged, nil
}

// merge joins maps by key and lists by their items' names, and otherwise appends
// or replaces. Kubernetes' own strategic merge would link its OpenAPI libraries.
func merge(base, over any) any {
	switch over := over.(type) {
	case nil:
		return base
	case map[string]any:
		merged := map[string]any{}
		if base, ok := base.(map[string]any); ok {
			maps.Copy(merged, base)
		}
		for key, value := range over {
			merged[key] = merge(merged[key], value)
		}
		return merged
	case []any:
		merged, _ := base.([]any)
		for _, item := range over {
			if at := slices.IndexFunc(merged, func(old any) bool { return identity(item) != nil && identity(old) == identity(item) }); at >= 0 {
				merged[at] = merge(merged[at], item)
			} else {
				merged = append(merged, merge(nil, item))
			}
		}
		return merged
	}
	return over
}

// identity returns nil for an item without one. A volume may be mounted at several paths.
func identity(item any) any {
	fields, _ := item.(map[string]any)
	for _, key := range []string{"mountPath", "name"} {
		if text, ok := fields[key].(string); ok {
			return text
		}
	}
	return nil
}
