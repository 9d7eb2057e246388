package kubernetes

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/trainyard/trainyard/scheduler/engine"
)

// Labels. A job's name, which may be any text, is only an annotation.
const (
	poolLabel     = "trainyard/pool"
	jobLabel      = "trainyard/job"
	attemptLabel  = "trainyard/attempt"
	instanceLabel = "trainyard/instance"
)

// Annotations.
const (
	jobNameNote = "trainyard/job-name"
	ownerNote   = "trainyard/owner"
	// gangNote is on the Service once every pod has been made, as in "master=1,worker=4".
	gangNote = "trainyard/gang"
	// stoppingNote is on the Service once it is Trainyard that deletes the pods.
	stoppingNote = "trainyard/stopping"
	// nodeNote and devicesNote are the planner's choice for a pod.
	nodeNote    = "trainyard/node"
	devicesNote = "trainyard/devices"
	// optionalNote has the volume of each mount that a pod could do without, by label, in JSON.
	optionalNote = "trainyard/optional-mounts"
)

const (
	jobContainer  = "job"
	initContainer = "bring-runner"
)

func digest(text string, length int) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])[:length]
}

// shortMark keeps apart the names of pools that share a namespace.
func (p *pool) shortMark() string { return digest(p.site.Mark, 8) }

// namespaceOf is one that an admin can foresee, and fill with claims and quotas.
func (p *pool) namespaceOf(job engine.Job) string {
	name := p.settings.NamespacePrefix + "-" + job.Workspace
	if isLabel(name) {
		return name
	}
	// Two workspaces, such as a_b and a-b, must never come to share one.
	suffix := "-" + digest(job.Workspace, 10)
	name = strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= '0' && r <= '9' {
			return r
		}
		return '-'
	}, name)
	return name[:min(len(name), validation.DNS1123LabelMaxLength-len(suffix))] + suffix
}

// serviceName also begins the name of each of the attempt's pods and Secrets.
func (p *pool) serviceName(attempt engine.Attempt) string {
	return fmt.Sprintf("job%d-%d-%s", attempt.Job.ID, attempt.ID, p.shortMark())
}

func podName(service, instance string) string { return service + "-" + instance }

func (p *pool) poolLabels() map[string]string {
	return map[string]string{poolLabel: p.site.Mark, "app.kubernetes.io/managed-by": "trainyard"}
}

func (p *pool) attemptLabels(attempt engine.Attempt) map[string]string {
	labels := p.poolLabels()
	labels[jobLabel], labels[attemptLabel] = strconv.FormatInt(attempt.Job.ID, 10), strconv.FormatInt(attempt.ID, 10)
	return labels
}

func (p *pool) attemptSelector(id int64) string {
	return fmt.Sprintf("%s=%s,%s=%d", poolLabel, p.site.Mark, attemptLabel, id)
}

func attemptOf(object meta.Object) (int64, bool) {
	id, err := strconv.ParseInt(object.GetLabels()[attemptLabel], 10, 64)
	return id, err == nil
}

// formatGang counts each role, since the names of a large gang would not fit an annotation.
func formatGang(instances []engine.Instance) string {
	var roles []string
	counts := map[string]int{}
	for _, instance := range instances {
		role := instance.Name[:max(0, strings.LastIndex(instance.Name, "-"))]
		if counts[role]++; counts[role] == 1 {
			roles = append(roles, role)
		}
	}
	for i, role := range roles {
		roles[i] = fmt.Sprintf("%s=%d", role, counts[role])
	}
	return strings.Join(roles, ",")
}

func parseGang(text string) (instances []string) {
	for pair := range strings.SplitSeq(text, ",") {
		role, number, _ := strings.Cut(pair, "=")
		count, _ := strconv.ParseInt(number, 10, 16) // else there are none
		for i := range count {
			instances = append(instances, fmt.Sprintf("%s-%d", role, i))
		}
	}
	return instances
}
