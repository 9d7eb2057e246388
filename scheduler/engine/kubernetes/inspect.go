package kubernetes

import (
	"context"
	"fmt"
	"strings"

	networking "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/trainyard/trainyard/scheduler/engine"
)

// Inspect reads back the policy that keeps a workspace's pods from metadata addresses.
func (p *pool) Inspect(ctx context.Context, workspace engine.Job, _ []string) engine.Inspection {
	finding := p.inspectPolicy(ctx, p.namespaceOf(workspace))
	if finding.Check = engine.MetadataCheck; finding.Result == engine.Pass {
		finding.Detail += " Only some network plug-ins enforce policies."
	}
	return engine.Inspection{Findings: []engine.Finding{finding}}
}

func (p *pool) inspectPolicy(ctx context.Context, namespace string) engine.Finding {
	if p.settings.HostNetwork {
		return engine.Finding{
			Result: engine.Warn, Detail: "No policy keeps pods on the host's network from a cloud's metadata service.",
			Remedy: "Clear host_network, or give the nodes no cloud rights that jobs should not have.",
		}
	}
	wanted, found := p.networkPolicy(), &networking.NetworkPolicy{}
	name := fmt.Sprintf("The network policy %s of %s", wanted.Name, namespace)
	err := p.api.networking.Get().Namespace(namespace).Resource("networkpolicies").Name(wanted.Name).Do(ctx).Into(found)
	switch {
	case apierrors.IsNotFound(err), err == nil && !equality.Semantic.DeepEqual(found.Spec, wanted.Spec):
		return engine.Finding{
			Result: engine.Fail, Detail: name + " is missing, or has been changed.",
			Remedy: "Trainyard writes it before each attempt. Find the controller or admission rule that undoes that.",
		}
	case err != nil:
		return engine.Finding{Result: engine.NotChecked, Detail: name + " cannot be read: " + err.Error(), Remedy: "Let the pool's user get networkpolicies."}
	}
	// Policies add up, so another can open what this one closes.
	var all networking.NetworkPolicyList
	if err := p.api.networking.Get().Namespace(namespace).Resource("networkpolicies").Do(ctx).Into(&all); err != nil {
		return engine.Finding{Result: engine.Pass, Detail: name + " was read back. The pool's user may not list the others, which could allow more."}
	}
	var others []string
	for _, policy := range all.Items {
		if policy.Labels[poolLabel] == "" && len(policy.Spec.Egress) > 0 {
			others = append(others, policy.Name)
		}
	}
	if len(others) > 0 {
		return engine.Finding{
			Result: engine.Warn, Detail: name + " was read back, and these allow more: " + strings.Join(others, ", "),
			Remedy: "See that none of them lets Trainyard's pods reach a metadata address.",
		}
	}
	return engine.Finding{Result: engine.Pass, Detail: name + " was read back, and no other allows more."}
}
