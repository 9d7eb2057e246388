package models_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/trainyard/trainyard/models"
	"github.com/trainyard/trainyard/models/modelstest"
)

func TestADatabaseThatIsNotUTF8IsRefused(t *testing.T) {
	t.Parallel()
	ctx, name := context.WithoutCancel(t.Context()), "test_"+strings.ToLower(rand.Text())
	address, err := url.Parse(modelstest.PostgresURL(t))
	if err != nil {
		t.Fatal(err)
	}
	conn, err := pgx.Connect(ctx, address.String())
	if err == nil {
		_, err = conn.Exec(ctx, "CREATE DATABASE "+name+" ENCODING SQL_ASCII LOCALE 'C' TEMPLATE template0")
	}
	if err != nil {
		t.Fatal(err)
	}
	query := address.Query()
	query.Del("search_path")
	address.Path, address.RawQuery = name, query.Encode()
	if _, err := models.OpenPostgres(ctx, address.String()); !strings.Contains(fmt.Sprint(err), "its encoding is SQL_ASCII") {
		t.Errorf("got %v", err)
	}
	_, err = conn.Exec(ctx, "DROP DATABASE "+name+" WITH (FORCE)")
	if err = errors.Join(err, conn.Close(ctx)); err != nil {
		t.Error(err)
	}
}
