package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/internal/prose"
)

// maxSettingFile is above the server's limit, which then speaks.
const maxSettingFile = 512 << 10

// settingFlags are an engine's settings, which only the server knows the names and types of.
type settingFlags struct{ values, files []string }

func addSettingFlags(cmd *cobra.Command) *settingFlags {
	var f settingFlags
	cmd.Flags().StringArrayVar(&f.values, "set", nil, "an engine's setting, as `NAME=VALUE`; repeat a name for a list or pairs, and leave the value empty for the default")
	cmd.Flags().StringArrayVar(&f.files, "set-file", nil, "a setting from a file, as `NAME=FILE`, which a credential must be; - is standard input")
	return &f
}

func (f *settingFlags) given() bool { return len(f.values)+len(f.files) > 0 }

func findEngine(ctx context.Context, api *client.Client, name string) (client.Engine, error) {
	list, err := api.Engines(ctx)
	if err != nil {
		return client.Engine{}, err
	}
	if at := slices.IndexFunc(list.Engines, func(e client.Engine) bool { return e.Name == name }); at >= 0 {
		return list.Engines[at], nil
	}
	names := pluck(list.Engines, func(e client.Engine) string { return e.Name })
	return client.Engine{}, UsageError("the engines with settings are %s, not %q", strings.Join(names, ", "), name)
}

func (a *app) engineSettings(ctx context.Context, api *client.Client, engineName string, f *settingFlags) (client.Settings, error) {
	engine, err := findEngine(ctx, api, engineName)
	if err != nil {
		return nil, err
	}
	texts := map[string][]string{}
	for i, pair := range slices.Concat(f.values, f.files) {
		name, text, found := strings.Cut(pair, "=")
		setting, known := engine.Setting(name)
		switch fromFile := i >= len(f.values); {
		case !found:
			return nil, UsageError("--set takes NAME=VALUE, and --set-file NAME=FILE")
		case !known:
			return nil, UsageError("%s has no setting %.100q; trainyard pool engines %s lists them", engine.Title, name, engine.Name)
		case texts[name] != nil && setting.Type != client.SettingList && setting.Type != client.SettingPairs:
			return nil, UsageError("%s is given twice", name)
		case fromFile:
			if text, err = a.readSetting(ctx, text); err != nil {
				return nil, fmt.Errorf("read %s: %w", name, err)
			}
		case setting.Secret && text != "":
			return nil, UsageError("%s is a credential, and anyone can read a command line; use --set-file %[1]s=FILE", name)
		}
		texts[name] = append(texts[name], text)
	}
	settings := client.Settings{}
	for name, lines := range texts {
		setting, _ := engine.Setting(name)
		if settings[name], err = setting.Parse(strings.Join(lines, "\n")); err != nil {
			return nil, UsageError("%s %v", name, err)
		}
	}
	return settings, nil
}

func (a *app) readSetting(ctx context.Context, path string) (string, error) {
	data, err := a.readInput(ctx, path, maxSettingFile)
	text := strings.TrimPrefix(string(data), "\ufeff")
	if err == nil && strings.TrimSpace(text) == "" {
		err = errors.New("the file is empty") // which would otherwise remove a credential
	}
	return text, err
}

// settingsFor reads the flags for a pool that exists.
func (a *app) settingsFor(ctx context.Context, api *client.Client, name string, f *settingFlags) (client.Settings, error) {
	if !f.given() {
		return nil, nil
	}
	pool, err := api.Pool(ctx, name)
	if err != nil {
		return nil, err
	}
	return a.engineSettings(ctx, api, pool.Engine, f)
}

func (a *app) enginesCommand() *cobra.Command {
	return &cobra.Command{
		Use: "engines [ENGINE]", Short: "List the sorts of pool that can be added, or one's settings", Args: takes(0, 1),
		RunE: a.onServer(func(ctx context.Context, api *client.Client, args []string) error {
			if len(args) == 0 {
				list, err := api.Engines(ctx)
				if err != nil {
					return err
				}
				rows := table{{"ENGINE", "TITLE"}}
				for _, engine := range list.Engines {
					rows.add(engine.Name, engine.Title)
				}
				return a.print(list, rows)
			}
			engine, err := findEngine(ctx, api, args[0])
			if err != nil {
				return err
			}
			rows := table{{"SETTING", "TYPE", "DEFAULT", "MEANING"}}
			for _, setting := range engine.Settings {
				kind := string(setting.Type)
				if setting.Secret {
					kind = "credential"
				}
				rows.add(setting.Name, kind, orDash(strings.ReplaceAll(setting.Default, "\n", ", ")), setting.Help)
			}
			return a.print(engine, rows)
		}),
	}
}

func (a *app) addPoolCommand() *cobra.Command {
	var wanted client.NewPool
	cmd := &cobra.Command{
		Use: "add NAME --engine ENGINE", Short: "Add a pool of Kubernetes, Docker, Slurm or LSF", Args: takes(1, 1),
		Example: "  trainyard pool add hpc --engine slurm\n  trainyard pool add cloud --engine kubernetes --set-file kubeconfig=./kubeconfig",
	}
	cmd.Flags().StringVar(&wanted.Engine, "engine", "", "the `engine`; trainyard pool engines lists them")
	_ = cmd.MarkFlagRequired("engine") // declared just above
	flags := addSettingFlags(cmd)
	cmd.RunE = a.onServer(func(ctx context.Context, api *client.Client, args []string) (err error) {
		if wanted.Settings, err = a.engineSettings(ctx, api, wanted.Engine, flags); err != nil {
			return err
		}
		wanted.Name = args[0]
		pool, err := api.AddPool(ctx, wanted)
		if err != nil {
			return err
		}
		state := "with " + prose.Count(len(pool.Nodes), "node")
		if pool.Error != "" {
			state = "which cannot be reached: " + pool.Error
		}
		return a.done(pool, "Added %s, %s.\n  Test it:  trainyard pool test %[1]s\n  Open it:  trainyard quota set %[1]s -w WORKSPACE", pool.Name, state)
	})
	return cmd
}

func (a *app) testPoolCommand() *cobra.Command {
	var engine string
	cmd := &cobra.Command{
		Use: "test NAME | --engine ENGINE", Short: "Test a pool's connection, or settings before they are saved",
		Long: "Test a pool's connection, or settings before they are saved. It exits with 1 if a step fails.",
		Args: takes(0, 1), ValidArgsFunction: a.completePools,
	}
	cmd.Flags().StringVar(&engine, "engine", "", "test settings of this `engine`, for a pool that is yet to be added")
	flags := addSettingFlags(cmd)
	cmd.RunE = a.onServer(func(ctx context.Context, api *client.Client, args []string) (err error) {
		var trial client.PoolTrial
		var test client.PoolTest
		switch {
		case (engine == "") == (len(args) == 0):
			return UsageError("name either a pool or an --engine")
		case engine != "":
			if trial.Settings, err = a.engineSettings(ctx, api, engine, flags); err == nil {
				test, err = api.TestEngine(ctx, engine, trial)
			}
		default:
			if trial.Settings, err = a.settingsFor(ctx, api, args[0], flags); err == nil {
				test, err = api.TestPool(ctx, args[0], trial)
			}
		}
		if err != nil {
			return err
		}
		if err := a.print(test, findingsTable(test.Findings)); err != nil || test.Passed {
			return err
		}
		return errors.New("the test failed; mend what its findings say, and test again")
	})
	return cmd
}

func findingsTable(findings []client.Finding) table {
	rows := table{{"RESULT", "CHECK", "NODE", "DETAIL"}}
	for _, f := range findings {
		rows.add(f.Result, f.Check, orDash(f.Node), f.Detail)
		if f.Remedy != "" {
			rows.add("", "", "", f.Remedy)
		}
	}
	return rows
}

func (a *app) removePoolCommand() *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use: "remove NAME", Short: "Remove a pool, and keep its past jobs", Args: takes(1, 1), ValidArgsFunction: a.completePools,
		RunE: a.onServer(func(ctx context.Context, api *client.Client, args []string) error {
			if err := api.RemovePool(ctx, args[0], force); err != nil {
				return err
			}
			a.say("Removed the pool %s.", args[0])
			return nil
		}),
	}
	cmd.Flags().BoolVar(&force, "force", false, "mark its unfinished jobs as stopped, and leave on the cluster whatever they still run")
	return cmd
}

// addedPoolRows are the settings that only an added pool has.
func addedPoolRows(pool client.Pool) (rows table) {
	if pool.Engine == "local" {
		return nil
	}
	outputs := "lost with each attempt, for lack of shared storage"
	if !pool.LosesOutput {
		outputs = "in " + orDash(pool.OutputRoot) + ", " + client.JobOutput{Retention: pool.OutputRetention}.Keeping()
	}
	rows = table{{"Outputs:", outputs}, {"Engine:", pool.Engine}}
	if pool.Mark != "" {
		rows.add("Mark:", pool.Mark)
	}
	for _, name := range slices.Sorted(maps.Keys(pool.Settings)) {
		rows.add("  "+name+":", strings.ReplaceAll(strings.TrimSpace(client.SettingAsText(pool.Settings[name])), "\n", ", "))
	}
	for _, name := range pool.Credentials {
		rows.add("  "+name+":", "(set)")
	}
	if pool.Error != "" {
		rows.add("Cannot be reached:", pool.Error)
	}
	return rows
}
