package jobspec

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
)

func TestParseArray(t *testing.T) {
	for text, want := range map[string]string{
		"0":                 "{[0] 0}",
		"20-25:2, 0-2,15%4": "{[0 1 2 15 20 22 24] 4}",
		"2147483647":        "{[2147483647] 0}",
		"0-10000":           "limit of 10000",
		"0-2147483647":      "limit of 10000",
		"1-9999,0,10000":    "limit of 10000",
		"2147483648":        "at most 2147483647",
		"1-3,2":             "index 2 twice",
		"3-1":               "must rise",
		"1-3:0":             "step of 1",
		"1-3%0":             "cap of 1",
		"-1":                "such as",
		"1,":                "such as",
		"4:2":               "such as",
		"%2":                "such as",
	} {
		if got := fmt.Sprint(ParseArray(text)); !strings.Contains(got, want) {
			t.Errorf("%q: got %.200s, want %s", text, got, want)
		}
	}
	if array, err := ParseArray("0-9999"); len(array.Indexes) != MaxArrayJobs {
		t.Errorf("the largest array has %d indexes: %v", len(array.Indexes), err)
	}
}

func TestDependenciesAreReadAndWritten(t *testing.T) {
	spec, err := Parse([]byte("name: a\ncommand: b\narray: 1-3%2\ndepends_on: [{job: 12}, {array: 40, after: end}]\n"))
	if again, _ := Parse([]byte(spec.YAML())); err != nil || !reflect.DeepEqual(spec, again) || fmt.Sprint(spec.DependsOn) != "[12 end:array-40]" {
		t.Errorf("got %+v, %v, and from its YAML %+v", spec, err, again)
	}
	if d, err := ParseDependency("end:array-40"); err != nil || d != spec.DependsOn[1] {
		t.Errorf("got %+v, %v", d, err)
	}
	for _, item := range []string{"{}", "{job: -1}", "{job: 1, array: 2}", "{job: 1, after: sucess}", "7"} {
		if _, err := Parse([]byte("name: a\ncommand: b\ndepends_on: [" + item + "]")); err == nil || !strings.Contains(err.Error(), "line 3: depends_on[0]") {
			t.Errorf("%s: got %v", item, err)
		}
	}
}
