package e2e

import (
	"flag"
	"fmt"
	"net/http"
	"sync"

	"github.com/trainyard/trainyard/server/apitest"
)

// specChecker holds every reply that the tests get to the OpenAPI file. Its
// faults fail the whole run, since a test that expects an error might swallow one.
type specChecker struct {
	next   http.RoundTripper
	faults sync.Map
}

// checkReplies stays out of benchmarks, which would measure it.
func checkReplies() *specChecker {
	checker := &specChecker{next: http.DefaultTransport}
	if flag.Parse(); flag.Lookup("test.bench").Value.String() == "" {
		http.DefaultTransport = checker
	}
	return checker
}

func (c *specChecker) RoundTrip(request *http.Request) (*http.Response, error) {
	reply, err := c.next.RoundTrip(request)
	if err == nil {
		if fault := apitest.Check(request, reply); fault != nil {
			c.faults.Store(fmt.Sprintf("%.300s", fault), true)
		}
	}
	return reply, err
}

// report prints the faults, and says whether there were any.
func (c *specChecker) report() (failed bool) {
	for fault := range c.faults.Range {
		fmt.Println("FAIL:", fault)
		failed = true
	}
	return failed
}
