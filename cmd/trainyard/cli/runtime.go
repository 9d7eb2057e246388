package cli

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
)

func (a *app) runtimeCommand() *cobra.Command {
	list := &cobra.Command{Use: "list [NAME]", Short: "List runtimes and their versions", Args: takes(0, 1)}
	list.RunE = a.onServer(func(ctx context.Context, api *client.Client, args []string) error {
		if len(args) == 1 {
			runtime, err := api.Runtime(ctx, args[0])
			if err != nil {
				return err
			}
			return a.print(runtime, runtimeTable(runtime))
		}
		all, err := api.Runtimes(ctx)
		if err != nil {
			return err
		}
		return a.print(all, runtimeTable(all.Runtimes...))
	})

	choose := &cobra.Command{Use: "default NAME/VERSION", Short: "Choose the version that the bare name loads", Args: takes(1, 1)}
	force := choose.Flags().Bool("force", false, "take it although its last check failed")
	choose.RunE = a.onVersion(func(ctx context.Context, api *client.Client, name, version string) error {
		return a.newDefault(api.SetRuntimeDefault(ctx, name, client.RuntimeDefault{Version: version, Force: *force}))
	})

	rollback := &cobra.Command{Use: "rollback NAME", Short: "Make the previous default the default again", Args: takes(1, 1)}
	rollback.RunE = a.onServer(func(ctx context.Context, api *client.Client, args []string) error {
		return a.newDefault(api.RollBackRuntime(ctx, args[0]))
	})

	remove := &cobra.Command{Use: "remove NAME/VERSION", Short: "Delete a version that no unfinished job uses", Args: takes(1, 1)}
	remove.RunE = a.onVersion(func(ctx context.Context, api *client.Client, name, version string) error {
		err := api.DeleteRuntimeVersion(ctx, name, version)
		if err == nil {
			a.say("Deleted %s/%s.", name, version)
		}
		return err
	})
	return a.withJSON(Group("runtime", "Manage the versioned software that jobs load", list, a.addRuntimeCommand(), a.checkRuntimeCommand(), choose, rollback, remove))
}

// onVersion runs a command whose argument is NAME/VERSION.
func (a *app) onVersion(run func(ctx context.Context, api *client.Client, name, version string) error) runFunc {
	return func(cmd *cobra.Command, args []string) error {
		name, version := jobspec.SplitRuntime(args[0])
		if version == "" || !jobspec.IsRuntime(args[0]) {
			return UsageError("%q must be NAME/VERSION, such as fabric/1.1.1, in letters, digits and . _ + -", args[0])
		}
		return a.onServer(func(ctx context.Context, api *client.Client, _ []string) error { return run(ctx, api, name, version) })(cmd, args)
	}
}

func (a *app) newDefault(runtime client.Runtime, err error) error {
	if err != nil {
		return err
	}
	return a.done(runtime, "%s now loads %s. Jobs that have loaded another version keep it.", runtime.Name, runtime.Default)
}

func runtimeTable(runtimes ...client.Runtime) table {
	rows := table{{"RUNTIME", "DEFAULT", "KIND", "WHERE", "LAST CHECK", "JOBS", "DESCRIPTION"}}
	for _, runtime := range runtimes {
		for _, v := range runtime.Versions {
			where, check, jobs := v.Path, "-", "-"
			if v.Kind == client.RuntimeArchive {
				where = fmt.Sprintf("%s, sha256 %.12s", byteSize(v.Size), v.SHA256)
			}
			if v.LastCheck != nil {
				check = fmt.Sprintf("%s (job %d)", v.LastCheck.State, v.LastCheck.ID)
			}
			if v.Jobs > 0 {
				jobs = strconv.Itoa(v.Jobs)
			}
			standing := map[string]string{runtime.Previous: "previous", runtime.Default: "yes"}[v.Version]
			rows.add(runtime.Name+"/"+v.Version, orDash(standing), string(v.Kind), where, check, jobs, v.Description)
		}
	}
	return rows
}

func (a *app) addRuntimeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "add NAME/VERSION", Short: "Add a version: an archive, or a folder or conda environment on the nodes", Args: takes(1, 1),
		Long: "Add a version. Its bin is put on PATH, and its lib and lib64 on LD_LIBRARY_PATH. A runtime's first version is its default.",
		Example: "  trainyard runtime add fabric/1.1.1 --archive fabric.tar.gz --sha256 9f86d0… --env 'FABRIC_HOME=$RUNTIME_DIR' --check 'fabric --selftest'\n" +
			"  trainyard runtime add torch/2.10 --conda /opt/conda/envs/torch",
	}
	wanted, flags := client.NewRuntimeVersion{Env: map[string]string{}}, cmd.Flags()
	file := flags.String("archive", "", "upload this `file`: a tar, tar.gz, tar.zst, tar.bz2 or zip")
	flags.StringVar(&wanted.SHA256, "sha256", "", "the `checksum` that its maker gives for the archive (default: that of the file as it is here)")
	folder, conda := flags.String("folder", "", "a `folder` on the nodes"), flags.String("conda", "", "the `folder` of a conda environment on the nodes")
	flags.Func("env", "a variable as `NAME=VALUE`, which may use $RUNTIME_DIR and the job's own; repeats", func(pair string) error {
		name, value, found := strings.Cut(pair, "=")
		if wanted.Env[name] = value; !found {
			return errors.New("must be NAME=VALUE")
		}
		return nil
	})
	flags.StringVar(&wanted.Check, "check", "", "the `command` of its check job")
	flags.StringVar(&wanted.Description, "description", "", "what is new")
	cmd.MarkFlagsOneRequired("archive", "folder", "conda")
	cmd.MarkFlagsMutuallyExclusive("archive", "folder", "conda")
	cmd.MarkFlagsMutuallyExclusive("sha256", "folder", "conda")
	cmd.RunE = a.onVersion(func(ctx context.Context, api *client.Client, name, version string) (err error) {
		var runtime client.Runtime
		if wanted.Version, wanted.Kind, wanted.Path = version, client.RuntimeFolder, *folder+*conda; *conda != "" {
			wanted.Kind = client.RuntimeConda
		}
		if flags.Changed("archive") {
			runtime, err = a.uploadRuntime(ctx, api, name, wanted, *file)
		} else {
			runtime, err = api.AddRuntimeVersion(ctx, name, wanted)
		}
		if err != nil {
			return err
		}
		return a.done(runtime, "Added %s/%s; the default is %s. Try it with: trainyard runtime check %[1]s/%s", name, version, runtime.Default)
	})
	return cmd
}

func (a *app) uploadRuntime(ctx context.Context, api *client.Client, name string, wanted client.NewRuntimeVersion, path string) (client.Runtime, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return client.Runtime{}, UsageError("%s is no file; pack a folder with tar, or name one on the nodes with --folder", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return client.Runtime{}, err
	}
	defer func() { _ = file.Close() }()
	size, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return client.Runtime{}, err
	}
	shown := &shownFile{ctx: ctx, file: file, size: size, progress: a.newProgress(), label: "Reading"}
	defer shown.progress.clear()
	if wanted.SHA256 == "" {
		hash := sha256.New()
		if _, err := io.Copy(hash, io.NewSectionReader(shown, 0, size)); err != nil {
			return client.Runtime{}, err
		}
		wanted.SHA256 = hex.EncodeToString(hash.Sum(nil))
		shown.progress.clear()
		a.say("Its SHA-256 is %s. Pass the maker's with --sha256 to have the two compared.", wanted.SHA256)
	}
	shown.label = "Uploading"
	return api.UploadRuntimeVersion(ctx, name, wanted, io.NewSectionReader(shown, 0, size))
}

// shownFile shows how far it has been read.
type shownFile struct {
	ctx      context.Context
	file     *os.File
	size     int64
	label    string
	progress *progress
}

func (f *shownFile) ReadAt(into []byte, offset int64) (int, error) {
	if err := f.ctx.Err(); err != nil {
		return 0, err
	}
	f.progress.show(f.label, offset, f.size)
	return f.file.ReadAt(into, offset)
}

func (a *app) checkRuntimeCommand() *cobra.Command {
	cmd := a.withWorkspace(&cobra.Command{
		Use: "check NAME/VERSION", Short: "Try a version in a job, and follow it", Args: takes(1, 1),
		Long: "Try a version in a job, and follow it. It exits with 0 only if the job succeeds.",
	})
	var check client.RuntimeCheck
	cmd.Flags().StringVar(&check.Command, "command", "", "the `command` (default: the version's own check, or else only load it)")
	cmd.Flags().StringVar(&check.Pool, "pool", "", "the `pool` to run on")
	cmd.Flags().StringVar(&check.Image, "image", "", "the `image`, on a pool that runs containers")
	cmd.Flags().IntVar(&check.Replicas, "replicas", 1, "the `number` of instances")
	cmd.Flags().Func("gpus", "the `number` of GPUs for each instance", func(text string) (err error) {
		check.GPUs, err = jobspec.ParseDecimal(text)
		return err
	})
	detach := cmd.Flags().Bool("detach", false, "only submit the job")
	cmd.RunE = a.onVersion(func(ctx context.Context, api *client.Client, name, version string) (err error) {
		if _, check.Workspace, err = a.enter(ctx); err != nil {
			return err
		}
		job, err := api.CheckRuntimeVersion(ctx, name, version, check)
		if err != nil {
			return err
		}
		return a.announce(ctx, api, job, !*detach)
	})
	return cmd
}
