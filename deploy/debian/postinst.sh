#!/bin/sh
set -eu
[ "$1" = configure ] || exit 0

# The data folder cannot be the home folder, which account admins' jobs see.
getent passwd trainyard >/dev/null ||
  useradd --system --user-group --home-dir /nonexistent --no-create-home --shell /usr/sbin/nologin trainyard
[ -d /var/lib/trainyard ] || install -d -m 700 -o trainyard -g trainyard /var/lib/trainyard
config=/etc/trainyard/config.yaml
if [ -f "$config" ] && ! dpkg-statoverride --list "$config" >/dev/null; then
  dpkg-statoverride --update --add root trainyard 640 "$config"
fi

if [ -d /run/systemd/system ]; then
  systemctl daemon-reload
  # Jobs go on across this. A server that was not running stays so.
  systemctl try-restart trainyard.service || echo "Trainyard did not restart; see: journalctl -u trainyard" >&2
fi
if [ -z "${2:-}" ]; then
  echo "Look over $config, and then: systemctl enable --now trainyard"
  echo "The first start prints admin's password: journalctl -u trainyard"
fi
