package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/trainyard/trainyard/models"
)

// connectTimeout is in seconds. Without one, a host that drops packets holds
// up the start for minutes.
const connectTimeout = "10"

// checkDatabaseURL never repeats any of the URL: in a malformed one, any part
// may be the password.
func checkDatabaseURL(address string) error {
	scheme, _, _ := strings.Cut(address, "://")
	if scheme != "postgres" && scheme != "postgresql" {
		return errors.New("must be a URL such as postgres://USER:PASSWORD@HOST/NAME; leave it out to use SQLite")
	}
	parsed, err := url.Parse(address)
	if err == nil {
		// A bare / ? or # in the password pushes the @ out of its place.
		firstKey, _, _ := strings.Cut(parsed.RawQuery, "=")
		if !strings.Contains(parsed.EscapedPath()+firstKey+parsed.Fragment, "@") {
			return nil
		}
	}
	return errors.New("is not a valid URL; percent-encode the signs in its password, such as %2F for / and %23 for #")
}

func (c *config) sqlitePath() string { return filepath.Join(c.dataDir, "trainyard.db") }

// findDatabase is for commands that must not make a new, empty one.
func (c *config) findDatabase() error {
	if _, err := os.Stat(c.sqlitePath()); c.database == "" && err != nil {
		return fmt.Errorf("cannot find the database: %w\n%s", err, howToReachServer("--database"))
	}
	return nil
}

// packagedConfig is where the .deb keeps the server's settings.
const packagedConfig = "/etc/trainyard/config.yaml"

// howToReachServer is for a command that has not found the server's files.
func howToReachServer(flag string) string {
	advice := "Run this as the server's user, with the server's --data-dir, " + flag + " or --config"
	if _, err := os.Stat(packagedConfig); err == nil {
		advice += ". For the installed service: sudo -u trainyard trainyard … --config " + packagedConfig
	}
	return advice
}

func (c *config) openExistingDatabase(ctx context.Context) (*models.DB, error) {
	if err := c.findDatabase(); err != nil {
		return nil, err
	}
	return c.openDatabase(ctx)
}

func (c *config) databaseAddress() models.Address {
	address, err := url.Parse(c.database)
	if c.database == "" || err != nil || address.Query().Has("connect_timeout") {
		return models.Address{Postgres: c.database, SQLite: c.sqlitePath()}
	}
	address.RawQuery = strings.TrimPrefix(address.RawQuery+"&connect_timeout="+connectTimeout, "&")
	return models.Address{Postgres: address.String()}
}

func (c *config) openDatabase(ctx context.Context) (*models.DB, error) {
	if c.database == "" {
		return models.OpenSQLite(ctx, c.sqlitePath())
	}
	db, err := models.OpenPostgres(ctx, c.databaseAddress().Postgres)
	return db, c.explainDatabase(err)
}

// explainDatabase rewords the errors of a connection, which could show a password.
func (c *config) explainDatabase(err error) error {
	if bad, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
		bad.ConnString = c.describeDatabase()
		return fmt.Errorf("the database's URL is not valid: %w", bad)
	}
	if failed, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		return fmt.Errorf("cannot connect to %s; check that it runs, and the user, password and name in the URL:\n%w",
			c.describeDatabase(), failed.Unwrap())
	}
	return err
}

// describeDatabase leaves out the parts of the URL that can hold a password.
func (c *config) describeDatabase() string {
	address, err := url.Parse(c.database)
	if c.database == "" || err != nil {
		return "SQLite"
	}
	return "Postgres at " + address.Host + address.Path
}

func (c *config) passwordInArguments() bool {
	address, err := url.Parse(c.database)
	if err != nil || !strings.Contains(strings.Join(os.Args, " "), c.database) {
		return false
	}
	_, inUser := address.User.Password()
	return inUser || address.Query().Has("password")
}
