#!/bin/sh
set -eu
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload || true
fi
if [ "$1" = purge ]; then
  dpkg-statoverride --quiet --remove /etc/trainyard/config.yaml || true
  [ ! -d /var/lib/trainyard ] || echo "Trainyard's data and its user are kept; the data is in /var/lib/trainyard."
fi
