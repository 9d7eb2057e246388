package e2e

import (
	"encoding/json"
	"maps"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/e2e/testbed"
	"github.com/trainyard/trainyard/jobspec"
)

// startServerForDocker starts a server that the Docker bed's containers can
// reach. Call it after testbed.EnterDocker.
func startServerForDocker(t *testing.T, options ...serverOption) *server {
	t.Helper()
	listener, err := net.Listen("tcp", testbed.DockerLAN+":0")
	check(t, err)
	// The harness's servers listen on loopback, so runners come by a proxy.
	var target atomic.Pointer[url.URL]
	target.Store(&url.URL{})
	proxy := &http.Server{Handler: &httputil.ReverseProxy{
		Transport:    &http.Transport{},
		Rewrite:      func(r *httputil.ProxyRequest) { r.SetURL(target.Load()) },
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	}}
	go func() { _ = proxy.Serve(listener) }()
	t.Cleanup(func() { _ = proxy.Close() })
	s := startServer(t, append(options, withFlags("--runner-url", "http://"+listener.Addr().String()))...)
	address, err := url.Parse(s.url)
	check(t, err)
	target.Store(address)
	return s
}

// addDockerPool adds a pool of the bed's two hosts, with changes to its
// settings, and opens all 16 GPUs to the workspace default.
func (s *server) addDockerPool(bed *testbed.Docker, name string, changes map[string]any) {
	s.t.Helper()
	settings := bed.Settings(s.t)
	maps.Copy(settings, changes)
	body, err := json.Marshal(map[string]any{"name": name, "engine": "docker", "settings": settings})
	check(s.t, err)
	s.admin.call("POST", "/api/v1/pools", string(body)).expect(201)
	s.admin.call("PUT", "/api/v1/workspaces/default/quotas/"+name, `{"gpus": 16}`).expect(200)
	eventually(s.t, "both hosts", func() bool {
		nodes := s.nodesOf(name)
		return len(nodes) == 2 && !slices.ContainsFunc(nodes, func(node client.Node) bool { return node.Unavailable != "" })
	})
}

func (s *server) nodesOf(pool string) []client.Node {
	s.t.Helper()
	found, err := s.admin.Pool(s.t.Context(), pool)
	check(s.t, err)
	return found.Nodes
}

// onDocker sends a spec to a pool. Instances with more than 4 GPUs each land on different hosts.
func onDocker(pool string, spec jobspec.Spec) jobspec.Spec {
	spec.Pool = pool
	return spec
}
