# shellcheck shell=bash
# Measures a release build beside a real controller. Each part gets a lab of its own.

bench() {
  need_rust
  need_lab_tools
  say "Building a release. The first build takes a quarter of an hour."
  cargo build --locked --release --package decant --package decant-bench
  export DECANT_BIN=$TARGET/release/decant DECANT_LAB_JVM=-Xmx8g
  export DECANT_LAB_DIR=$PWD/.run/bench DECANT_LAB_PORT=${DECANT_LAB_PORT:-23000}
  trap 'lab down' EXIT
  trap 'exit 130' INT TERM HUP
  local part parts=("$@") outcome=0
  [[ $# != 0 ]] || parts=(large fleet plans receipts wide history incidents restart predownload copy answers snapshots)
  for part in "${parts[@]}"; do
    lab down
    if [[ $part == answers || $part == snapshots ]]; then lab up; else lab bare; fi
    "$TARGET/release/decant-bench" "$part" "$(lab_address "['zookeeper']")" \
      "$(lab_address "['clusters']['east']['controller']")" || outcome=1
  done
  return $outcome
}
