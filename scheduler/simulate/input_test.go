package simulate

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/scheduler/plan"
)

const (
	nodesHeader = "name,cpus,memory_mib,gpus,gpu_type\n"
	jobsHeader  = "name,submit,duration,replicas,cpus,memory_mib,gpus"
)

func TestNodesAreReadAsSpreadsheetsSaveThem(t *testing.T) {
	const clean = nodesHeader + "né,1.5,1048576,8,A100\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, ",", "\t"))
	if err != nil {
		t.Fatal(err)
	}
	want := []plan.Node{{Name: "né", CPUs: 1500, Memory: jobspec.TiB, GPUs: 8, GPUType: "A100", Labels: map[string]string{DomainLabel: ""}}}
	for name, text := range map[string]string{
		"clean":                clean,
		"mark and CRLF":        "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16 with tabs":     utf16,
		"Windows-1252":         strings.ReplaceAll(clean, "é", "\xe9"),
		"decimal comma":        "sep=;\nname;cpus;memory_mib;gpus;gpu_type\nné;1,5;1.048.576;8,0;A100",
		"title and empty rows": "Our nodes,,\n\n" + strings.ReplaceAll(clean, "\n", "\n,,,,\n"),
		"other columns":        "GPU Type,Notes,GPUs,Memory (MiB),CPUs,Name\nA100,\"new, fast\",8,\"1,048,576\", 1.5 ,né\n",
		"wide digits, spaces":  nodesHeader + "né,１.５,1\u00a0048\u00a0576,８,A100\n",
		"code fence":           "```csv\n" + clean + "```\n",
	} {
		if got, err := ReadNodes(strings.NewReader(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestWrongNodesAreRefusedWithTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                                        "no header row",
		nodesHeader:                               "no node",
		"PK\x03\x04":                              "save the sheet as CSV",
		"name,cpus,gpus\n":                        "memory_mib",
		"name,cpus,memory_mib,gpus,gpu_typ\n":     "did you mean gpu_type",
		nodesHeader + "a,1,1,1\na,1,1,1":          `line 3: name is "a", as on line 2`,
		nodesHeader + "a,NaN,1,1":                 `line 2: cpus is "NaN"`,
		nodesHeader + "a,-1,1,1":                  `line 2: cpus is "-1"`,
		nodesHeader + "a,1,1,1.5":                 "whole number",
		nodesHeader + "a,1,1e30,1":                "must be at most",
		nodesHeader + "a,1,5,1024,8,A100":         "has 6 cells",
		nodesHeader + "a,1,\"65,536\",1":          "thousands separators",
		nodesHeader + "a,1,1,1\nTotal,1,1,1\n\n":  "line 3: looks like a row of sums",
		"name;cpus;memory_mib;gpus\na;1;65.536;1": "thousands separators",
	} {
		if _, err := ReadNodes(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestJobsAndQuotasAreRead(t *testing.T) {
	jobs, err := ReadJobs(strings.NewReader(jobsHeader + ",gpu_types,workspace,priority,max_duration,preemptible\na,1.5,60,2,4,512,0.25,A10|T4,nlp,7,90,TRUE\nb,0,1,1,0,0,0\n"))
	want := []Job{
		{Name: "a", Workspace: "nlp", Submit: 1500 * time.Millisecond, Duration: time.Minute, MaxDuration: 90 * time.Second, Priority: 7, Preemptible: true,
			Group: plan.Group{Count: 2, Shape: plan.Shape{Resources: plan.Resources{GPUs: 250, CPUs: 4000, Memory: 512 * jobspec.MiB}, GPUTypes: "A10|T4", Exact: true}}},
		{Name: "b", Workspace: "default", Duration: time.Second, Priority: 1, Group: plan.Group{Count: 1, Shape: plan.Shape{Exact: true}}},
	}
	if err != nil || !reflect.DeepEqual(jobs, want) {
		t.Errorf("got %+v, %v", jobs, err)
	}
	_, err = ReadJobs(strings.NewReader(jobsHeader + ",priority\na,0,1,0,1,1,1.5,10\n"))
	for _, column := range []string{"replicas", "gpus", "priority"} {
		if err == nil || !strings.Contains(err.Error(), "line 2: "+column) {
			t.Errorf("got %v, want a problem with %s", err, column)
		}
	}

	quotas, err := ReadQuotas(strings.NewReader("workspace,gpus,max_gpus\nnlp,4,8\nvision,2,\n"))
	if err != nil || quotas["nlp"].Guaranteed.GPUs != 4000 || *quotas["nlp"].MaxGPUs != 8000 || quotas["vision"].MaxGPUs != nil {
		t.Errorf("got %+v, %v", quotas, err)
	}
	if _, err := ReadQuotas(strings.NewReader("workspace,gpus,max_gpus\nnlp,4,2\n")); err == nil {
		t.Error("a maximum below the guarantee was taken")
	}
}
