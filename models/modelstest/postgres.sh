#!/bin/sh
# Starts a throwaway Postgres, prints its URL, and removes it when input ends.
# Each line of input is arguments for pg_ctl.
set -eu

# A socket's path must be short, and any user must reach it, so TMPDIR won't do.
dir=$(mktemp -d /tmp/trainyard-postgres.XXXXXX)
trap 'pg_ctl stop -D "$dir/data" -m immediate >/dev/null 2>&1 || true; rm -rf "$dir"' EXIT
trap 'exit 1' HUP INT PIPE TERM
chmod 711 "$dir"

(umask 077 && echo "$PASSWORD" >"$dir/password")
initdb -D "$dir/data" -U trainyard --pwfile "$dir/password" -A scram-sha-256 -E UTF8 --no-sync >&2
cat >>"$dir/data/postgresql.conf" <<SETTINGS
listen_addresses = ''
unix_socket_directories = '$dir'
max_connections = 400
fsync = off
full_page_writes = off
SETTINGS
pg_ctl start -D "$dir/data" -l "$dir/log" -w >&2 || { cat "$dir/log" >&2; exit 1; }

echo "postgres://trainyard:$PASSWORD@localhost:5432/postgres?host=$dir"
while read -r arguments; do
  # shellcheck disable=SC2086 # they are several words
  pg_ctl $arguments -D "$dir/data" -l "$dir/log" -w >&2
  echo finished
done
