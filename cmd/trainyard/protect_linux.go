package main

import "golang.org/x/sys/unix"

// forbidInspection keeps processes of the same user from reading this one's
// memory, first environment and open files, and keeps keys out of core dumps.
func forbidInspection() error { return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) }
