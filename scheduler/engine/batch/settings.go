package batch

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/trainyard/trainyard/internal/lazy"
	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/scheduler/engine/builds"
	"github.com/trainyard/trainyard/scheduler/engine/sshlogin"
)

const (
	defaultPoll = 5 * time.Second
	leastPoll   = 100 * time.Millisecond
	mostPoll    = 5 * time.Minute
	// userPlaceholder stands for a job's Unix user in a folder's path.
	userPlaceholder = "{user}"
)

// The ways to run an image.
const (
	Apptainer   = "apptainer"
	Singularity = "singularity"
	Pyxis       = "pyxis"
)

// Settings are embedded in an engine's own.
type Settings struct {
	SSH         string `json:"ssh,omitempty" help:"A login node, as user@host or user@host:port. Without one, the cluster's commands run on the server."`
	SSHKey      string `json:"ssh_key,omitempty" secret:"true" lines:"true" help:"That user's private key, without a passphrase."`
	SSHHostKeys string `json:"ssh_host_keys,omitempty" lines:"true" help:"The login node's keys, as ssh-keyscan prints them, or their SHA256 fingerprints."`

	User  string            `json:"user,omitempty" help:"The Unix user that jobs run as, through sudo. By default they run as the one who logs in, or as the server's own."`
	Users map[string]string `json:"users,omitempty" help:"Unix users for Trainyard's users, as ann=asmith, or for workspaces, as @vision=vision. Other jobs run as user, or are refused if there is none."`

	Account   string           `json:"account,omitempty" help:"The Slurm account or LSF project that jobs are charged to."`
	TimeLimit jobspec.Duration `json:"time_limit,omitempty" help:"The run limit of jobs without a max_duration. By default it is the cluster's."`
	Options   []string         `json:"options,omitempty" help:"Further arguments for sbatch or bsub, one an item."`

	WorkDir          string `json:"work_dir,omitempty" help:"A folder that the login node and all nodes share, for the runner and for running attempts. It may contain {user}. The default is .trainyard in each Unix user's home."`
	ScratchDir       string `json:"scratch_dir,omitempty" help:"A folder on each node's own disk, for instances' code and temporary files. The default is the node's temporary folder."`
	OutputPath       string `json:"output_path,omitempty" help:"A shared folder for jobs' output folders. It may contain {user}. By default they lie in work_dir."`
	ServerOutputPath string `json:"server_output_path,omitempty" help:"Where the server has that folder mounted, so that it can list outputs."`

	Env       map[string]string `json:"env,omitempty" help:"Variables for the cluster's commands and for every job, such as PATH or SLURM_CONF. Not for secrets."`
	Setup     string            `json:"setup,omitempty" lines:"true" help:"Bash commands that each allocation runs first, such as: source /etc/profile"`
	Interface string            `json:"interface,omitempty" help:"The network on which instances reach each other, as ib0 or 10.1.0.0/16. The default is the one that leads to the server."`

	Containers       string   `json:"containers,omitempty" help:"What runs jobs' images: apptainer, singularity, or on Slurm pyxis. Without it, a job with an image is refused."`
	ContainerOptions []string `json:"container_options,omitempty" help:"Further arguments for apptainer exec, or for Pyxis's srun."`

	Architecture string           `json:"architecture,omitempty" help:"The nodes' processor: amd64, arm64 or ppc64le. By default the cluster is asked."`
	PollInterval jobspec.Duration `json:"poll_interval,omitempty" help:"How often to ask the cluster about its jobs; 5s by default."`
}

// A plain path means the same to shells, to the clusters' file patterns and in a list of mounts.
var (
	plainPath = lazy.Pattern(`^(/[A-Za-z0-9_.@+=-]+)+$`)
	unixUser  = lazy.Pattern(`^[A-Za-z0-9_][A-Za-z0-9_.@-]{0,63}$`)
	variable  = lazy.Pattern(`^[A-Za-z_][A-Za-z0-9_]*$`)
	plainName = lazy.Pattern(`^[A-Za-z0-9_][A-Za-z0-9_.,@+-]*$`)
)

// PlainName reports whether a queue's, host's or model's name is safe inside an option's value.
func PlainName(name string) bool { return plainName().MatchString(name) }

// Check returns what is wrong, by json name. The map is never nil, so that an engine can add to it.
func (s Settings) Check() map[string]string {
	wrong := map[string]string{}
	refuse := func(field string, bad bool, message string) {
		if bad {
			wrong[field] = cmp.Or(wrong[field], message)
		}
	}
	if s.SSH != "" {
		_, _, err := sshlogin.ParseTarget(s.SSH)
		for field, err := range map[string]error{"ssh": err, "ssh_key": sshlogin.CheckKey(s.SSHKey), "ssh_host_keys": sshlogin.CheckHostKeys(s.SSHHostKeys)} {
			if err != nil {
				wrong[field] = "is refused: " + err.Error()
			}
		}
	}
	refuse("ssh", s.SSH == "" && s.SSHKey+s.SSHHostKeys != "", "is needed for the keys to be of use")
	refuse("user", s.User != "" && !unixUser().MatchString(s.User), "must be a Unix user's name")
	for owner, user := range s.Users {
		refuse("users", strings.TrimPrefix(owner, "@") == "" || !unixUser().MatchString(user), "must give each user or @workspace a Unix user's name")
	}
	refuse("account", s.Account != "" && !PlainName(s.Account), "must be an account's name")
	for field, folder := range map[string]string{
		"work_dir": s.WorkDir, "scratch_dir": s.ScratchDir, "output_path": s.OutputPath, "server_output_path": s.ServerOutputPath,
	} {
		plain := plainPath().MatchString(forUser(folder, "user")) && !strings.Contains(folder, "..")
		refuse(field, folder != "" && !plain, "must be a folder's absolute path, of letters, digits and _.@+=-")
	}
	perUser := strings.Contains(s.OutputPath, userPlaceholder)
	refuse("output_path", len(s.Users) > 0 && s.OutputPath != "" && !perUser, "must contain {user}, since users cannot write in each other's folders")
	refuse("server_output_path", s.ServerOutputPath != "" && s.OutputPath == "", "needs output_path")
	for name, value := range s.Env {
		refuse("env", !variable().MatchString(name) || strings.ContainsRune(value, 0), "must have variables' names, such as NCCL_DEBUG")
	}
	for field, list := range map[string][]string{"options": s.Options, "container_options": s.ContainerOptions} {
		refuse(field, len(list) > 0 && !strings.HasPrefix(list[0], "-") || strings.ContainsAny(strings.Join(list, ""), "\x00\n"), "must be options, each argument an item of its own")
	}
	refuse("setup", strings.ContainsRune(s.Setup, 0), "must be text")
	refuse("containers", !slices.Contains([]string{"", Apptainer, Singularity, Pyxis}, s.Containers), "must be apptainer, singularity or pyxis")
	refuse("architecture", s.Architecture != "" && !slices.Contains(builds.Architectures, s.Architecture), "must be amd64, arm64 or ppc64le")
	refuse("time_limit", s.TimeLimit < 0, "must be a duration such as 24h")
	refuse("poll_interval", s.poll() < leastPoll || s.poll() > mostPoll, "must be from 100ms to 5m")
	return wrong
}

func (s Settings) poll() time.Duration { return cmp.Or(time.Duration(s.PollInterval), defaultPoll) }

func forUser(folder, user string) string {
	if folder == "" {
		return ""
	}
	return path.Clean(strings.ReplaceAll(folder, userPlaceholder, user))
}
