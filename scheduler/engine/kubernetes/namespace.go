package kubernetes

import (
	"context"
	"fmt"
	"strings"

	core "k8s.io/api/core/v1"
	networking "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/rest"

	"github.com/trainyard/trainyard/scheduler/engine/container"
)

const dnsPort = 53

// prepareNamespace comes before every attempt, so that no pod starts without
// its policy. A namespace that an admin has made ahead is left as it is.
func (p *pool) prepareNamespace(ctx context.Context, name string) error {
	err := p.api.get(ctx, "namespaces", "", name, &core.Namespace{})
	if apierrors.IsNotFound(err) {
		err = p.api.createOnce(ctx, "namespaces", "", &core.Namespace{ObjectMeta: meta.ObjectMeta{Name: name, Labels: p.poolLabels()}})
	}
	if err != nil {
		return fmt.Errorf("provide the namespace %s: %w", name, err)
	}

	wanted, found := p.networkPolicy(), &networking.NetworkPolicy{}
	policies := func(verb string) *rest.Request {
		return p.api.networking.Verb(verb).Namespace(name).Resource("networkpolicies")
	}
	switch err = policies("GET").Name(wanted.Name).Do(ctx).Into(found); {
	case apierrors.IsNotFound(err):
		err = policies("POST").Body(wanted).Do(ctx).Error()
	case err == nil && !equality.Semantic.DeepEqual(found.Spec, wanted.Spec):
		found.Spec = wanted.Spec
		err = policies("PUT").Name(wanted.Name).Body(found).Do(ctx).Error()
	}
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("provide the network policy of %s: %w", name, err)
	}
	return nil
}

// networkPolicy lets in only the workspace's own pods of this pool, and lets out
// all but what goes to a cloud's metadata service.
func (p *pool) networkPolicy() *networking.NetworkPolicy {
	ours := meta.LabelSelector{MatchLabels: map[string]string{poolLabel: p.site.Mark}}
	v4, v6 := &networking.IPBlock{CIDR: "0.0.0.0/0"}, &networking.IPBlock{CIDR: "::/0"}
	for _, network := range container.MetadataRanges {
		block := v4
		if strings.Contains(network, ":") {
			block = v6
		}
		block.Except = append(block.Except, network)
	}
	dns := intstr.FromInt32(dnsPort)
	return &networking.NetworkPolicy{
		ObjectMeta: meta.ObjectMeta{Name: "trainyard-" + p.shortMark(), Labels: p.poolLabels()},
		Spec: networking.NetworkPolicySpec{
			PodSelector: ours,
			PolicyTypes: []networking.PolicyType{networking.PolicyTypeIngress, networking.PolicyTypeEgress},
			Ingress:     []networking.NetworkPolicyIngressRule{{From: []networking.NetworkPolicyPeer{{PodSelector: &ours}}}},
			Egress: []networking.NetworkPolicyEgressRule{
				// Some plug-ins never match a pod by its address. Other workspaces' own policies keep this one out.
				{To: []networking.NetworkPolicyPeer{{IPBlock: v4}, {IPBlock: v6}, {NamespaceSelector: &meta.LabelSelector{}}}},
				// A node's DNS cache has a link-local address too.
				{Ports: []networking.NetworkPolicyPort{{Protocol: new(core.ProtocolUDP), Port: &dns}, {Protocol: new(core.ProtocolTCP), Port: &dns}}},
			},
		},
	}
}
