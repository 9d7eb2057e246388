//go:build !linux

package main

import "syscall"

// forbidInspection keeps keys out of core dumps.
func forbidInspection() error { return syscall.Setrlimit(syscall.RLIMIT_CORE, &syscall.Rlimit{}) }
