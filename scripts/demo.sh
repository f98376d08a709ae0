# shellcheck shell=bash
# The console on two real clusters. The demo has its own lab, so the tests can run beside it.

lab_address() { lab status | python3 -c "import json, sys; print(json.load(sys.stdin)$1)"; }

stop_demo() {
  trap '' INT TERM
  say "Stopping the demo"
  if [[ -n ${console:-} ]]; then
    kill "$console" 2>/dev/null || true
    wait "$console" || true
  fi
  lab down
}

# Leaves the console running at $DECANT_URL, until this script ends.
start_demo() {
  need_rust
  need_lab_tools
  export DECANT_LAB_DIR=${DECANT_LAB_DIR:-$PWD/.run/demo} DECANT_LAB_PORT=${DECANT_LAB_PORT:-22000}
  export DECANT_URL=http://127.0.0.1:${DECANT_PORT:-7878}
  if lab status >/dev/null 2>&1; then
    die "A lab is running in $DECANT_LAB_DIR. Stop it with:  DECANT_LAB_DIR=$DECANT_LAB_DIR ./x lab down"
  fi
  build

  trap stop_demo EXIT
  trap 'exit 130' INT TERM HUP
  say "Starting the clusters"
  lab up
  lab seed
  "$DECANT_BIN" serve --listen "$DECANT_URL" --data "$DECANT_LAB_DIR/console" >"$DECANT_LAB_DIR/address" &
  console=$!
  until [[ -s $DECANT_LAB_DIR/address ]]; do
    kill -0 "$console" 2>/dev/null || die "The console did not start. DECANT_PORT chooses another port."
    sleep 0.2
  done
  for cluster in east west; do
    "$DECANT_BIN" cluster add $cluster --zookeeper "$(lab_address "['zookeeper']")" \
      --controller "$(lab_address "['clusters']['$cluster']['controller']")" >/dev/null
  done
}

demo() {
  start_demo
  say "Open $DECANT_URL and copy the table orders from east to west. Ctrl-C stops everything."
  wait "$console"
}

screenshots() {
  need_browser
  # One picture shows a server's directory.
  export DECANT_LAB_DIR=${DECANT_LAB_DIR:-/tmp/decant-demo}
  start_demo
  npm run --prefix tests/browser screenshots
}
