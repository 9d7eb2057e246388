package cli

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/docs"
)

//go:embed testdata/commands.txt
var commandsOfOperations string

// withoutCommand gives the reason why no command sends an operation, or one of its parameters.
var withoutCommand = map[string]string{
	"getHealth": "for probes", "getReadiness": "for probes", "getServerMetrics": "for Prometheus",
	"getOpenAPI": "describes the API", "getAPIDocs": "describes the API",
	"refreshSession":          "every command renews its token by itself",
	"convertJobFile":          "`job convert` reads the file itself",
	"planStorage":             "`storage plan` calculates by itself",
	"exportGPUHours":          "`gpu-hours --csv` writes the same file from getGPUHours",
	"exportWorkspaceGPUHours": "`gpu-hours --csv` writes the same file from getWorkspaceGPUHours",

	"login device_token":           "sent from the second sign-in on",
	"getJob wait":                  "`job wait` sends it, unasked",
	"getArray wait":                "`job wait` sends it, unasked",
	"createServiceToken workspace": "a service account has only one",
	"changeAsset name":             "refused: an asset keeps its name",
	"changeAsset path":             "refused: `dataset add-version` gives a new one",
	"changeAsset storage":          "refused: `dataset add-version` gives a new one",
}

// unaskedParameters are for pages, and for files that commands read into a spec themselves.
var unaskedParameters = map[string][]string{
	"":          {"cursor", "limit"},
	"submitJob": {"format", "file_name", "pool", "code", "command", "ignore_image"},
	"dryRunJob": {"format", "file_name", "pool", "code", "command", "ignore_image"},
}

// operation is one of the API's, with the names in its query and its body.
type operation struct {
	route      string
	parameters []string
}

func apiOperations(t *testing.T) map[string]operation {
	var spec struct {
		Paths map[string]map[string]struct {
			OperationID string
			Parameters  []struct{ Name, In string }
			RequestBody struct {
				Content map[string]struct {
					Schema struct {
						Ref string `json:"$ref"`
					}
				}
			}
		}
		Components struct {
			Schemas map[string]struct{ Properties map[string]any }
		}
	}
	if err := json.Unmarshal(docs.OpenAPI, &spec); err != nil {
		t.Fatal(err)
	}
	operations := map[string]operation{}
	for pattern, methods := range spec.Paths {
		for method, described := range methods {
			o := operation{route: strings.ToUpper(method) + " " + pattern}
			for _, parameter := range described.Parameters {
				if parameter.In == "query" {
					o.parameters = append(o.parameters, parameter.Name)
				}
			}
			// A job file gives every key of a spec.
			if schema := path.Base(described.RequestBody.Content["application/json"].Schema.Ref); !strings.HasSuffix(schema, "Spec") {
				o.parameters = slices.AppendSeq(o.parameters, maps.Keys(spec.Components.Schemas[schema].Properties))
			}
			operations[described.OperationID] = o
		}
	}
	return operations
}

// cannedAnswers take a command as far as its later calls. All other answers are {}.
var cannedAnswers = map[string]string{
	"getMe":           `{"username": "ada"}`,
	"getJob":          `{"id": 1, "workspace": "w", "attempt": 1, "state": "succeeded", "actions": ["` + string(client.ActionTakeStacks) + `"]}`,
	"getPool":         `{"engine": "e"}`,
	"listEngines":     `{"engines": [{"name": "e", "settings": [{"name": "a", "type": "` + string(client.SettingText) + `"}]}]}`,
	"listMaintenance": `{"maintenance": [{"id": 1, "pool": "p"}]}`,
	"planMaintenance": `{"id": 1, "pool": "p"}`,
	"getTemplate":     `{"id": 1}`,
}

// parametersSent runs a call against a stand-in for the server, until it sends the operation.
func parametersSent(t *testing.T, operations map[string]operation, wanted, call string) (sent []string) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var mu sync.Mutex
	reached := false
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		id := operationOf(operations, r)
		body, _ := io.ReadAll(r.Body)
		switch {
		case id == wanted:
			var fields map[string]any
			_ = json.Unmarshal(body, &fields) // not every body is JSON
			reached, sent = true, slices.AppendSeq(slices.Collect(maps.Keys(r.URL.Query())), maps.Keys(fields))
			stop()
			w.WriteHeader(http.StatusTeapot)
		case id == "findMissingChunks":
			_, _ = w.Write(body) // all are missing
		case id == "downloadOutput":
			w.WriteHeader(http.StatusConflict)
		case cannedAnswers[id] != "":
			_, _ = io.WriteString(w, cannedAnswers[id])
		default:
			_, _ = io.WriteString(w, "{}")
		}
	}))
	if err := (savedLogin{URL: server.URL, Token: "t", Workspace: "w"}).save(); err != nil {
		t.Fatal(err)
	}
	var said bytes.Buffer
	(&app{stdin: strings.NewReader("old\nnew\n"), stdout: io.Discard, stderr: &lockedWriter{w: &said}}).execute(ctx, strings.Fields(call))
	server.Close()
	if !reached {
		t.Errorf("`trainyard %s` does not send %s: %s", call, wanted, &said)
	}
	return sent
}

// operationOf prefers the route with the fewest placeholders, as the server does.
func operationOf(operations map[string]operation, r *http.Request) (found string) {
	asked, fewest := strings.Split(r.Method+" "+r.URL.Path, "/"), 0
	for id, o := range operations {
		matches := slices.EqualFunc(strings.Split(o.route, "/"), asked, func(part, got string) bool { return part == got || strings.HasPrefix(part, "{") })
		if placeholders := strings.Count(o.route, "{"); matches && (found == "" || placeholders < fewest) {
			found, fewest = id, placeholders
		}
	}
	return found
}

func TestEveryOperationAndParameterHasACommand(t *testing.T) {
	forgetLogin(t)
	t.Chdir(t.TempDir())
	if err := errors.Join(os.WriteFile("file", []byte("text"), 0o600), os.WriteFile("job.yaml", []byte("name: a\ncommand: b\n"), 0o600),
		os.WriteFile("script", []byte("#!/bin/sh\n#SBATCH -N 1\ntrue\n"), 0o600)); err != nil {
		t.Fatal(err)
	}
	operations, sent := apiOperations(t), map[string][]string{}
	for line := range strings.Lines(commandsOfOperations) {
		if id, call, _ := strings.Cut(strings.TrimSpace(line), " "); id != "#" {
			sent[id] = append(sent[id], parametersSent(t, operations, id, call)...)
		}
	}
	excused := maps.Clone(withoutCommand)
	lacks := func(what string) {
		if excused[what] == "" {
			t.Errorf("no command sends %s; write one, and add its call to testdata/commands.txt", what)
		}
		delete(excused, what)
	}
	for id, o := range operations {
		if _, called := sent[id]; !called {
			lacks(id)
			continue
		}
		for _, parameter := range o.parameters {
			if !slices.Contains(slices.Concat(sent[id], unaskedParameters[""], unaskedParameters[id]), parameter) {
				lacks(id + " " + parameter)
			}
		}
	}
	for what := range excused {
		t.Errorf("%s needs no excuse any more", what)
	}
}
