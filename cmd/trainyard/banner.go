package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/trainyard/trainyard/jobspec"
	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/scheduler/engine"
	"github.com/trainyard/trainyard/service/access"
)

// banner is what the server tells the person who started it.
type banner struct {
	config  *config
	address *net.TCPAddr
	traits  engine.Traits
	// first is set at the start that created the account.
	first bool
	// poolHost is the local pool's machine, if there is a pool yet.
	poolHost   string
	keyDiffers bool
}

func newBanner(ctx context.Context, c *config, app *application, address net.Addr) (*banner, error) {
	b := &banner{config: c, traits: app.machine.Traits()}
	b.address, _ = address.(*net.TCPAddr)
	pool, err := app.db.Read(ctx).PoolNamed(models.LocalPool)
	if err == nil {
		b.poolHost = pool.Host
	} else if !errors.Is(err, models.ErrNotFound) {
		return nil, err
	}
	b.keyDiffers, err = app.services.Access.KeyDiffers(ctx)
	return b, err
}

func (b *banner) text(password string) string {
	host := b.address.IP.String()
	if b.address.IP.IsUnspecified() {
		host = "127.0.0.1"
	}
	lines := []string{"", "  Trainyard is running at " + b.config.scheme() + "://" + net.JoinHostPort(host, strconv.Itoa(b.address.Port)), ""}
	row := func(label, value string) { lines = append(lines, fmt.Sprintf("  %-10s %s", label+":", value)) }
	switch {
	case b.first && b.config.adminPassword == "":
		row("Username", access.FirstAdmin)
		row("Password", password)
		lines = append(lines, "             It is shown only this once. If you lose it: "+b.resetCommand())
	case b.first:
		row("Sign in", "as "+access.FirstAdmin+", with the password from your settings")
	default:
		row("Sign in", "as before. If admin's password is lost: "+b.resetCommand())
	}
	if b.config.externalURL != "" {
		row("Address", b.config.externalURL)
	}
	row("Data", b.config.dataDir)
	row("Database", b.config.describeDatabase())
	if warnings := b.warnings(); len(warnings) > 0 {
		lines = append(lines, "")
		for _, warning := range warnings {
			row("Warning", strings.ReplaceAll(warning, "\n", "\n             "))
		}
	}
	return strings.Join(append(lines, "", "  Ctrl-C stops the server. Jobs keep running.", "", ""), "\n")
}

// resetCommand finds this server's database when it is pasted into a shell.
func (b *banner) resetCommand() string {
	command := []string{"trainyard", "admin", "reset-password"}
	for _, setting := range []string{"config", "data-dir"} {
		if flag := b.config.settings.Lookup(setting); flag.Changed {
			command = append(command, "--"+setting, flag.Value.String())
		}
	}
	return jobspec.ShellWords(command)
}

func (b *banner) warnings() (warnings []string) {
	warn := func(when bool, format string, args ...any) {
		if when {
			warnings = append(warnings, fmt.Sprintf(format, args...))
		}
	}
	elsewhere := b.config.database != "" && b.poolHost != "" && b.poolHost != b.config.hostName
	warn(elsewhere, "The pool local belongs to the host %s, so this server runs no jobs itself.\n"+
		"If this is that machine under a new name, start with --host-name %[1]s.", b.poolHost)
	warn(!elsewhere && b.traits.Simulated, "The nodes and GPUs are simulated (%s). Jobs really run, without those devices.", b.config.simulate)
	warn(!elsewhere && b.traits.Isolation == engine.Landlock,
		"Isolation is weak: jobs run under Landlock, without user namespaces.\n"+
			"They cannot read the server's files, but they can see this machine's processes.")
	warn(!elsewhere && b.traits.Isolation == engine.NoIsolation,
		"Jobs are not isolated: they can read the server's data. The pool local takes\n"+
			"only account admins' jobs until one of them allows members' jobs too.")
	warn(b.keyDiffers, "The last sign-in used another secret key, and its token will not work here.\n"+
		"Give every replica the same TRAINYARD_SECRET_KEY.")
	warn(b.config.passwordInArguments(), "Every user of this machine can read the database's password in the command line.\n"+
		"Give the URL in TRAINYARD_DATABASE or in the config file.")
	warn(!b.address.IP.IsLoopback() && b.config.tlsCert == "",
		"Other machines can reach %s over plain HTTP. Give --tls-cert and --tls-key, or put a proxy with TLS in front.", b.config.listen)
	return warnings
}
