package server

import (
	"strings"
	"testing"
)

func TestAssetRoutesNeverRepeatAValue(t *testing.T) {
	s := newSite(t, Config{})
	const w = "/api/v1/workspaces/default"
	for _, step := range [][4]string{
		{"POST", w + "/assets/secrets", `{"name": "A", "value": "hunter2"}`, "201"},
		{"POST", w + "/assets/secrets", `{"name": "A", "value": "hunter2"}`, "409 name_taken"},
		{"PATCH", w + "/assets/secrets/A", `{"value": "hunter2\u0000"}`, "422 invalid"},
		{"GET", w + "/assets/secrets", "", "200"},
		{"GET", w + "/assets/images/A", "", "404 not_found"},
		{"GET", w + "/assets/models", "", "404 not_found"},
		{"POST", w + "/assets/code", `{"name": "r", "url": "https://me:hunter2@example.com/a"}`, "422 invalid"},
		{"POST", w + "/assets/code", `{"name": "r", "url": "https://example.com/a", "token": "hunter2"}`, "201"},
		{"POST", "/api/v1/storage", `{"name": "s", "kind": "pvc", "source": "claim", "mount_path": "/mnt/s"}`, "201"},
		{"PUT", w + "/storage/s", `{}`, "200"},
		{"POST", w + "/assets/datasets", `{"name": "A", "path": "."}`, "201"},
		{"POST", w + "/assets/secrets/A/versions", `{"path": "v2"}`, "404 not_found"},
		{"POST", w + "/assets/datasets/A/versions", `{"path": "v2"}`, "201"},
		{"PATCH", w + "/defaults", `{"secrets": ["A"]}`, "200"},
		{"DELETE", w + "/storage/s", "", "409 in_use"},
		{"DELETE", w + "/storage/s?force=true", "", "204"},
		{"DELETE", w + "/assets/secrets/A", "", "204"},
	} {
		reply := s.send(step[0], step[1], step[2])
		if got := statusAndCode(reply); got != step[3] || strings.Contains(reply.Body.String()+s.log.String(), "hunter2") {
			t.Errorf("%v: got %s %s", step, got, reply.Body)
		}
	}
}
