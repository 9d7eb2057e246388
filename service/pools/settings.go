package pools

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/rbac"
	"github.com/trainyard/trainyard/scheduler"
	"github.com/trainyard/trainyard/service"
)

const (
	// longestMinRunTime bounds how long a guarantee can be kept waiting by a borrower.
	longestMinRunTime = jobspec.Duration(7 * 24 * time.Hour)
	// longestPreemptGrace is the longest stop_grace that a job can ask for.
	longestPreemptGrace = jobspec.Duration(time.Hour)
	// maxLabelLength holds Kubernetes' longest key: a prefix of 253, a slash and a name of 63.
	maxLabelLength = 317
	// maxNodeLabels is as many as one job can select on.
	maxNodeLabels = 64
)

// Change changes a pool's settings.
func (s *Service) Change(ctx context.Context, caller rbac.Caller, name string, change client.PoolChange) (client.Pool, error) {
	audited := struct {
		client.PoolChange
		Settings []string `json:"settings,omitempty"`
	}{change, namesOf(change.Settings)}
	return s.edit(ctx, caller, name, "pool.change", audited, func(tx *models.Tx, pool *models.Pool) error {
		var problems jobspec.Problems
		if change.StartTimeout != nil {
			pool.StartTimeout = *change.StartTimeout
			checkAtMost(&problems, "start_timeout", change.StartTimeout, scheduler.LongestStartTimeout)
		}
		if change.OutputRetention != nil {
			if pool.OutputRetention = *change.OutputRetention; !pool.Added() && pool.OutputRetention != 0 {
				problems.Add("output_retention", "is for added pools; the local pool keeps outputs until their job is deleted")
			}
			checkAtMost(&problems, "output_retention", change.OutputRetention, longestRunTime)
		}
		if change.AllowUnisolated != nil {
			pool.AllowUnisolated = *change.AllowUnisolated
		}
		if change.Order != nil {
			if pool.FIFO = *change.Order == client.FIFO; !pool.FIFO && *change.Order != client.FairShare {
				problems.Add("order", "must be %s or %s", client.FairShare, client.FIFO)
			}
		}
		if change.MinRunTime != nil {
			pool.MinRunTime = change.MinRunTime
			checkAtMost(&problems, "min_run_time", change.MinRunTime, longestMinRunTime)
		}
		if change.MaxPreemptGrace != nil {
			pool.MaxPreemptGrace = change.MaxPreemptGrace
			checkAtMost(&problems, "max_preempt_grace", change.MaxPreemptGrace, longestPreemptGrace)
		}
		if change.DomainLabel != nil {
			if pool.DomainLabel = *change.DomainLabel; !isLabelText(pool.DomainLabel) {
				problems.Add("domain_label", "must be a label's name, %s", labelRule())
			}
		}
		if len(change.Settings) == 0 {
			return problems.Err()
		}
		if s.configure(pool, change.Settings, &problems); len(problems) == 0 {
			s.learnTraits(pool, &problems)
		}
		if len(problems) > 0 {
			return problems
		}
		return cmp.Or(tx.SaveConnection(pool), tx.SetPoolStatus(pool.ID, pool.PoolStatus))
	})
}

// Label sets and removes admins' labels on some of a pool's nodes.
func (s *Service) Label(ctx context.Context, caller rbac.Caller, name string, change client.LabelChange) (client.Pool, error) {
	return s.edit(ctx, caller, name, "pool.label", change, func(tx *models.Tx, pool *models.Pool) error {
		nodes, err := tx.Nodes(pool.ID)
		if err != nil {
			return err
		}
		if err := checkLabelChange(pool, nodes, change); err != nil {
			return err
		}
		if pool.NodeLabels == nil {
			pool.NodeLabels = map[string]map[string]string{}
		}
		for _, node := range change.Nodes {
			labels := map[string]string{}
			maps.Copy(labels, pool.NodeLabels[node])
			for _, key := range change.Remove {
				delete(labels, key)
			}
			maps.Copy(labels, change.Set)
			if len(labels) > maxNodeLabels {
				return jobspec.Problems{{Field: "set", Message: fmt.Sprintf("would give %s %d labels, and the limit is %d", node, len(labels), maxNodeLabels)}}
			}
			if pool.NodeLabels[node] = labels; len(labels) == 0 {
				delete(pool.NodeLabels, node)
			}
		}
		return nil
	})
}

// edit makes an account admin's change to a pool, and audits it.
func (s *Service) edit(ctx context.Context, caller rbac.Caller, name, action string, change any, apply func(*models.Tx, *models.Pool) error) (client.Pool, error) {
	if err := service.RequireAdmin(caller); err != nil {
		return client.Pool{}, err
	}
	var pool *models.Pool
	err := s.db.Write(ctx, func(tx *models.Tx) (err error) {
		if pool, err = tx.LockPool(name); err != nil {
			return service.NotFoundAs("pool", err)
		}
		if err := apply(tx, pool); err != nil {
			return err
		}
		if err := tx.SavePoolSettings(pool); err != nil {
			return err
		}
		return service.Audit(tx, caller, action, "pool/"+pool.Name, auditDetail(change))
	})
	if err != nil {
		return client.Pool{}, err
	}
	return s.viewWithSettings(ctx, caller, pool)
}

func checkLabelChange(pool *models.Pool, nodes []models.Node, change client.LabelChange) error {
	var problems jobspec.Problems
	known := make(map[string]bool, len(nodes))
	for _, node := range nodes {
		known[node.Name] = true
	}
	// A node that has left keeps its labels for its return, and can be rid of them.
	if at := slices.IndexFunc(change.Nodes, func(name string) bool { return !known[name] && pool.NodeLabels[name] == nil }); at >= 0 {
		problems.Add("nodes", "must be nodes of the pool %s, which has no %.100q", pool.Name, change.Nodes[at])
	} else if len(change.Nodes) == 0 {
		problems.Add("nodes", "must name at least one node")
	}
	if len(change.Set)+len(change.Remove) == 0 {
		problems.Add("set", "must have a label, unless one is to be removed")
	}
	if len(change.Remove) > maxNodeLabels {
		problems.Add("remove", "has %d labels, and the limit is %d", len(change.Remove), maxNodeLabels)
	}
	for _, key := range slices.Sorted(maps.Keys(change.Set)) {
		if key == "" || !isLabelText(key) || !isLabelText(change.Set[key]) {
			problems.Add("set", "has %.100q: a label needs a name, and its name and value must each be %s", key+"="+change.Set[key], labelRule())
			break
		}
	}
	return problems.Err()
}

func labelRule() string {
	return fmt.Sprintf("up to %d characters without spaces, commas or =", maxLabelLength)
}

func isLabelText(text string) bool {
	return utf8.ValidString(text) && utf8.RuneCountInString(text) <= maxLabelLength &&
		!strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) || strings.ContainsRune(" ,=", r) })
}

func checkAtMost[T ~int64](problems *jobspec.Problems, field string, value *T, most T) {
	if value != nil && (*value < 0 || *value > most) {
		problems.Add(field, "must be from 0 to %v", most)
	}
}
