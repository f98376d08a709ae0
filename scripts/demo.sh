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

use_demo_lab() {
  export DECANT_LAB_DIR=${DECANT_LAB_DIR:-$PWD/.run/demo} DECANT_LAB_PORT=${DECANT_LAB_PORT:-22000}
  export DECANT_URL=http://127.0.0.1:${DECANT_PORT:-7878}
}

# Leaves the console running at $DECANT_URL, until this script ends.
start_demo() {
  need_rust
  need_lab_tools
  use_demo_lab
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

demo_guide() {
  cat <<TEXT

Open $DECANT_URL and try these. Run the commands in a second terminal. Ctrl-C stops everything.

  1. Copy a table      Copy a table > orders, to west. Rows keep arriving while it runs.
  2. Add a server      ./x demo add 4, then Rebalance > history_OFFLINE.
  3. Break that        ./x demo freeze 4 while it runs. The job names the cause. ./x demo thaw 4 repairs it.
  4. Share it          Share, on the job's page.
  5. Add a cold tier   Tiers > history_OFFLINE, and change the age in its policy.
  6. Add an index      Refresh > history_OFFLINE, and tick a range index.
  7. Replace a server  Servers > Server_east_1 > Replace. When the job asks for the swap: ./x demo replace 1

TEXT
}

# Does one thing to a server of east, in a demo that is running.
demo_server() {
  local action=$1 number=${2:-}
  [[ $number == [1-9] ]] || die "Name a server of east by its number, as in: ./x demo $action 4"
  use_demo_lab
  lab status >/dev/null 2>&1 || die "The demo is not running. Start it with: ./x demo"
  case $action in
    add)
      lab server east "$number"
      lab tenant east retail "$number" --add
      ;;
    freeze | thaw | kill | start) lab "$action" "east-server$number" ;;
    replace) lab successor east "$number" >/dev/null && lab swap east "$number" ;;
    *) die "The demo can add, freeze, thaw, kill, start or replace a server." ;;
  esac
}

demo() {
  if [[ $# != 0 ]]; then
    demo_server "$@"
    return
  fi
  start_demo
  demo_guide
  wait "$console"
}

screenshots() {
  need_browser
  # One picture shows a server's directory.
  export DECANT_LAB_DIR=${DECANT_LAB_DIR:-/tmp/decant-demo}
  start_demo
  npm run --prefix tests/browser screenshots
}
