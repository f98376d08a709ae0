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

test_live() {
  build
  need_lab
  say "Live tests"
  # The tests take turns at the lab by themselves.
  cargo test --locked --workspace --test live -- --include-ignored --test-threads 200 "$@" |
    grep --line-buffered -v 'has been running for over'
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
