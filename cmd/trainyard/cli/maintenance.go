package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/trainyard/trainyard/client"
	"github.com/trainyard/trainyard/internal/pace"
	"github.com/trainyard/trainyard/internal/prose"
	"github.com/trainyard/trainyard/jobspec"
)

const (
	// maintenancePoll is how often --wait asks.
	maintenancePoll = 500 * time.Millisecond
	momentHelp      = "A TIME is a length such as 2h, a local time such as \"2026-03-01 22:00\", or one with its zone as in RFC 3339."
)

// withMaintenance adds its commands to those for pools.
func (a *app) withMaintenance(pool *cobra.Command) *cobra.Command {
	pool.AddCommand(a.closeCommand(client.Cordon), a.closeCommand(client.Drain), a.resumePoolCommand(), a.listMaintenanceCommand(), a.rescheduleCommand())
	return pool
}

// momentFlag adds a flag for a time, and returns what reads it with lengths counted from a given one.
func momentFlag(cmd *cobra.Command, name, usage string) func(from *time.Time) *time.Time {
	var moment *jobspec.Moment
	cmd.Flags().Func(name, usage, func(text string) error {
		parsed, err := jobspec.ParseMoment(text, time.Local)
		moment = &parsed
		return err
	})
	return func(from *time.Time) *time.Time { return moment.From(from) }
}

func (a *app) closeCommand(kind client.MaintenanceKind) *cobra.Command {
	cmd := &cobra.Command{
		Use: string(kind) + " POOL [NODE...]", Short: "Keep new jobs off nodes or a whole pool, now or later", Args: takes(1, -1), ValidArgsFunction: a.completePools,
		Example: "  trainyard pool cordon local n3 --reason 'bad fan'",
	}
	wanted := client.NewMaintenance{Kind: kind}
	deadline := func(*time.Time) *time.Time { return nil }
	if kind == client.Drain {
		cmd.Short = "Empty nodes or a whole pool, now or later"
		cmd.Example = "  trainyard pool drain local --deadline 30m --wait\n  trainyard pool drain local n1 n2 --at '2026-03-01 22:00' --until 4h --reason 'new drivers'"
		deadline = momentFlag(cmd, "deadline", "stop and requeue what still runs at this `time`, or this long after the start (default: the start with --at, or else never)")
	}
	cmd.Long = cmd.Short + ". Jobs that would run into a planned window wait.\n" + momentHelp
	at := momentFlag(cmd, "at", "begin at this `time` (default: now)")
	until := momentFlag(cmd, "until", "check and resume the nodes at this `time`, or this long after the start")
	cmd.Flags().StringVar(&wanted.Reason, "reason", "", "why, for the pool's users")
	wait := cmd.Flags().Bool("wait", false, "return only when nothing runs on the nodes")
	cmd.RunE = a.onServer(func(ctx context.Context, api *client.Client, args []string) error {
		wanted.Nodes, wanted.StartsAt = args[1:], at(nil)
		wanted.Deadline, wanted.EndsAt = deadline(wanted.StartsAt), until(wanted.StartsAt)
		m, err := api.PlanMaintenance(ctx, args[0], wanted)
		if err != nil {
			return err
		}
		if !*wait {
			return a.done(m, "%s", maintenanceLine(m))
		}
		if m, err = a.awaitQuiet(ctx, api, m); err != nil || !a.json {
			return err
		}
		return a.printJSON(m)
	})
	return cmd
}

func maintenanceLine(m client.MaintenanceStatus) string {
	line := fmt.Sprintf("Maintenance %d of %s", m.ID, m.Where())
	switch m.State {
	case client.MaintenancePlanned:
		return line + " begins at " + localTime(m.StartsAt) + "."
	case client.MaintenanceQuiet:
		return line + ": all is quiet."
	case client.MaintenanceChecking:
		return line + ": checking the nodes."
	case client.MaintenanceEnded:
		return line + " has ended."
	}
	line += " has begun, with " + prose.Count(m.Running, "job") + " still running"
	if m.QuietBy != nil {
		line += "; quiet by " + localTime(*m.QuietBy)
	}
	return line + "."
}

// followMaintenance reports each change until done, and outlasts a restart of the server.
func (a *app) followMaintenance(ctx context.Context, api *client.Client, m client.MaintenanceStatus, done func(client.MaintenanceStatus) bool) (client.MaintenanceStatus, error) {
	for said := ""; ; {
		if line := maintenanceLine(m); line != said {
			said = line
			a.say("%s", line)
		}
		if done(m) {
			return m, nil
		}
		if !pace.Sleep(ctx, maintenancePoll) {
			return m, ctx.Err()
		}
		if now, err := api.Maintenance(ctx, m.Pool, m.ID); err == nil {
			m = now
		} else if !client.IsTemporary(err) {
			return m, err
		}
	}
}

func (a *app) awaitQuiet(ctx context.Context, api *client.Client, m client.MaintenanceStatus) (client.MaintenanceStatus, error) {
	m, err := a.followMaintenance(ctx, api, m, func(m client.MaintenanceStatus) bool {
		return m.State == client.MaintenanceQuiet || m.State == client.MaintenanceEnded
	})
	if err == nil && m.State == client.MaintenanceEnded {
		err = errors.New("the maintenance has ended, so the nodes take work again")
	}
	return m, err
}

func (a *app) resumePoolCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "resume POOL [NODE...]", Short: "Check nodes in maintenance, and let them take work again", Args: takes(1, -1), ValidArgsFunction: a.completePools,
		Long: "Check nodes in maintenance, and let those that pass take work again. It waits for the check, and fails if that does.\n" +
			"Without nodes it resumes the whole pool if that is in maintenance, and otherwise every node that is.",
	}
	skip := cmd.Flags().Bool("skip-check", false, "resume at once, without the readiness check")
	id := cmd.Flags().Int64("id", 0, "resume only this maintenance, or call it off if it has not begun")
	cmd.RunE = a.onServer(func(ctx context.Context, api *client.Client, args []string) error {
		list, err := api.MaintenanceOf(ctx, args[0])
		if err != nil {
			return err
		}
		chosen, err := toResume(list.Maintenance, *id, args[1:])
		if err != nil {
			return err
		}
		for i, m := range chosen {
			how := client.Reopening{SkipCheck: *skip, Nodes: slices.DeleteFunc(slices.Clone(args[1:]), func(node string) bool { return !m.Covers(node) })}
			if chosen[i], err = api.EndMaintenance(ctx, m.Pool, m.ID, how); err != nil {
				return err
			}
		}
		var failure error
		for i, m := range chosen {
			if m, err = a.followMaintenance(ctx, api, m, func(m client.MaintenanceStatus) bool { return m.State != client.MaintenanceChecking }); err != nil {
				return err
			}
			if chosen[i] = m; m.State != client.MaintenanceEnded {
				failure = errReported
				a.say("trainyard: the check failed, so the maintenance goes on: %s\nMend that and resume again, or pass --skip-check.", m.CheckError)
			}
		}
		if a.json {
			return errors.Join(a.printJSON(client.MaintenanceList{Maintenance: chosen}), failure)
		}
		return failure
	})
	return cmd
}

// toResume picks the maintenance that a call means. Resuming a pool leaves the nodes that were closed on their own.
func toResume(all []client.MaintenanceStatus, id int64, nodes []string) ([]client.MaintenanceStatus, error) {
	wholePool := func(m client.MaintenanceStatus) bool { return len(m.Nodes) == 0 }
	chosen := slices.DeleteFunc(all, func(m client.MaintenanceStatus) bool {
		if id != 0 {
			return m.ID != id
		}
		return !m.Begun() || len(nodes) > 0 && !slices.ContainsFunc(nodes, m.Covers)
	})
	for _, node := range nodes {
		if !slices.ContainsFunc(chosen, func(m client.MaintenanceStatus) bool { return m.Covers(node) }) {
			return nil, fmt.Errorf("%s is not in maintenance; `trainyard pool maintenance` lists what is", node)
		}
	}
	if len(chosen) == 0 {
		return nil, errors.New("there is no such maintenance to resume; `trainyard pool maintenance` lists it all, and --id calls off what is planned")
	}
	// With nodes, the pool's maintenance is left unless it is all that there is, and the server then says what to do.
	if meant := slices.DeleteFunc(slices.Clone(chosen), func(m client.MaintenanceStatus) bool { return wholePool(m) == (len(nodes) > 0) }); len(meant) > 0 {
		return meant, nil
	}
	return chosen, nil
}

func (a *app) listMaintenanceCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "maintenance POOL", Short: "List a pool's maintenance, and what still runs", Args: takes(1, 1), ValidArgsFunction: a.completePools}
	wait := cmd.Flags().Bool("wait", false, "return only when nothing runs on the nodes whose maintenance has begun")
	cmd.RunE = a.onServer(func(ctx context.Context, api *client.Client, args []string) error {
		list, err := api.MaintenanceOf(ctx, args[0])
		if err != nil {
			return err
		}
		if *wait && !slices.ContainsFunc(list.Maintenance, func(m client.MaintenanceStatus) bool { return m.Begun() }) {
			return errors.New("no maintenance has begun on this pool, so there is nothing to wait for; `trainyard pool drain` begins one")
		}
		for i, m := range list.Maintenance {
			if *wait && m.Begun() {
				if list.Maintenance[i], err = a.awaitQuiet(ctx, api, m); err != nil {
					return err
				}
			}
		}
		return a.print(list, maintenanceTable(list.Maintenance))
	})
	return cmd
}

func maintenanceTable(list []client.MaintenanceStatus) table {
	when := func(at *time.Time) string {
		if at == nil {
			return "-"
		}
		return localTime(*at)
	}
	rows := table{{"ID", "KIND", "NODES", "STATE", "START", "DEADLINE", "END", "RUNNING", "REASON"}}
	for _, m := range list {
		reason, end := m.Reason, m.EndsAt
		if m.EndedAt != nil {
			end = m.EndedAt
		} else if m.CheckError != "" {
			reason += " (the check failed: " + m.CheckError + ")"
		}
		rows.add(strconv.FormatInt(m.ID, 10), string(m.Kind), m.Where(), string(m.State), localTime(m.StartsAt), when(m.Deadline), when(end), strconv.Itoa(m.Running), reason)
		for _, job := range m.Jobs {
			name := "a hidden job"
			if !job.Hidden {
				name = fmt.Sprintf("%s #%d, of %s in %s", job.Name, job.ID, job.Owner, job.Workspace)
			}
			rows.add("", "", "", string(job.State), "", "", when(job.EndsBy), "", name)
		}
	}
	return rows
}

func (a *app) rescheduleCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "reschedule POOL ID", Short: "Change a maintenance's deadline, end or reason", Args: takes(2, 2), ValidArgsFunction: a.completePools,
		Long: "Change a maintenance's deadline, end or reason. Lengths count from now.\n" + momentHelp,
	}
	var change client.MaintenanceChange
	deadline := momentFlag(cmd, "deadline", "stop and requeue what still runs at this `time`")
	until := momentFlag(cmd, "until", "check and resume the nodes at this `time`")
	textFlag(cmd, &change.Reason, "reason", "why, for the pool's users")
	cmd.MarkFlagsOneRequired("deadline", "until", "reason")
	cmd.RunE = a.onServer(func(ctx context.Context, api *client.Client, args []string) error {
		id, err := strconv.ParseInt(args[1], 10, 64)
		if err != nil {
			return UsageError("%q is no id; `trainyard pool maintenance` lists them", args[1])
		}
		change.Deadline, change.EndsAt = deadline(nil), until(nil)
		m, err := api.ChangeMaintenance(ctx, args[0], id, change)
		if err != nil {
			return err
		}
		return a.done(m, "%s", maintenanceLine(m))
	})
	return cmd
}
