# shellcheck shell=bash
# Runs the parts of `./x test`, some beside others, and reports how each ended and how long it took.

# Arguments: the part's name, then its command. A part that fails is recorded, and does not end the script.
part() {
  local began=$SECONDS outcome=passed status
  say "$1"
  # A subshell whose status is tested directly would ignore `set -e`.
  set +e
  (set -e && "${@:2}")
  status=$?
  set -e
  [[ $status == 0 ]] || outcome=FAILED
  printf '%-34s %s %3d min %02d s\n' "$1" $outcome $(((SECONDS - began) / 60)) $(((SECONDS - began) % 60)) >>"$OUTCOMES"
}

# Whether any part has failed, or any whose name starts with the argument.
has_failed() { grep -q "^${1:-}.*FAILED" "$OUTCOMES"; }

# Runs a command in a process group of its own, and keeps its output for `await_background`.
in_background() {
  set -m
  "$@" </dev/null >"$RUN/background.log" 2>&1 &
  BACKGROUND=$!
  set +m
}

# As `in_background`, for a program that may use only the time that nothing else wants.
in_idle_time() {
  have setsid || { in_background nice -n 19 "$@" && return; }
  # Linux shares the processors between sessions first, and each process of the lab has its own.
  setsid bash -c '(echo 19 >/proc/self/autogroup) 2>/dev/null; exec nice -n 19 "$@"' - "$@" \
    </dev/null >"$RUN/background.log" 2>&1 &
  BACKGROUND=$!
}

await_background() {
  local status=0
  wait "$BACKGROUND" || status=$?
  BACKGROUND=
  cat "$RUN/background.log"
  [[ $status == 0 ]] || echo "The work in the background FAILED" >>"$OUTCOMES"
}

begin_parts() {
  RUN=$(mktemp -d)
  NOT_RUN=$RUN/not-run
  export OUTCOMES=$RUN/outcomes
  touch "$NOT_RUN" "$OUTCOMES"
  trap end_parts EXIT
  trap 'exit 130' INT TERM HUP
}

end_parts() {
  local status=$?
  [[ -z ${BACKGROUND:-} ]] || kill -- "-$BACKGROUND" 2>/dev/null || true
  [[ -z ${OWNS_THE_LAB:-} ]] || lab down
  say "Summary"
  cat "$NOT_RUN" "$OUTCOMES"
  printf '%-41s %3d min %02d s\n' "In all" $((SECONDS / 60)) $((SECONDS % 60))
  ! has_failed || status=1
  rm -r "$RUN"
  exit $status
}
