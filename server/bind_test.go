package server

import (
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/trainyard/trainyard/service"
)

type sample struct {
	Name  string    `json:"name" form:"name" binding:"required"`
	Limit int       `json:"limit" form:"limit"`
	On    *bool     `json:"on"`
	From  time.Time `json:"from" form:"from"`
	Tags  []string  `json:"tags" form:"tag"`
	Parts []struct {
		Size int `json:"size"`
	} `json:"parts"`
}

func bindSample(bind func(*gin.Context, any) error, query, body string) string {
	c, _ := gin.CreateTestContext(httptest.NewRecorder())
	c.Request = httptest.NewRequest("POST", "/?"+query, strings.NewReader(body))
	var s sample
	if err := bind(c, &s); err != nil {
		return fmt.Sprint(service.Explain(err).Status, " ", err)
	}
	return fmt.Sprintf("%s %d %t %d %v %v", s.Name, s.Limit, s.On != nil, s.From.Year(), s.Tags, s.Parts)
}

func TestBindJSON(t *testing.T) {
	const invalid = "422 the request is not valid: "
	for body, want := range map[string]string{
		`{"name":"a","limit":2,"on":false,"from":"2026-01-02T03:04:05Z","tags":["x"],"parts":[{"size":3}]}`: "a 2 true 2026 [x] [{3}]",

		"\ufeff {\"name\": \"a\", \"on\": null}\r\n": "a 0 false 1 [] []",
		`{"nmae":"a","limit":1.5,"on":"yes","tags":"x","parts":[{"Size":1},7]}`: invalid +
			"nmae is not a known key; did you mean name?; limit must be a whole number; on must be true or false; " +
			"tags must be a list, each item a string; parts[0].Size is not a known key; did you mean size?; " +
			"parts[1] must be an object; name is required",
		`{"name":"a","name":"b"}`: invalid + "name is given twice",
		`{"name":null}`:           invalid + "name is required",
		`{"name":"a","zebra":1}`:  invalid + "zebra is not a known key; the keys are from, limit, name, on, parts, tags",
		``:                        "400 the body must be a JSON object",
		`name=a`:                  "400 the body must be a JSON object",
		`{"name":"a"} {}`:         "400 the body is not valid JSON: invalid character '{' after top-level value",
		"{\"name\":\"\xff\"}":     "400 the body must be UTF-8 text",
	} {
		if got := bindSample(bindJSON, "", body); got != want {
			t.Errorf("%s:\n got %s\nwant %s", body, got, want)
		}
	}
	if got := bindSample(bindJSON, "", `{"name":"a","tags":[`+strings.Repeat("1,", 10000)+`1]}`); strings.Count(got, "tags[") != maxProblems {
		t.Errorf("a huge wrong body gave %d bytes of problems", len(got))
	}
}

func TestBindQuery(t *testing.T) {
	for query, want := range map[string]string{
		"name=a&limit=2&tag=x&tag=y&from=2026-01-02T03:04:05.5Z&unrelated=1": "a 2 false 2026 [x y] []",

		"limit=&from=": " 0 false 1 [] []",
		"limit=many&from=today&name=a&name=b&tags=x": "400 the query is not valid: from must be a time such as 2026-01-31T09:30:00Z; " +
			"limit must be a whole number; name is given twice; tags is not a known key; did you mean tag?",
		"name=100%": `400 the query cannot be read; percent-encode its values: invalid URL escape "%"`,
	} {
		if got := bindSample(bindQuery, query, ""); got != want {
			t.Errorf("%s:\n got %s\nwant %s", query, got, want)
		}
	}
}
