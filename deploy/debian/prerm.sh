#!/bin/sh
set -eu
if [ "$1" = remove ] && [ -d /run/systemd/system ]; then
  systemctl disable --now trainyard.service || true
  # No server will come back for the local pool's jobs.
  systemctl kill --signal KILL trainyard.service 2>/dev/null || true
fi
