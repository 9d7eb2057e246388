// Package invoke holds the arguments that make this binary a runner. It imports
// only os, so that it can be asked before nearly any other package is initialised.
package invoke

import "os"

const (
	subcommand = "runner"
	bootFlag   = "--boot="
)

// Args returns a runner's arguments. boot says where its settings are: "fd" for
// descriptor 3, or a private file's path.
func Args(boot, label string) []string { return []string{subcommand, bootFlag + boot, label} }

// Boot returns where the settings are, if this process was started as a runner.
func Boot() (source string, isRunner bool) {
	if len(os.Args) < 3 || os.Args[1] != subcommand {
		return "", false
	}
	flag := os.Args[2]
	if len(flag) < len(bootFlag) || flag[:len(bootFlag)] != bootFlag {
		return "", false
	}
	return flag[len(bootFlag):], true
}
