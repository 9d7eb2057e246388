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

// StandIns are the names under which this binary is one of a job's launchers.
var StandIns = [...]string{
	"srun", "scontrol", "blaunch", "jsrun", "ddlrun", "ssh", "pdsh", "horovodrun", "deepspeed", "trainyard-rsh", "trainyard-rank",
}

// StandIn is the source of a process that was started as one of StandIns.
const StandIn = "stand-in"

// Boot returns where the settings are, if this process was started as a runner or as its stand-in.
func Boot() (source string, isRunner bool) {
	for _, name := range StandIns {
		if path := "/" + os.Args[0]; len(path) > len(name) && path[len(path)-len(name)-1:] == "/"+name {
			return StandIn, true
		}
	}
	if len(os.Args) < 3 || os.Args[1] != subcommand {
		return "", false
	}
	flag := os.Args[2]
	if len(flag) < len(bootFlag) || flag[:len(bootFlag)] != bootFlag {
		return "", false
	}
	return flag[len(bootFlag):], true
}
