# Trainyard's settings. `trainyard serve --help` lists them all; here a flag's
# dashes are underscores. Jobs cannot see this file, so secrets may go in it.
data_dir: /var/lib/trainyard
listen: 127.0.0.1:8080

# For other machines, with TLS:
# listen: :8443
# tls_cert: /etc/trainyard/fullchain.pem
# tls_key: /etc/trainyard/key.pem
# external_url: https://trainyard.example.com:8443

# Postgres in place of SQLite. Replicas share the key: openssl rand -hex 32
# database: postgres://trainyard:PASSWORD@db.example.com/trainyard?sslmode=verify-full
# secret_key: KEY

# Logs and code in S3-compatible storage:
# s3_url: https://s3.example.com/trainyard
# s3_access_key: ID
# s3_secret_key: KEY

# Paths that every job of the local pool may use:
# mount: [/datasets:ro, /scratch]
