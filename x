#!/usr/bin/env bash
# The project's one script. Run it with no arguments for a list of commands.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")"

export PATH="$PATH:${CARGO_HOME:-$HOME/.cargo}/bin"
TARGET=${CARGO_TARGET_DIR:-$PWD/target}

say() { printf '\n==> %s\n' "$*" >&2; }
die() { printf '%s\n' "$*" >&2; exit 1; }
have() { command -v "$1" >/dev/null; }
lab() { PYTHONPATH="$PWD/tests" python3 -m lab "$@"; }

source scripts/setup.sh
source scripts/demo.sh
source scripts/parts.sh
source scripts/live.sh
source scripts/test.sh
source scripts/bench.sh
source scripts/package.sh

usage() {
  cat <<'TEXT'
./x demo          start two real Pinot clusters with sample tables, and the console
./x demo ACTION N add, freeze, thaw, kill, start or replace server N of the running demo
./x demo incident stop a partition of the running demo; add gave-up, one-gave-up or deleted to say how
./x demo drop     drop a table of the running demo, to recover it
./x test [PART]   run every check, or one part: lint, unit, chart, live or browser; or the whole conformance suite
./x bench [PART]  measure speed and memory beside Pinot, or one part: large, fleet, plans, receipts, wide, history, incidents, restart, predownload, copy, answers or snapshots
./x package       build an archive with the binary, its licence, a systemd unit and example settings
./x lab COMMAND   drive the test lab by hand; see ./x lab --help
./x screenshots   remake the pictures in docs/
./x setup         only install what the commands above need
TEXT
}

command=${1:-help}
shift || true
case $command in
  demo) demo "$@" ;;
  test) run_tests "$@" ;;
  compile-checks) compile_checks ;; # A part of `test`, which needs a process of its own.
  lab) need_lab_tools && lab "$@" ;;
  bench) bench "$@" ;;
  package) package ;;
  screenshots) screenshots ;;
  setup) need_everything ;;
  help | -h | --help) usage ;;
  *) usage >&2 && exit 2 ;;
esac
