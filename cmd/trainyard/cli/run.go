package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/jobspec"
)

func (a *app) runCommand() *cobra.Command {
	var s submission
	var detach bool
	cmd := &cobra.Command{
		Use: "run [flags] -- COMMAND...", Short: "Upload this folder, run a command in it and follow its lines",
		Long: "Upload this folder, run a command in it and follow its lines. It exits with 0 only if the job succeeds.\n\n" +
			"On the server's own machine, the job uses the active conda or virtual environment.\n" +
			"Ctrl-C stops following, and the job goes on.",
		Example: "  trainyard run --gpus 2 -- python train.py\n  trainyard run --replicas 4 --gpus 8 -- torchrun train.py --lr 3e-4\n" +
			"  trainyard run -- 'pip install -r requirements.txt && python train.py'",
		ValidArgsFunction: completeFiles,
	}
	// What follows the program's name is the program's, even without the dashes.
	cmd.Flags().SetInterspersed(false)
	cmd.Flags().BoolVarP(&detach, "detach", "d", false, "print the job's id and return")
	cmd.Flags().StringVar(&s.code, "code", ".", "the `folder` or archive to upload")
	cmd.Flags().BoolVar(&s.noCode, "no-code", false, "upload nothing")
	cmd.MarkFlagsMutuallyExclusive("code", "no-code")
	dryRunFlag(cmd, &s.dryRun)
	flags := a.addSpecFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if s.spec, err = specOfCommand(args, flags); err != nil {
			return err
		}
		if flag := flagAfterProgram(cmd, args); flag != "" {
			a.say("%s comes after the program's name, so the program gets it. For the job to have it: trainyard run %[1]s … -- COMMAND", flag)
		}
		api, workspace, err := a.enter(cmd.Context())
		if err != nil {
			return err
		}
		if !cmd.Flags().Changed("python-env") && s.spec.Image == "" {
			if s.spec.PythonEnv, err = a.sharedPythonEnv(cmd.Context(), api); err != nil {
				return err
			}
		}
		if s.noCode || s.spec.CodeSource != "" && !cmd.Flags().Changed("code") {
			s.code = ""
		}
		s.follow = !detach
		return a.submit(cmd.Context(), api, workspace, s)
	}
	return a.withJSON(a.withWorkspace(cmd))
}

// flagAfterProgram returns a flag for resources that was likely meant for us. A -- shows that the user knows where ours end.
func flagAfterProgram(cmd *cobra.Command, args []string) string {
	for _, arg := range args {
		flag, _, _ := strings.Cut(arg, "=")
		if cmd.ArgsLenAtDash() < 0 && slices.Contains([]string{"--gpus", "--replicas", "--cpus", "--memory"}, flag) && !cmd.Flags().Changed(flag[2:]) {
			return flag
		}
	}
	return ""
}

func specOfCommand(args []string, flags *specFlags) (jobspec.Spec, error) {
	spec := jobspec.Spec{Args: args}
	if len(args) == 1 && strings.ContainsAny(args[0], " \t\n") {
		// One quoted argument that names no program can only be meant for a shell.
		if _, err := os.Stat(args[0]); err != nil {
			spec = jobspec.Spec{Command: args[0]}
		}
	}
	if len(args) > 0 && flags.cmd.Flags().Changed("command") {
		return spec, UsageError("give the command either after -- or in --command")
	}
	if err := flags.apply(&spec); err != nil {
		return spec, err
	}
	if len(spec.Args) == 0 && spec.Command == "" && spec.Image == "" {
		return spec, UsageError("the command is missing; try: trainyard run --gpus 1 -- python train.py")
	}
	spec.Name = cmp.Or(spec.Name, nameAfter(slices.Concat(spec.Args, strings.Fields(spec.Command+" "+spec.Image))))
	if problems := spec.Validate(); len(problems) > 0 {
		return spec, UsageError("the job is not valid: %w", problems)
	}
	return spec, nil
}

// nameAfter names a job after the script or module in its command, or else the program.
func nameAfter(words []string) string {
	const longest = 60
	name := ""
	for i, word := range words {
		isScript := slices.Contains([]string{".py", ".sh", ".ipynb", ".R", ".jl"}, filepath.Ext(word)) && !strings.ContainsAny(word, "= \n")
		if isScript {
			name = strings.TrimSuffix(filepath.Base(word), filepath.Ext(word))
			break
		}
		// A module may be only a launcher, so a later script still wins.
		if i == 0 || words[i-1] == "-m" {
			name = filepath.Base(word)
		}
	}
	return cmp.Or(strings.TrimSpace(fmt.Sprintf("%.*s", longest, oneLine(name))), "job")
}

// sharedPythonEnv returns the active environment, if the server can see it too.
func (a *app) sharedPythonEnv(ctx context.Context, api *client.Client) (string, error) {
	env := activePythonEnv()
	if env == "" {
		return "", nil
	}
	info, err := api.Info(ctx)
	if err != nil {
		return "", err
	}
	if info.Machine == "" || info.Machine != client.MachineMark() {
		a.say("The server is another machine, so the job does not get the environment %s. If the nodes have one, name it with --python-env.", oneLine(env))
		return "", nil
	}
	a.mention("Using the environment %s.", oneLine(env))
	return env, nil
}

// activePythonEnv returns the environment that comes first on PATH, since a
// shell may have both a conda and a virtual one active.
func activePythonEnv() string {
	active := []string{os.Getenv("VIRTUAL_ENV"), os.Getenv("CONDA_PREFIX")}
	active = slices.DeleteFunc(active, func(env string) bool { return !filepath.IsAbs(env) })
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		for _, env := range active {
			if filepath.Clean(dir) == filepath.Join(env, "bin") {
				return env
			}
		}
	}
	return cmp.Or(active...)
}
