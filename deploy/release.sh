#!/usr/bin/env bash
# Builds a release: an archive for each platform, a .deb for each Linux one, and their checksums.
#
#     deploy/release.sh v1.2.3 [FOLDER]        # into dist/ by default
#     PLATFORMS=linux/amd64 deploy/release.sh v1.2.3
#
# It needs Go, GNU tar and dpkg-deb. One commit always gives the same bytes.
set -euo pipefail

version=${1:-}
if [[ ! $version =~ ^v[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.]+)?$ ]] || (($# > 2)); then
  echo "usage: $0 VERSION [FOLDER], with a version such as v1.2.3 or v1.2.3-rc.1" >&2
  exit 2
fi
read -ra platforms <<<"${PLATFORMS:-linux/amd64 linux/arm64 linux/ppc64le darwin/arm64}"
for platform in "${platforms[@]}"; do
  if [[ ! $platform =~ ^(linux/(amd64|arm64|ppc64le)|darwin/arm64)$ ]]; then
    echo "$platform is not one of linux/amd64, linux/arm64, linux/ppc64le and darwin/arm64" >&2
    exit 2
  fi
done
umask 022
mkdir -p "${2:-dist}"
out=$(realpath "${2:-dist}")
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/programs" "$work/files"
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)}
export SOURCE_DATE_EPOCH

# add_programs PLATFORM FOLDER. The server looks beside itself for the runners of nodes of other architectures.
add_programs() {
  local other
  install -D "$work/programs/trainyard-${1/\//-}" "$2/trainyard"
  for other in "${platforms[@]}"; do
    if [[ $1 == linux/* && $other == linux/* && $other != "$1" ]]; then
      install "$work/programs/trainyard-${other/\//-}" "$2"
    fi
  done
}

add_manual() {
  install -D -m 644 -t "$1" README.md CONTRIBUTING.md LICENSE
  install -D -m 644 -t "$1/docs" docs/*.md docs/openapi.json
  install -D -m 644 -t "$1/docs/images" docs/images/*
}

make_archive() {
  local name=trainyard-$version-${1/\//-}
  add_programs "$1" "$work/$name"
  add_manual "$work/$name"
  [[ $1 != linux/* ]] || install -m 644 deploy/trainyard.service deploy/config.yaml "$work/$name"
  tar -C "$work" --sort=name --owner=0 --group=0 --numeric-owner --mtime="@$SOURCE_DATE_EPOCH" -c "$name" | gzip -n >"$work/files/$name.tar.gz"
  rm -r "${work:?}/$name"
}

make_deb() {
  local arch=${1#linux/} number=${version#v} root=$work/deb script
  arch=${arch/ppc64le/ppc64el}
  number=${number/-/\~} # so that a candidate sorts before its release
  add_programs "$1" "$root/usr/lib/trainyard"
  add_manual "$root/usr/share/doc/trainyard"
  mkdir "$root/usr/bin"
  ln -s ../lib/trainyard/trainyard "$root/usr/bin/trainyard"
  install -D -m 644 deploy/trainyard.service "$root/lib/systemd/system/trainyard.service"
  install -D -m 640 deploy/config.yaml "$root/etc/trainyard/config.yaml"
  for script in postinst prerm postrm; do
    install -D "deploy/debian/$script.sh" "$root/DEBIAN/$script"
  done
  echo /etc/trainyard/config.yaml >"$root/DEBIAN/conffiles"
  cat >"$root/DEBIAN/control" <<CONTROL
Package: trainyard
Version: $number
Architecture: $arch
Maintainer: ${MAINTAINER:-The Trainyard maintainers <root@localhost>}
Installed-Size: $(du -sk --apparent-size "$root" | cut -f1)
Depends: passwd
Recommends: ca-certificates, git
Section: science
Priority: optional
Description: self-hosted platform for distributed training
 The server, the command line and the runner, in one static program.
CONTROL
  find "$root" -exec touch -h -d "@$SOURCE_DATE_EPOCH" {} +
  dpkg-deb --root-owner-group -Zgzip -z6 --build "$root" "$work/files/trainyard_${number}_$arch.deb" >/dev/null
  rm -r "$root"
}

for platform in "${platforms[@]}"; do
  echo "building $platform" >&2
  # Tests set TRIMPATH as they were built, since a change would compile every package again.
  CGO_ENABLED=0 GOOS=${platform%/*} GOARCH=${platform#*/} go build -trimpath="${TRIMPATH:-true}" -buildvcs=false \
    -ldflags "-s -w -X main.release=$version" -o "$work/programs/trainyard-${platform/\//-}" ./cmd/trainyard
done
for platform in "${platforms[@]}"; do
  make_archive "$platform"
  [[ $platform != linux/* ]] || make_deb "$platform"
done
(cd "$work/files" && sha256sum -- * | tee "$out/SHA256SUMS")
mv "$work/files"/* "$out"
