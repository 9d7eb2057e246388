// Package e2e tests the built binary from outside, as its users meet it.
//
// The harness is in the harness_*_test.go files. A test reads like this:
//
//	t.Parallel()
//	server := startServer(t, withFlags("--simulate", "1x8"))
//	job := server.admin.submit(shell("echo hello", 2))
//	job.awaitState(client.Succeeded)
//	lines := job.texts("worker-1")
//
// Every helper fails the test on an error or after a generous wait.
package e2e
