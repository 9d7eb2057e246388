# shellcheck shell=bash disable=SC2034
# Debian's packages, for the beds and for CI.

DOCKER_BED_PACKAGES=(busybox-static iptables iproute2 openssl procps libseccomp2 libdevmapper1.02.1)
KUBERNETES_BED_PACKAGES=(containerd runc containernetworking-plugins busybox-static iptables iproute2 openssl)

# need_debian PACKAGE... installs those that are missing.
need_debian() {
  local package missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=600)
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || apt=(sudo "${apt[@]}")
  "${apt[@]}" update
  "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null
}
