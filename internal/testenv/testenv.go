// Package testenv says what a test needs from the machine that runs it.
package testenv

import (
	"os"
	"os/exec"
	"testing"
)

// Need skips the test, with the reason, unless ok. Under CI=true it fails
// instead: CI installs every tool, and a skip would hide a broken install.
func Need(t testing.TB, ok bool, reason string) {
	t.Helper()
	switch {
	case ok:
	case os.Getenv("CI") == "true":
		t.Fatalf("CI must run this test: %s", reason)
	default:
		t.Skip(reason)
	}
}

// Program returns the path of a program that the test needs on PATH.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	Need(t, err == nil, name+" is not on PATH")
	return path
}
