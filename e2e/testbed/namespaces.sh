# shellcheck shell=bash
# What beds in private namespaces share. A bed sets SELF, DIR, STATE and LOG, and has the
# internal verbs _launch, which calls enter_namespaces, and _init, which is their PID 1.

# shellcheck source=e2e/testbed/debian.sh
. "${SELF%/*}/debian.sh"

die() { echo "${SELF##*/}: $*" >&2; exit 1; }

# Prints the PID of the bed's init; fails if it is gone or the PID has been reused.
init_pid() {
  local pid
  pid=$(cat "$STATE/pid" 2>/dev/null) &&
    [[ $(tr '\0' ' ' 2>/dev/null <"/proc/$pid/cmdline") == *" _init $DIR " ]] && echo "$pid"
}
record_pid() { pgrep -P "$1" -f " _init " >"$STATE/pid"; }

# await WHAT CMD...: retry CMD for up to 90 s.
await() {
  local what=$1 end=$((SECONDS + 90))
  shift
  until "$@" >/dev/null 2>&1; do
    [ ! -s "$STATE/exited" ] || die "$(head -1 "$STATE/exited") exited; see $LOG"
    ((SECONDS < end)) || die "timed out waiting for $what; see $LOG"
    sleep 0.3
  done
  echo "[${SECONDS}s] $what"
}

# busybox_root FOLDER: make the files of a small image.
busybox_root() {
  local applet
  mkdir -p "$1"/{bin,etc,tmp}
  chmod 1777 "$1/tmp"
  cp /bin/busybox "$1/bin/"
  for applet in $(/bin/busybox --list | grep -vx busybox); do ln -s busybox "$1/bin/$applet"; done
}

# Moves into a new child of each current cgroup, so containers stay under the caller's own limits.
enter_cgroups() {
  local ctl path mnt cg
  [ -d /sys/fs/cgroup/memory ] || die "only cgroup v1 (hybrid) machines are supported"
  while IFS=: read -r _ ctl path; do
    mnt=${ctl#name=}
    cg=/sys/fs/cgroup/${mnt:-unified}${path%/}/testcluster-$$
    mkdir "$cg"
    echo "$cg" >>"$STATE/cgroups"
    if [ "$ctl" = cpuset ]; then
      cat "$cg/../cpuset.cpus" >"$cg/cpuset.cpus"
      cat "$cg/../cpuset.mems" >"$cg/cpuset.mems"
    fi
    # By default the whole bed would weigh as much as one busy process beside it, and its daemons would starve.
    [ ! -f "$cg/cpu.shares" ] || echo 8192 >"$cg/cpu.shares"
    echo $$ >"$cg/cgroup.procs"
  done <<<"$(cat /proc/$$/cgroup)"
}

enter_namespaces() {
  trap 'echo launch >>"$STATE/exited"' EXIT
  enter_cgroups
  exec unshare --net --mount --pid --ipc --uts --cgroup --fork --mount-proc bash "$SELF" _init "$DIR"
}

# Shows this namespace's devices and cgroups alone, and keeps machine-wide settings from being written.
mount_kernel_files() {
  local ctl mnt
  umount -l /sys
  mount -t sysfs -o ro sysfs /sys
  mount -t tmpfs tmpfs /sys/fs/cgroup
  while IFS=: read -r _ ctl _; do
    mnt=${ctl#name=}
    mnt=/sys/fs/cgroup/${mnt:-unified}
    mkdir "$mnt"
    if [ -n "$ctl" ]; then mount -t cgroup -o "$ctl" cgroup "$mnt"; else mount -t cgroup2 cgroup2 "$mnt"; fi
  done </proc/self/cgroup
  for mnt in /proc/sys/{vm,kernel,fs}; do mount --bind -o ro "$mnt" "$mnt"; done
}

down() {
  local pid cg
  if pid=$(init_pid); then
    kill -KILL "$pid"
    timeout 30 tail -s 0.1 --pid="$pid" -f /dev/null
  fi
  if [ -f "$STATE/cgroups" ]; then
    while read -r cg; do
      for _ in {1..50}; do
        [ -d "$cg" ] || break
        find "$cg" -depth -type d -delete 2>/dev/null || sleep 0.1
      done
      [ ! -d "$cg" ] || die "cannot remove $cg"
    done <"$STATE/cgroups"
  fi
  rm -rf --one-file-system "$STATE"
}
