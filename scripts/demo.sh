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

# A restarter gets few variables, so its command names the lab.
demo_settings() {
  python3 -c 'import json, sys; print("[restarters.lab]\ncommand =", json.dumps(sys.argv[1:], ensure_ascii=False))' \
    env "DECANT_LAB_DIR=$DECANT_LAB_DIR" "DECANT_LAB_PORT=$DECANT_LAB_PORT" "PYTHONPATH=$PWD/tests" python3 -m lab restart
}

# Leaves the console running at $DECANT_URL, until this script ends. $DEMO_LINK opens it.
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
  # Two servers of their own, so that a change of the tier has segments to move.
  lab server east 5
  lab server east 6
  lab tenant east hdd 5 6
  lab seed
  # The link holds the key, which other users of this host must not read.
  install -m 600 /dev/null "$DECANT_LAB_DIR/address"
  demo_settings >"$DECANT_LAB_DIR/decant.toml"
  DECANT_STORES__VAULT__URL=$DECANT_LAB_DIR/vault DECANT_STORES__DEEP__URL=$DECANT_LAB_DIR/east/deep-store \
    DECANT_CONFIG=$DECANT_LAB_DIR/decant.toml \
    "$DECANT_BIN" serve --listen "$DECANT_URL" --data "$DECANT_LAB_DIR/console" \
    >"$DECANT_LAB_DIR/address" 2>"$DECANT_LAB_DIR/console.log" &
  console=$!
  until [[ -s $DECANT_LAB_DIR/address ]]; do
    kill -0 "$console" 2>/dev/null || die "The console did not start: $(cat "$DECANT_LAB_DIR/console.log") DECANT_PORT chooses another port."
    sleep 0.2
  done
  DEMO_LINK=$(awk 'END { print $NF }' "$DECANT_LAB_DIR/address")
  export DEMO_LINK
  for cluster in east west; do
    "$DECANT_BIN" cluster add $cluster --zookeeper "$(lab_address "['zookeeper']")" \
      --controller "$(lab_address "['clusters']['$cluster']['controller']")" >/dev/null
  done
}

demo_pinot() {
  [[ $(lab_address "['complete']") == False ]] || return 0
  echo "This demo has the servers of Pinot 0.11 and no minion. Changing a column's type, rebuilding and restoring"
  echo "segments, and tiers in directories need a complete Pinot:  PINOT_HOME=/path/to/apache-pinot-1.5.1-bin ./x demo"
}

demo_guide() {
  cat <<TEXT

Open $DEMO_LINK
and try these. Run the commands in a second terminal. Ctrl-C stops everything.

  1. Copy a table      Copy a table > orders, to west. Rows keep arriving while it runs.
  2. Add a server      ./x demo add 4, then Rebalance > history_OFFLINE. Choose batches, which leave you time for 3.
  3. Break that        ./x demo freeze 4 while it runs. The job names the cause. ./x demo thaw 4 repairs it.
  4. Share it          Share, on the job's page.
  5. Add a cold tier   Tiers > history_OFFLINE > Edit the policy. Make the age 14d.
  6. Add an index      Refresh > history_OFFLINE > Change its config or schema. Tick a range index.
  7. Replace a server  Servers > Server_east_1 > Plan a replacement. Once it runs, ./x demo replace 1 plays the new host.
  8. Get paged         ./x demo incident stops a partition of orders. See the Overview, and press Plan a repair.
  9. Lose a table      ./x demo drop drops history. Snapshots gets it back, from a snapshot if you took one first.
 10. Restart east      Servers > Restart > Make the plan. The restarter "lab" stops and starts each process.

The command line is $DECANT_BIN.
$(demo_pinot)

TEXT
}

# Prints a Python expression over `answer`, which is what the console's API has at a path.
ask_console() {
  KEY=$("$TARGET/debug/decant" key 2>/dev/null) python3 -c "
import json, os, urllib.request as web
request = web.Request('$DECANT_URL/api/v1$1', headers={'Authorization': 'Bearer ' + os.environ['KEY']})
answer = json.load(web.build_opener(web.ProxyHandler({})).open(request))
print($2)"
}

# Does the operator's part of a replacement that has begun: the predownload, and then the swap.
demo_replace() {
  local number=$1 job token
  job=$(ask_console /jobs "next((job['id'] for job in answer
    if job['title'] == 'Replace Server_east_$number on east' and not job['finished_at']), '')")
  [[ -n $job ]] || die "Start the replacement first: Servers > Server_east_$number > Plan a replacement."
  token=$(ask_console "/jobs/$job/instructions" "answer['command'].split()[0].partition('=')[2]")
  say "Predownloading"
  DECANT_JOB_TOKEN=$token "$TARGET/debug/decant" predownload --properties "$(lab successor east "$number")"
  say "Waiting until the job asks for the swap"
  while :; do
    case $(ask_console "/jobs/$job" "'ended' if answer['finished_at'] else [own['code'] for own in answer['findings']]") in
      *replace.swap*) break ;;
      ended) die "The job has ended, so the server stays." ;;
    esac
    sleep 1
  done
  say "Stopping the old server, and starting the new one"
  lab swap east "$number"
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
    replace) demo_replace "$number" ;;
    *) die "The demo can add, freeze, thaw, kill, start or replace a server." ;;
  esac
}

# Stops a partition of orders in a demo that is running. The argument says how.
demo_incident() {
  use_demo_lab
  lab status >/dev/null 2>&1 || die "The demo is not running. Start it with: ./x demo"
  lab incident "${1:-gave-up}" orders
  echo "The overview of east names it now, and it becomes an incident that pages in a minute."
}

# Drops the table history in a demo that is running, as somebody might by mistake.
demo_drop() {
  use_demo_lab
  lab status >/dev/null 2>&1 || die "The demo is not running. Start it with: ./x demo"
  lab incident dropped history
  echo "The overview of east names it now, and offers to plan a recovery."
}

demo() {
  if [[ ${1:-} == drop ]]; then
    demo_drop
    return
  fi
  if [[ ${1:-} == incident ]]; then
    demo_incident "${@:2}"
    return
  fi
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
