package runner

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/trainyard/trainyard/runner/sandbox"
	"github.com/trainyard/trainyard/runner/wire"
)

// What differs for a runner in a container, or in a cluster's allocation.

const visibleDevices = "CUDA_VISIBLE_DEVICES"

// Folders are a hosted runner's, as its command names them. Each is made if it is missing.
type Folders struct {
	// Dir is the instance's alone, and must be writable. It holds $TMPDIR, and
	// those below that are left empty. The default is a new temporary folder.
	Dir string `json:"dir,omitempty"`
	// Remove deletes Dir when the runner exits, as is done with the default.
	Remove bool `json:"remove,omitempty"`
	// Work gets the code. Spool holds output that the server has not taken, so it is best on a local disk.
	Work  string `json:"work,omitempty"`
	Spool string `json:"spool,omitempty"`
	// Home defaults to the inherited $HOME, if that is writable.
	Home string `json:"home,omitempty"`
	// Output is on shared storage. Without it, what the job writes there is lost.
	Output string `json:"output,omitempty"`
	// Cache is where the engine has mounted the workspace's cache, if it has one.
	Cache string `json:"cache,omitempty"`
}

func (b *Boot) hosted() bool { return b.Sandbox.Kind == "" }

// settleIn completes a hosted runner's settings from its surroundings. Call leave at the end.
func (b *Boot) settleIn() (leave func(), err error) {
	// The local engine does this by a variable, which here would reach the command.
	runtime.GOMAXPROCS(1)
	env := variables{"PATH": systemPath}
	for _, pair := range os.Environ() {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
	if b.Interface != "" && !strings.Contains(b.Interface, "/") {
		env["NCCL_SOCKET_IFNAME"] = cmp.Or(env["NCCL_SOCKET_IFNAME"], "="+b.Interface)
		env["GLOO_SOCKET_IFNAME"] = cmp.Or(env["GLOO_SOCKET_IFNAME"], b.Interface)
	}
	maps.Copy(env, b.Env)
	b.Env = env
	if b.ClusterGPUs {
		b.findClusterGPUs()
	}
	if b.WorkingDir != "" {
		if b.WorkingDir, err = filepath.Abs(b.WorkingDir); err != nil {
			return nil, err
		}
	}
	folders := &b.Folders
	if home := env["HOME"]; folders.Home == "" && home != "/" && unix.Access(home, unix.W_OK) == nil {
		folders.Home = home
	}
	if folders.Dir == "" {
		folders.Remove = true
		folders.Dir, err = os.MkdirTemp("", "trainyard-")
	} else {
		err = os.MkdirAll(folders.Dir, 0o700)
	}
	if err != nil {
		return nil, fmt.Errorf("the runner has no folder to write in: %w", err)
	}
	return func() {
		if folders.Remove {
			_ = RemoveTree(folders.Dir) // what stays is left to the engine
		}
	}, nil
}

// findClusterGPUs chooses what to sample: the devices that the variable names,
// or without it all that a container can see.
func (b *Boot) findClusterGPUs() {
	listed, limited := b.Env[visibleDevices]
	if limited && (listed == "" || listed == "NoDevFiles" || listed == "-1") {
		return
	}
	if limited && len(b.GPUs) == 0 {
		b.GPUs = strings.Split(listed, ",")
	}
	if b.NvidiaSMI == "" {
		b.NvidiaSMI, _ = lookPath("nvidia-smi", b.Env["PATH"]+":/usr/bin:/usr/local/nvidia/bin", "/") // else there are no samples
	}
}

func (b *Boot) samplesGPUs() bool { return b.NvidiaSMI != "" && (len(b.GPUs) > 0 || b.ClusterGPUs) }

// limitDevices has the last word on which GPUs a program may use.
func (b *Boot) limitDevices(env variables) {
	if !b.ClusterGPUs {
		env[visibleDevices] = b.VisibleDevices
	} else if listed, limited := b.Env[visibleDevices]; limited {
		env[visibleDevices] = listed
	}
}

// openSpool leaves a hosted runner's spool without a name, since the command can see its folder.
func (b *Boot) openSpool() (*os.File, error) {
	if !b.hosted() {
		return os.OpenFile(filepath.Join(b.Sandbox.Dir, "spool"), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	}
	dir := cmp.Or(b.Folders.Spool, b.Folders.Dir)
	_ = os.MkdirAll(dir, 0o700) // creating the file tells
	file, err := os.CreateTemp(dir, "spool")
	if err != nil {
		return nil, fmt.Errorf("the runner has no folder to write in: %w", err)
	}
	return file, os.Remove(file.Name())
}

func (b *Boot) enterSandbox() (*sandbox.Sandbox, error) {
	if !b.hosted() {
		return sandbox.Enter(b.Sandbox)
	}
	f := b.Folders
	box, err := sandbox.EnterHosted(b.Sandbox, f.Dir, sandbox.Folders{Work: f.Work, Home: f.Home, Output: f.Output}, f.Cache)
	if err == nil {
		box.CheckPins(b.Pins)
	}
	return box, err
}

// followImage fills in what a job leaves to its image.
func (in *instance) followImage(job *wire.Assignment) {
	if in.boot.WorkingDir != "" && !job.HasCode && job.Git == nil && batchOf(job) == nil {
		in.sandbox.Work = in.boot.WorkingDir
	}
	switch {
	case job.Command != "" || len(job.Args) > 0:
	case len(job.ImageArgs) > 0:
		job.Args = slices.Concat(in.boot.Entrypoint, job.ImageArgs)
	default:
		job.Args = slices.Concat(in.boot.Entrypoint, in.boot.Cmd)
	}
}

// RemoveTree also removes folders that a job has made read-only. It follows no link out of dir.
func RemoveTree(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	parent, err := os.OpenRoot(filepath.Dir(dir))
	if err != nil {
		return err
	}
	err = fs.WalkDir(parent.FS(), filepath.Base(dir), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = parent.Chmod(path, 0o700) // removing it tells
		}
		return nil
	})
	return errors.Join(err, parent.Close(), os.RemoveAll(dir))
}
