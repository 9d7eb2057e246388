package kubernetes

import (
	"encoding/json"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"
	"testing"

	core "k8s.io/api/core/v1"
	networking "k8s.io/api/networking/v1"

	"github.com/trainyard/trainyard/e2e/testbed"
	"github.com/trainyard/trainyard/runner/wire/wiretest"
	"github.com/trainyard/trainyard/scheduler/engine"
	"github.com/trainyard/trainyard/scheduler/engine/enginetest"
)

func TestOnACluster(t *testing.T) {
	cluster := testbed.Kubernetes(t)
	if cluster == nil {
		return
	}
	// One group after the other, since the suite's pods ask for most of a small node.
	t.Run("conformance", func(t *testing.T) { conforms(t, cluster) })
	t.Run("cases", func(t *testing.T) {
		for name, test := range map[string]func(*testing.T, *testbed.Cluster){
			"nodes and races":      nodesAndRaces,
			"pods":                 podsAreConfined,
			"network policy":       policyIsKept,
			"refusals":             admissionRefuses,
			"evictions":            evictionsAndDeletions,
			"server away":          serverIsOutOfReach,
			"findings":             findingsExplain,
			"mounts":               mountsKeepToTheRules,
			"optional mounts":      optionalMountsAreLeftOut,
			"forbidden mounts":     forbiddenMountsAreLeftOut,
			"claims and retention": outputsOnAClaim,
			"images":               imagesFromARegistry,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(t, cluster)
			})
		}
	})
}

func conforms(t *testing.T, cluster *testbed.Cluster) {
	processes := func(t *testing.T) []string { return strings.Split(cluster.OnNode(t, "ps -o pid,args"), "\n") }
	enginetest.Run(t, func(t *testing.T) enginetest.Bed {
		t.Parallel()
		r := prepare(t, cluster)
		if r.given.OutputPath = cluster.Dir; cluster.Bed != nil {
			r.given.ServerOutputPath = cluster.Dir
		}
		return enginetest.Bed{
			Processes: processes,
			Open: func(*testing.T) (engine.Engine, net.Listener, func()) {
				listener := r.reopen()
				return r.pool, listener, r.abandon
			},
			KillRunner: func(t *testing.T, attemptID int64, instance string) {
				for _, pod := range r.podsOf(engine.Attempt{ID: attemptID}) {
					for _, line := range processes(t) {
						if pod.Spec.Hostname == instance && strings.HasSuffix(line, strings.Join(pod.Spec.Containers[0].Command, " ")) {
							cluster.OnNode(t, "kill -9 "+strings.Fields(line)[0])
							return
						}
					}
				}
				t.Fatal("the runner is not among the node's processes")
			},
		}
	})
}

func podsAreConfined(t *testing.T, cluster *testbed.Cluster) {
	r := newRig(t, cluster, func(s *Settings) {
		s.Env, s.LockedMemory = map[string]string{"NCCL_DEBUG": "WARN"}, true
		s.PodOverlay = "metadata: {labels: {team: ml}}\nspec: {containers: [{name: job, env: [{name: FROM_OVERLAY, value: here}]}]}"
	})
	r.job.Name = "1_My.Job" + strings.Repeat("x", 80)
	attempt, runners := r.plan(1, `echo "$NCCL_DEBUG $FROM_OVERLAY [$CUDA_VISIBLE_DEVICES] $NVIDIA_VISIBLE_DEVICES"
		find /secret /.trainyard-*/boot /var/run/secrets -type f 2>/dev/null
		echo "locks memory: $((0x$(awk '/CapEff/ {print $2}' /proc/self/status) >> 14 & 1))"
		df -m /dev/shm | awk 'NR == 2 {print $2}'`)
	r.begin(attempt)
	expectText(t, runners[0], "WARN here [] void", "locks memory: 1", "256")

	pod := r.podsOf(attempt)[0]
	text, err := json.Marshal(pod)
	check(t, err)
	if strings.Contains(string(text), runners[0].Token) || pod.Labels["team"] != "ml" || pod.Annotations[jobNameNote] != r.job.Name {
		t.Errorf("the pod is %s", text)
	}
	left := func() string {
		return cluster.Kubectl(t, "get", "-n", r.namespace(), "pods,secrets,services", "-o", "name")
	}
	expectWords(t, left(), "pod/", "secret/", "service/")
	r.end(attempt)
	wiretest.Eventually(t, "the attempt's objects to go", func() bool { return left() == "" })
}

// The policy is only read back: the bed's network plug-in does not enforce it.
func policyIsKept(t *testing.T, cluster *testbed.Cluster) {
	r := newRig(t, cluster, nil)
	for _, tampered := range []bool{false, true} {
		if tampered {
			cluster.Kubectl(t, "patch", "-n", r.namespace(), "networkpolicy", r.networkPolicy().Name, "--type=merge", "-p", `{"spec": {"ingress": [{}]}}`)
		}
		attempt, _ := r.plan(1, "true")
		r.begin(attempt)
		var list networking.NetworkPolicyList
		check(t, json.Unmarshal([]byte(cluster.Kubectl(t, "get", "-n", r.namespace(), "networkpolicies", "-o", "json")), &list))
		policy := list.Items[0].Spec
		if r.podsOf(attempt)[0].Labels[poolLabel] != policy.PodSelector.MatchLabels[poolLabel] || len(policy.PolicyTypes) != 2 {
			t.Errorf("the policy does not cover the pod: %v", &policy)
		}
		if in := policy.Ingress; len(in) != 1 || len(in[0].From) != 1 || in[0].From[0].NamespaceSelector != nil || in[0].From[0].IPBlock != nil {
			t.Errorf("it lets in more than the namespace: %v", in)
		}
		if to := policy.Egress[0].To; !slices.Contains(to[0].IPBlock.Except, "169.254.0.0/16") || !slices.Contains(to[1].IPBlock.Except, "fd00:ec2::/32") {
			t.Errorf("it lets out too much: %v", to)
		}
		r.end(attempt)
	}
}

func admissionRefuses(t *testing.T, cluster *testbed.Cluster) {
	r := newRig(t, cluster, func(s *Settings) { s.HostNetwork = true })
	cluster.Apply(t, fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {pod-security.kubernetes.io/enforce: baseline}}}", r.namespace()))
	attempt, _ := r.plan(2, "true")
	r.expectRefusal(attempt, engine.Refused, "PodSecurity", "hostNetwork")

	cluster.Kubectl(t, "label", "namespace", r.namespace(), "pod-security.kubernetes.io/enforce-")
	attempt, runners := r.plan(1, "ip -o address | grep -c ' "+r.podAddressOfNode()+"/'")
	r.begin(attempt)
	expectText(t, runners[0], "1")
	r.end(attempt)
}

func (r *rig) podAddressOfNode() string {
	return r.cluster.Kubectl(r.t, "get", "-n", r.cluster.Name, "pod/observer", "-o", "jsonpath={.status.hostIP}")
}

func evictionsAndDeletions(t *testing.T, cluster *testbed.Cluster) {
	r := newRig(t, cluster, nil)
	attempt, runners := r.plan(2, "echo up; sleep 600")
	r.begin(attempt)
	runners[1].AwaitLine(t, "up")
	r.await(attempt, "the pods to run", func(held engine.Held) bool { return held.Pending == nil })
	victim := podName(r.serviceName(attempt), "worker-1")
	check(t, r.api.core.Post().Namespace(r.namespace()).Resource("pods").Name(victim).SubResource("eviction").SetHeader("Content-Type", "application/json").
		Body(fmt.Appendf(nil, `{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": %q}}`, victim)).Do(t.Context()).Error())
	if fault, err := r.Examine(t.Context(), attempt.ID); err != nil || fault == nil || fault.Instance != "worker-1" {
		t.Errorf("right after the eviction: %+v, %v", fault, err)
	}
	r.awaitFault(attempt, engine.Preempted, "evicted")

	// A new server knows only what the cluster still has.
	wiretest.Eventually(t, "the pod to go", func() bool { return len(r.podsOf(attempt)) == 1 })
	r.abandon()
	r.serve()
	r.awaitFault(attempt, engine.Preempted, "deleted")
	r.begin(attempt)
	if pods := r.podsOf(attempt); len(pods) != 1 || pods[0].Status.Phase != core.PodRunning {
		t.Errorf("a repeated start left %d pods", len(pods))
	}
	if list, err := newRig(t, cluster, nil).List(t.Context()); len(list) > 0 || err != nil {
		t.Errorf("another pool holds %+v, %v", list, err)
	}
	r.end(attempt)
}

func serverIsOutOfReach(t *testing.T, cluster *testbed.Cluster) {
	r := prepare(t, cluster)
	check(t, r.reopen().Close())
	attempt, _ := r.plan(1, "true")
	r.begin(attempt)
	r.awaitPending(attempt, "fetching the runner from http://"+r.address)
	r.site.Runner = func(string) (engine.Program, error) { return engine.Program{SHA256: "of the next release"}, nil }
	r.awaitFault(attempt, engine.LostRace, "upgraded")
	r.end(attempt)
}

func findingsExplain(t *testing.T, cluster *testbed.Cluster) {
	cluster.Kubectl(t, "create", "serviceaccount", "-n", cluster.Name, "nobody")
	withToken := func(token string) func(*Settings) {
		return func(s *Settings) {
			s.Kubeconfig = regexp.MustCompile(`(?s)\n  user:.*`).ReplaceAllString(s.Kubeconfig, "\n  user: {token: "+token+"}")
		}
	}
	closed, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	check(t, closed.Close())
	replace := func(pattern, by string) func(*Settings) {
		return func(s *Settings) { s.Kubeconfig = regexp.MustCompile(pattern).ReplaceAllString(s.Kubeconfig, by) }
	}
	for _, c := range []struct {
		change       func(*Settings)
		check, words string
	}{
		{nil, "", ""},
		{withToken("wrong"), "connection", "does not know the kubeconfig's user"},
		{replace(`server: .*`, "server: https://"+closed.Addr().String()), "connection", "connection refused"},
		{replace(`certificate-authority-data: .*`, ""), "connection", "Put the cluster's CA"},
		{withToken(cluster.Kubectl(t, "create", "token", "-n", cluster.Name, "nobody")), "rights", "create pods"},
		{func(s *Settings) { s.NodeSelector = "no=such" }, "nodes", "0 of 0"},
	} {
		findings := newRig(t, cluster, c.change).Test(t.Context())
		var first engine.Finding
		if at := slices.IndexFunc(findings, func(f engine.Finding) bool { return f.Result == engine.Fail }); at >= 0 {
			first = findings[at]
		}
		if first.Check != c.check || !strings.Contains(first.Detail+first.Remedy, c.words) {
			t.Errorf("want %q to fail with %q, got %+v", c.check, c.words, findings)
		}
	}
}
