package docs_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/docs"
	"github.com/trainyard/trainyard/internal/manual"
	"github.com/trainyard/trainyard/jobspec"
)

func readPages(t *testing.T) []manual.Page {
	t.Helper()
	pages, err := manual.Read(os.DirFS(".."))
	if err != nil {
		t.Fatal(err)
	}
	return pages
}

func checkBlock(block manual.Block) error {
	switch block.Kind {
	case "sh run", "sh refused", "sh needs=cluster", "sh needs=root", "sh needs=service", "sh needs=terminal", "sh needs=source":
		return checkGoTests(block) // cmd/trainyard checks the commands, and e2e runs them
	case "yaml spec":
		return checkSpec(block.Text)
	case "yaml spec-keys":
		return checkSpec("name: example\ncommand: echo\n" + block.Text)
	case "yaml foreign":
		return yaml.Unmarshal([]byte(block.Text), new(map[string]any))
	case "json Problem":
		return decodeStrictly(block.Text, new(client.Problem))
	case "json Notification":
		return decodeStrictly(block.Text, new(client.Notification))
	case "yaml config", "yaml overlay", "go client", "python webhook", "text output":
		return nil // checked in cmd/trainyard, the Kubernetes engine and e2e
	case "text plain":
		if regexp.MustCompile(`(?m)^[\s$]*trainyard [a-z]`).MatchString(block.Text) {
			return errors.New("a block with commands must be sh")
		}
		return nil
	}
	return fmt.Errorf("the block is marked %q; fence it, and give it a mark from internal/manual", block.Kind)
}

func checkSpec(text string) error {
	_, err := jobspec.Parse([]byte(text))
	return err
}

func decodeStrictly(text string, into any) error {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into)
}

// checkGoTests finds the tests and benchmarks that a block names, since go test is content when there are none.
func checkGoTests(block manual.Block) error {
	calls, err := block.Calls()
	for _, call := range calls {
		if len(call) < 2 || call[0] != "go" || call[1] != "test" {
			continue
		}
		for i, word := range call[:len(call)-1] {
			prefix := map[string]string{"-run": "Test", "-bench": "Benchmark", "-fuzz": "Fuzz"}[word]
			if pattern, _, _ := strings.Cut(call[i+1], "/"); prefix != "" && pattern != "^$" {
				names := functionsOf(call, prefix)
				for one := range strings.SplitSeq(pattern, "|") {
					if !slices.ContainsFunc(names, regexp.MustCompile(one).MatchString) {
						err = errors.Join(err, fmt.Errorf("%s %s matches nothing", word, one))
					}
				}
			}
		}
	}
	return err
}

// functionsOf lists the test functions with a prefix, in the folders among the words.
func functionsOf(words []string, prefix string) (names []string) {
	declared := regexp.MustCompile(`(?m)^func (` + prefix + `\w+)`)
	for _, word := range words {
		files, _ := filepath.Glob(filepath.Join("..", word, "*_test.go")) // most words are no folder
		for _, file := range files {
			text, _ := os.ReadFile(file) // its functions are then missed
			for _, match := range declared.FindAllSubmatch(text, -1) {
				names = append(names, string(match[1]))
			}
		}
	}
	return names
}

func TestTheManualsBlocksAreMarkedAndValid(t *testing.T) {
	for _, page := range readPages(t) {
		for _, block := range page.Blocks {
			if err := checkBlock(block); err != nil {
				t.Errorf("%s: %v", block.Where, err)
			}
		}
	}
	for _, wrong := range []manual.Block{
		{Kind: "sh", Text: "true"},
		{Kind: "sh run", Text: "echo 'open"},
		{Kind: "sh needs=source", Text: "go test ./rbac -bench 'Decision|Missing'"},
		{Kind: "yaml spec", Text: "name: no-command"},
		{Kind: "yaml spec-keys", Text: "priority: 10"},
		{Kind: "json Problem", Text: `{"cause": 1}`},
		{Kind: "text plain", Text: "$ trainyard job list"},
	} {
		if checkBlock(wrong) == nil {
			t.Errorf("%q passes", wrong)
		}
	}
}

func checkLink(pages []manual.Page, from, link string) error {
	if strings.Contains(link, "://") {
		return nil
	}
	file, anchor, _ := strings.Cut(link, "#")
	target := from
	if file != "" {
		target = path.Join(path.Dir(from), file)
	}
	if _, err := os.Stat(filepath.Join("..", target)); err != nil || anchor == "" {
		return err
	}
	if !slices.ContainsFunc(pages, func(p manual.Page) bool { return p.Path == target && slices.Contains(p.Anchors, anchor) }) {
		return fmt.Errorf("%s has no heading #%s", target, anchor)
	}
	return nil
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	pages := readPages(t)
	var listed []string
	for _, page := range pages {
		for _, link := range page.Links {
			if err := checkLink(pages, page.Path, link.Text); err != nil {
				t.Errorf("%s: %v", link.Where, err)
			}
			if page.Path == "README.md" {
				listed = append(listed, link.Text)
			}
		}
	}
	for _, page := range pages {
		if page.Path != "README.md" && !slices.Contains(listed, page.Path) {
			t.Errorf("the README does not list %s", page.Path)
		}
	}
	for _, wrong := range []string{"missing.md", "logs.md#missing", "#missing"} {
		if checkLink(pages, "docs/spec.md", wrong) == nil {
			t.Errorf("%s passes", wrong)
		}
	}
}

// operations has the methods of each path of the OpenAPI file.
type operations map[string]map[string]json.RawMessage

// routeInText finds a path after a method, or one below /api/v1. Pages shorten a path's start to nothing, … or a capital.
var routeInText = regexp.MustCompile(`(?:\b(GET|POST|PUT|PATCH|DELETE) (?:…|[WJP]\b)?|^(?:…|[WJP]\b)|(/api/v1))(/[\w/{}$.-]*\w}?)`)

// check refuses a route that is not the end of one of the paths.
func (o operations) check(text string) (err error) {
	for _, match := range routeInText.FindAllStringSubmatch(text, -1) {
		method, written := strings.ToLower(match[1]), match[2]+match[3]
		known := strings.HasPrefix(written, "/runner/") // runners' routes are not in the file
		for route, methods := range o {
			if _, allowed := methods[method]; (allowed || method == "") && endsWith(route, written) {
				known = true
			}
		}
		if !known {
			err = errors.Join(err, fmt.Errorf("the API has no route like %s", match[0]))
		}
	}
	return err
}

// endsWith lets any word stand for a parameter, except the first that is written.
func endsWith(route, written string) bool {
	all, end := strings.Split(route, "/")[1:], strings.Split(written, "/")[1:]
	if len(end) > len(all) || all[len(all)-len(end)] != end[0] {
		return false
	}
	return slices.EqualFunc(all[len(all)-len(end):], end, func(theirs, ours string) bool { return theirs == ours || theirs[0] == '{' })
}

func TestTheManualsRoutesExist(t *testing.T) {
	var file struct{ Paths operations }
	if err := json.Unmarshal(docs.OpenAPI, &file); err != nil {
		t.Fatal(err)
	}
	for _, page := range readPages(t) {
		texts := page.Spans
		for _, block := range page.Blocks {
			texts = append(texts, manual.Text{Where: block.Where, Text: block.Text})
		}
		for _, text := range texts {
			if err := file.Paths.check(text.Text); err != nil {
				t.Errorf("%s: %v", text.Where, err)
			}
		}
	}
	for _, wrong := range []string{"/api/v1/jobs", "PUT /api/v1/login", "POST …/jobs/{id}/pause", "J/log", "GET /missing"} {
		if file.Paths.check(wrong) == nil {
			t.Errorf("%s passes", wrong)
		}
	}
}
