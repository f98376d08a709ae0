# shellcheck shell=bash
# The parts of `./x test`. Arguments after a part's name go to its test runner.

lab_is_up() { lab status >/dev/null 2>&1; }

# A lab that is running already is used, and left so. Any other ends with this script.
claim_lab() { lab_is_up || OWNS_THE_LAB=yes; }

need_lab() {
  need_lab_tools
  lab_is_up || lab up
}

quick_lints() {
  need_lab_tools
  need_linters
  cargo fmt --all --check
  shellcheck --external-sources --check-sourced x .ci/run
  "$PYTHON_TOOLS/bin/ruff" format --check tests
  "$PYTHON_TOOLS/bin/ruff" check tests
  "$PYTHON_TOOLS/bin/mypy" --config-file tests/pyproject.toml tests/lab tests/kubernetes
  # Compiles the lab's Java, with javac's lints as errors.
  lab install
  cc -fsyntax-only -Wall -Wextra -Werror tests/live/tests/predownload.c
  npm run --prefix tests/browser lint
  if have promtool; then
    promtool test rules packaging/alerts.test.yml
  else
    echo "NOT RUN packaging/alerts.test.yml: it needs promtool on the PATH, or apt to fetch it" >>"$NOT_RUN"
  fi
  ! grep -rnE '#\[(tokio::)?test' app tests/bench tests/live/src || die "These crates have test = false, so that never runs."
}

clippy() {
  cargo clippy --locked --workspace --lib --bins --tests --test live -- --deny warnings
  # The folder and the profile are those of server/build.rs, which has compiled the macros there.
  cargo clippy --locked --package decant-app --package decant-plan --features decant-app/hydrate \
    --target wasm32-unknown-unknown --target-dir "$TARGET/wasm-build" --profile wasm-dev -- --deny warnings
}

unit_tests() { cargo test --locked --workspace --tests "$@"; }

browser_tests() {
  need_browser
  npm test --prefix tests/browser -- "$@"
}

chart_tests() {
  python3 -m unittest discover --top-level-directory tests --start-directory tests/kubernetes --verbose ${1:+-k "$1"}
}

# Without the programs there is no part, so that the summary does not call it passed.
test_the_chart() {
  need_lab_tools
  need_kubernetes
  if have_kubernetes; then
    part "Chart tests" chart_tests "$@"
  else
    echo "NOT RUN tests/kubernetes: it needs $KUBERNETES_PROGRAMS" >>"$NOT_RUN"
  fi
}

# Mostly waits for the network, so it runs beside the build.
prepare() {
  part "Downloads, beside the build" need_everything
  part "Quick lints, beside the build" quick_lints
  part "Lab, beside the build" need_lab
}

# The live and browser tests mostly wait for Pinot, which leaves time for this.
compile_checks() {
  part "Unit tests' build, in idle time" unit_tests --no-run
  part "Clippy, in idle time" clippy
}

test_everything() {
  claim_lab
  in_background prepare
  part "Build" build
  await_background
  if has_failed Build || has_failed Lab; then return; fi

  in_idle_time ./x compile-checks
  part "Live tests" live_tests
  part "Browser tests" browser_tests
  test_the_chart
  await_background
  # Last, since some have time limits and must not be starved.
  part "Unit tests" unit_tests
}

# Arguments: the part's name, then its command.
test_on_the_lab() {
  claim_lab
  part "Build" build
  has_failed || part "Lab" need_lab
  has_failed || part "$@"
}

run_tests() {
  need_rust
  begin_parts
  case ${1:-all} in
    all) test_everything ;;
    lint) part "Quick lints" quick_lints; part "Clippy" clippy ;;
    unit) part "Unit tests" unit_tests "${@:2}" ;;
    live) test_on_the_lab "Live tests" live_tests "${@:2}" ;;
    conformance) test_on_the_lab "Conformance suite" conformance_tests "${@:2}" ;;
    browser) test_on_the_lab "Browser tests" browser_tests "${@:2}" ;;
    chart) part "Build" build; has_failed || test_the_chart "${@:2}" ;;
    *) die "There is no part '$1'. Choose lint, unit, live, conformance, browser or chart." ;;
  esac
}
