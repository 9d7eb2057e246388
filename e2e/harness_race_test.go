package e2e

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"time"
)

var raceBinary = flag.Bool("binary.race", builtWith("-race"), "build trainyard with the race detector, and fail on any report")

// builtWith says whether these tests were built with a flag.
func builtWith(name string) bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: name, Value: "true"})
}

func raceDir() string { return filepath.Join(scratch, "races") }

// raceEnv sends the reports of servers and of the CLI to files.
func raceEnv() []string {
	if !*raceBinary {
		return nil
	}
	return []string{"GORACE=atexit_sleep_ms=0 log_path=" + filepath.Join(raceDir(), "report")}
}

// watchRaces returns a function that prints the binary's races, and says whether there were any.
func watchRaces() (report func() bool) {
	if !*raceBinary {
		return func() bool { return false }
	}
	if err := os.Mkdir(raceDir(), 0o777); err != nil {
		panic(err)
	}
	_ = os.Chmod(raceDir(), 0o777) // for servers of other users
	// A runner inherits no variable, so it reports to its own log. A link keeps that when its folder goes.
	go func() {
		for range time.Tick(50 * time.Millisecond) {
			logs, _ := filepath.Glob(filepath.Join(scratch, "*/data/local/attempts/*/*/runner.log"))
			for _, log := range logs {
				_ = os.Link(log, filepath.Join(raceDir(), strings.ReplaceAll(log, "/", "-"))) // mostly it is linked already
			}
		}
	}()
	return func() (found bool) {
		files, _ := filepath.Glob(filepath.Join(raceDir(), "*"))
		for _, file := range files {
			if text, _ := os.ReadFile(file); bytes.Contains(text, []byte("DATA RACE")) {
				fmt.Printf("FAIL: %s:\n%s\n", filepath.Base(file), text)
				found = true
			}
		}
		fmt.Println("the race detector's reports were looked for in", len(files), "logs")
		return found
	}
}
