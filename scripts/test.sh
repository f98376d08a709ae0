# shellcheck shell=bash
# The parts of `./x test`. Arguments after a part's name go to its test runner.

# Uses a lab that is running already, and leaves it so. One that is started here ends with this script.
need_lab() {
  need_lab_tools
  if ! lab status >/dev/null 2>&1; then
    say "Starting the lab"
    trap 'lab down' EXIT
    trap 'exit 130' INT TERM HUP
    lab up
  fi
}

test_lint() {
  need_lab_tools
  need_linters
  say "Lints"
  cargo fmt --all --check
  shellcheck --external-sources --check-sourced x .ci/run
  "$PYTHON_TOOLS/bin/ruff" format --check tests
  "$PYTHON_TOOLS/bin/ruff" check tests
  "$PYTHON_TOOLS/bin/mypy" tests/lab
  # Compiles the lab's Java, with javac's lints as errors.
  lab install
  npm run --prefix tests/browser lint
  cargo clippy --locked --workspace --all-targets -- --deny warnings
  cargo clippy --locked --package decant-app --package decant-plan --features decant-app/hydrate \
    --target wasm32-unknown-unknown -- --deny warnings
}

test_unit() {
  say "Unit tests"
  cargo test --locked --workspace --lib --bins "$@"
}

can_mount_tmpfs() {
  local place status=0
  place=$(mktemp -d)
  mount -t tmpfs -o size=16k tmpfs "$place" 2>/dev/null && umount "$place" || status=1
  rmdir "$place"
  return $status
}

# Prints a line for each thing that this machine lacks: the word in the names of the tests that need it, then the thing.
unmet_needs() {
  [[ $(lab status) == *'"complete": true'* ]] || echo "a_complete_pinot a complete Pinot in PINOT_HOME or PINOT_CLASSPATH"
  have weed || have micromamba || echo "_s3_ SeaweedFS's weed on the PATH, or micromamba to install it"
  can_mount_tmpfs || echo "tmpfs the right to mount a tmpfs"
  [[ -n ${DECANT_RELEASED_BIN:-} ]] || echo "the_released_binary the last release's decant in DECANT_RELEASED_BIN"
}

live_tests() { cargo test --locked --quiet --workspace --test live -- --include-ignored "$@"; }

test_live() {
  build
  need_lab
  say "Live tests"
  local names word thing name skips=() not_run=()
  names=$(live_tests --list --format terse "$@" | sed -n 's/: test$//p')
  while read -r word thing; do
    skips+=(--skip "$word")
    for name in $names; do
      [[ $name != *"$word"* ]] || not_run+=("NOT RUN $name: it needs $thing")
    done
  done < <(unmet_needs)
  # The tests take turns at the lab by themselves.
  live_tests --format pretty --test-threads 200 "${skips[@]}" "$@" | grep --line-buffered -v 'has been running for over'
  printf '%s\n' "${not_run[@]}"
}

test_browser() {
  need_browser
  build
  need_lab
  say "Browser tests"
  npm test --prefix tests/browser -- "$@"
}

run_tests() {
  need_rust
  case ${1:-all} in
    all) for part in lint unit live browser; do "test_$part"; done ;;
    faults) DECANT_FAULTS=${2:-all} test_live --nocapture fault_suite ;;
    lint | unit | live | browser) "test_$1" "${@:2}" ;;
    *) die "There is no part '$1'. Choose lint, unit, live, browser or faults." ;;
  esac
}
