#!/usr/bin/env bash
# Given the output of a `go test` that failed, runs its failed tests once more, one at a time.
#
# Docker, Kubernetes, Slurm, PyTorch and a browser share the processor in the first run, and
# the product's own deadlines can pass there. A rare fault passes too, so each is reported.
set -euo pipefail
readonly output=$1 most=3

refuse() {
  echo "== no second try: $1" >&2
  exit 1
}

# A panic or a kill skips the tests after it, and `FAIL:` is a finding about a package's whole run.
! grep -qE '^(panic: |fatal error: |signal: |\*\*\* Test killed|FAIL: )' "$output" || refuse "a package failed as a whole"
# Each line is a package and a test. A package that failed without a test has only its name.
mapfile -t failed < <(awk '
  /^--- FAIL: / { tests[count++] = $3 }
  /^FAIL\t/ { if (!count) print $2; for (i = 0; i < count; i++) print $2, tests[i]; count = 0 }' "$output")
((${#failed[@]} > 0 && ${#failed[@]} <= most)) || refuse "${#failed[@]} tests failed"
for each in "${failed[@]}"; do
  [[ $each = *" "* ]] || refuse "$each failed outside its tests"
  [[ ! $each =~ FaultCampaign|FullDisk ]] || refuse "a loss that $each finds need not happen twice"
done

for each in "${failed[@]}"; do
  read -r package test <<<"$each"
  go test -count=1 -vet=off -parallel 2 -timeout 6m -run "^$test\$" "$package"
  echo "== FLAKY: $test passed only on its second try. The first began:"
  grep -m 1 -A 12 -e "^--- FAIL: $test " "$output" | cut -c 1-400
done
