package e2e

import (
	"flag"
	"os"
	"strings"
)

// mainPath is what a plain run tests here, so that it takes a few minutes in all.
var mainPath = []string{
	"TestTheFirstPasswordIsShownOnce", "TestAccessRoutes", "TestJobAndLogRoutes", "TestRestarts", "TestJobCommandsForScripts",
	"TestSearchingLogsFromTheCommandLine", "TestJobsOutliveAKilledServer", "TestBrowserWalksTheNewcomersPath",
}

// selectTests leaves only the main path, unless CI, a variable or -run asks for more.
func selectTests() error {
	if flag.Parse(); os.Getenv("CI") == "true" || os.Getenv("TRAINYARD_TEST_ALL") == "1" || flag.Lookup("test.run").Value.String() != "" {
		return nil
	}
	return flag.Set("test.run", "^("+strings.Join(mainPath, "|")+")$")
}
