#!/bin/bash
# Two real Docker servers for integration tests, from packages alone (Debian 12, root).
#
#   docker.sh up DIR                  fetch what is missing and start (no-op if running)
#   docker.sh exec DIR CMD...         run CMD on the servers' network, at 10.77.0.1
#   docker.sh on DIR HOST CMD...      run CMD on gpu1 or gpu2, where `docker` reaches its daemon
#   docker.sh image DIR NAME ROOTFS   load the folder ROOTFS as image NAME on both
#   docker.sh tool DIR CMD...         run one of the bed's programs here, such as docker-registry
#   docker.sh down DIR                stop everything and delete the state; keeps DIR/log
#
# gpuN is 10.77.0.1N, with its own network, mounts and daemon. It listens on DIR/state/gpuN.sock,
# and on port 2376 for the certificates in DIR/state. Both see DIR/state/shared, and have the
# image localhost/busybox:dev. gpu2 has a stand-in for NVIDIA's hook, so it accepts requests for GPUs.
#
# Everything lives in private namespaces. The network has no link to the outside and no default
# route. Killing the namespace's PID 1 ends it all.
set -euo pipefail

TOOLS=${DOCKER_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/trainyard-ci/docker}
HOSTS=(gpu1 gpu2) NETWORK=10.77.0

SELF=$(realpath "$0")
# shellcheck source=e2e/testbed/namespaces.sh
. "${SELF%/*}/namespaces.sh"
[ $# -ge 2 ] || die "usage: up|down DIR, exec|tool DIR CMD..., on DIR HOST CMD..., image DIR NAME ROOTFS"
[ "$(id -u)" = 0 ] || die "needs root"
VERB=$1 DIR=$(realpath -m "$2")
shift 2
STATE=$DIR/state LOG=$DIR/log
export PATH=$PATH:/usr/sbin:/sbin
TOOL_PATH=$TOOLS/usr/bin:$TOOLS/usr/sbin

# The packages are unpacked, not installed, which would start daemons on this machine.
fetch_missing() {
  local debs deb
  mkdir -p "${TOOLS%/*}"
  exec 9>"$TOOLS.lock"
  flock 9
  need_debian "${DOCKER_BED_PACKAGES[@]}"
  if [ ! -d "$TOOLS" ]; then
    debs=$(mktemp -d "$TOOLS.XXXX")
    apt-get -o DPkg::Lock::Timeout=600 -qq update
    (cd "$debs" && apt-get -qq download docker.io containerd runc tini docker-registry 2>/dev/null)
    for deb in "$debs"/*.deb; do dpkg -x "$deb" "$debs/root"; done
    ln -sf tini-static "$debs/root/usr/bin/docker-init"
    mv "$debs/root" "$TOOLS"
    rm -r "$debs"
  fi
  exec 9>&-
}

# One CA, and one certificate that serves the daemons and their clients.
write_pki() {
  local new=(openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 30)
  "${new[@]}" -subj /CN=test-ca -keyout ca.key -out ca.crt
  "${new[@]}" -subj /CN=admin -keyout tls.key -out tls.crt -CA ca.crt -CAkey ca.key \
    -addext basicConstraints=CA:FALSE -addext extendedKeyUsage=serverAuth,clientAuth \
    -addext "subjectAltName=IP:127.0.0.1,IP:$NETWORK.11,IP:$NETWORK.12"
}

write_config() {
  mkdir shared gpu1 gpu2 gpu2/bin
  ln -s /bin/true gpu2/bin/nvidia-container-runtime-hook
  echo '{}' >daemon.json
  echo "nameserver 127.0.0.1" >resolv.conf # names are never asked of anyone
  printf 'version = 2\ndisabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]\n' >containerd.toml
}

on() {
  local host=$1 pid
  shift
  pid=$(init_pid) || die "no bed is running in $DIR"
  PATH=$TOOL_PATH:$PATH DOCKER_HOST=unix://$STATE/$host.sock DOCKER_CONFIG=$STATE/client \
    nsenter -t "$pid" -m -p -i -C nsenter -t "$(<"$STATE/$host/pid")" -n -m -u env -C "$PWD" "$@"
}

load_image() {
  local host
  for host in "${HOSTS[@]}"; do
    tar -C "$2" -c . | on "$host" docker import -c 'CMD ["/bin/sh"]' - "$1" >/dev/null
  done
}

# One server, in network, mount and UTS namespaces of its own.
serve() {
  local host=$1
  echo $$ >"$host/pid"
  hostname "$host"
  mount --make-rshared / # shared only among this namespace's own children
  mount -t tmpfs tmpfs /run
  mount -t tmpfs tmpfs /var/lib # Docker syncs at every step, which takes seconds on a busy disk
  mkdir "$host"/{etc,etc-work}
  mount -t overlay -o "lowerdir=/etc,upperdir=$STATE/$host/etc,workdir=$STATE/$host/etc-work" overlay /etc
  cp --remove-destination resolv.conf /etc/
  mount_kernel_files
  ip link set lo up
  ip link add eth0 type veth peer name "$host" netns 1
  nsenter -t 1 -n ip link set "$host" master lan up
  ip addr add "$NETWORK.1${host#gpu}/24" dev eth0
  ip link set eth0 up
  PATH=$STATE/$host/bin:$TOOL_PATH:$PATH
  containerd --config containerd.toml &
  until [ -S /run/containerd/containerd.sock ]; do sleep 0.05; done
  # A negative OOM score would need CAP_SYS_RESOURCE.
  dockerd --config-file daemon.json --containerd /run/containerd/containerd.sock --oom-score-adjust 0 \
    --host "unix://$STATE/$host.sock" --host unix:///run/docker.sock --host "tcp://$NETWORK.1${host#gpu}:2376" --group root \
    --tlsverify --tlscacert ca.crt --tlscert tls.crt --tlskey tls.key \
    --dns "$NETWORK.1" --insecure-registry "$NETWORK.0/24"
}

# PID 1 of the bed.
init() {
  local host
  [ $$ = 1 ] || die "_init is internal"
  cd "$STATE"
  ip link set lo up
  ip link add lan address 02:00:00:00:00:01 type bridge
  ip addr add $NETWORK.1/24 dev lan
  ip link set lan up
  for host in "${HOSTS[@]}"; do
    { unshare --net --mount --uts bash "$SELF" _serve "$DIR" "$host" >"$LOG/$host.log" 2>&1 || true; echo "$host" >>exited; } &
  done
  while :; do sleep 3600 & wait $! || true; done # also reaps orphans
}

answers() { [ -S "$STATE/$1.sock" ] && on "$1" docker version; }

up() {
  local host
  if init_pid >/dev/null && [ ! -s "$STATE/exited" ]; then return; fi
  fetch_missing
  down # clear what a killed bed left
  trap down EXIT
  mkdir -p "$LOG" "$STATE"
  (cd "$STATE"; write_pki 2>"$LOG/pki.log"; write_config)
  # A clean environment: no proxy settings or tokens reach the daemons.
  env -i PATH="$PATH" HOME="$STATE" DOCKER_TOOLS="$TOOLS" \
    setsid bash "$SELF" _launch "$DIR" </dev/null >"$LOG/init.log" 2>&1 &
  await namespaces record_pid $!
  for host in "${HOSTS[@]}"; do await "$host" answers "$host"; done
  busybox_root "$STATE/busybox"
  load_image localhost/busybox:dev "$STATE/busybox"
  trap - EXIT
}

case $VERB in
up | down) "$VERB" ;;
on) on "$@" ;;
tool) PATH=$TOOL_PATH:$PATH exec "$@" ;;
image) load_image "$@" ;;
exec)
  pid=$(init_pid) || die "no bed is running in $DIR"
  exec nsenter -t "$pid" -n "$@"
  ;;
_launch) enter_namespaces ;;
_init)
  trap 'echo init >>"$STATE/exited"' EXIT
  init
  ;;
_serve) serve "$@" ;;
*) die "unknown command $VERB" ;;
esac
