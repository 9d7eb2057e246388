package kubernetes

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"

	authorization "k8s.io/api/authorization/v1"
	core "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/version"

	"github.com/trainyard/trainyard/scheduler/engine"
)

// right is something that the engine does. The chart's ClusterRole grants these, which a test checks.
type right struct {
	group, resource, verbs string
	everywhere             bool
}

var rights = []right{
	{"", "nodes", "list watch", true},
	{"", "pods", "list watch", true},
	{"", "services", "list watch", true},
	{"", "events", "list watch", true},
	{"", "namespaces", "get create", true},
	{"", "pods", "get create delete", false},
	{"", "services", "get create patch delete", false},
	{"", "secrets", "create", false},
	{"", "persistentvolumeclaims", "get", false},
	{"networking.k8s.io", "networkpolicies", "get create update", false},
}

// Test implements engine.Tester. It changes nothing in the cluster.
func (p *pool) Test(ctx context.Context) []engine.Finding {
	findings := []engine.Finding{p.testConnection(ctx)}
	if findings[0].Result == engine.Fail {
		return findings
	}
	findings = append(findings, p.testRights(ctx))
	findings = append(findings, p.testNodes(ctx)...)
	return append(findings, p.testRunnerURL(), p.testOutput(), p.testIsolation())
}

func (p *pool) testConnection(ctx context.Context) engine.Finding {
	var info version.Info
	text, err := p.api.core.Get().AbsPath("/version").SetHeader("Accept", "application/json").MaxRetries(0).Do(ctx).Raw()
	if err == nil && (json.Unmarshal(text, &info) != nil || info.GitVersion == "") {
		err = errors.New("it did not answer as Kubernetes does")
	}
	if err == nil {
		// Anyone may ask for the version, but only someone known may ask about rights.
		_, err = p.may(ctx, right{resource: "nodes", everywhere: true}, "list")
	}
	finding := engine.Finding{Check: "connection", Result: engine.Fail, Detail: fmt.Sprintf("%s: %v", p.api.host, err)}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case err == nil:
		finding.Result, finding.Detail = engine.Pass, fmt.Sprintf("%s is Kubernetes %s", p.api.host, info.GitVersion)
	case apierrors.IsUnauthorized(err), apierrors.IsForbidden(err):
		finding.Remedy = "The cluster does not know the kubeconfig's user. Give it a token or a certificate that has not expired."
	case untrusted:
		finding.Remedy = "Put the cluster's CA in the kubeconfig as certificate-authority-data, and use a name that its certificate has."
	default:
		finding.Remedy = "Check the kubeconfig's server address, and that Trainyard's server can reach it."
	}
	return finding
}

func (p *pool) may(ctx context.Context, r right, verb string) (bool, error) {
	asked := &authorization.ResourceAttributes{Group: r.group, Resource: r.resource, Verb: verb}
	if !r.everywhere {
		asked.Namespace = p.namespaceOf(engine.Job{Workspace: "default"})
	}
	review := &authorization.SelfSubjectAccessReview{Spec: authorization.SelfSubjectAccessReviewSpec{ResourceAttributes: asked}}
	err := p.api.authorization.Post().Resource("selfsubjectaccessreviews").Body(review).Do(ctx).Into(review)
	return review.Status.Allowed, err
}

func (p *pool) testRights(ctx context.Context) engine.Finding {
	var missing []string
	for _, r := range rights {
		for verb := range strings.FieldsSeq(r.verbs) {
			allowed, err := p.may(ctx, r, verb)
			if err != nil {
				return engine.Finding{Check: "rights", Result: engine.NotChecked, Detail: err.Error(), Remedy: "Test the pool again."}
			}
			if !allowed {
				missing = append(missing, verb+" "+r.resource)
			}
		}
	}
	if len(missing) > 0 {
		return engine.Finding{
			Check: "rights", Result: engine.Fail, Detail: "The pool's user may not " + strings.Join(missing, ", "),
			Remedy: "Bind it to the ClusterRole of Trainyard's Helm chart, or grant these rights.",
		}
	}
	return engine.Finding{Check: "rights", Result: engine.Pass, Detail: "The pool's user has every right that it needs"}
}

func (p *pool) testNodes(ctx context.Context) (findings []engine.Finding) {
	var nodes core.NodeList
	if err := p.api.list(ctx, "nodes", "", p.settings.NodeSelector, &nodes); err != nil {
		return []engine.Finding{{Check: "nodes", Result: engine.Fail, Detail: err.Error(), Remedy: "Let the pool's user list nodes."}}
	}
	var usable, gpus int64
	for i, node := range nodes.Items {
		if why := p.whyUnavailable(&nodes.Items[i]); why != "" {
			findings = append(findings, engine.Finding{
				Check: "node", Node: node.Name, Result: engine.Warn, Detail: "It takes no work: " + why,
				Remedy: "Mend that, or leave the node out with node_selector.",
			})
			continue
		}
		usable, gpus = usable+1, gpus+p.amountsIn(node.Status.Allocatable).gpus
	}
	summary := engine.Finding{
		Check: "nodes", Result: engine.Pass, Detail: fmt.Sprintf("%d of %d selected nodes take work, with %d GPUs", usable, len(nodes.Items), gpus),
	}
	switch {
	case usable == 0:
		summary.Result, summary.Remedy = engine.Fail, "Compare node_selector with kubectl get nodes --show-labels, and tolerations with the nodes' taints."
	case gpus == 0:
		summary.Result = engine.Warn
		summary.Remedy = fmt.Sprintf("No node offers %s. Install the GPUs' device plug-in, or set gpu_resource.", p.settings.GPUResource)
	}
	return append([]engine.Finding{summary}, findings...)
}

func (p *pool) testRunnerURL() engine.Finding {
	finding := engine.Finding{
		Check: "runner address", Result: engine.NotChecked, Detail: "Pods will reach the server at " + p.site.RunnerURL,
		Remedy: "Run a job to see that they can: it says so while it waits for the runner.",
	}
	parsed, err := url.Parse(p.site.RunnerURL)
	if err != nil {
		parsed = &url.URL{}
	}
	address, _ := netip.ParseAddr(parsed.Hostname()) // a name is no address
	if parsed.Hostname() == "" || address.IsUnspecified() || p.site.RunnerOnLoopback() && !p.settings.HostNetwork {
		finding.Result, finding.Detail = engine.Fail, fmt.Sprintf("A pod cannot reach the server at %q", p.site.RunnerURL)
		finding.Remedy = "Start the server with --runner-url, set to an address that pods can reach."
	}
	return finding
}

func (p *pool) testOutput() engine.Finding {
	if root := p.OutputRoot(); root != "" {
		return engine.Finding{Check: "output", Result: engine.NotChecked, Detail: "Output folders go to " + root, Remedy: "Run a job to see that the nodes can mount it."}
	}
	return engine.Finding{
		Check: "output", Result: engine.Warn, Detail: "The pool has no storage for output folders, so checkpoints end with their pods",
		Remedy: "Set output_path or output_claim.",
	}
}

func (p *pool) testIsolation() engine.Finding {
	if p.settings.HostNetwork {
		return engine.Finding{
			Check: "network policy", Result: engine.Warn, Detail: "No network policy applies to pods on the host's network",
			Remedy: "Open the pool only to workspaces that may reach each other, and the nodes' cloud credentials.",
		}
	}
	return engine.Finding{
		Check: "network policy", Result: engine.NotChecked, Detail: "Each workspace's namespace gets one, which only the cluster's network plug-in can enforce",
		Remedy: "Check that yours enforces NetworkPolicy, as Calico and Cilium do.",
	}
}
