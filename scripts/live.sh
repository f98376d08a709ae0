# shellcheck shell=bash
# Chooses the live tests that this machine can run, runs them, and lists the others as not run.

CONFORMANCE_CASE='^conformance::.*::'
CONFORMANCE_SAMPLE=4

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
  [[ $(lab status) != *'"release": "1.3"'* ]] || echo "since_1_4 Pinot 1.4 or later"
  [[ $(lab status) != *'"release": "1.'[34]'"'* ]] || echo "since_1_5 Pinot 1.5 or later"
  have weed || have micromamba || echo "_s3_ SeaweedFS's weed on the PATH, or micromamba to install it"
  have_kubernetes || echo "kubernetes $KUBERNETES_PROGRAMS"
  can_mount_tmpfs || echo "tmpfs the right to mount a tmpfs"
  [[ $(ulimit -Hn) == unlimited || $(ulimit -Hn) -ge 11000 ]] || echo "five_thousand a hard limit of 11,000 open files"
  unshare --uts true 2>/dev/null || echo "named_hosts the right to give a process a host name of its own"
  [[ -n ${DECANT_SOAK:-} ]] || echo "half_an_hour that much time, which DECANT_SOAK=1 gives it"
  [[ -n ${DECANT_RELEASED_BIN:-} ]] || echo "the_released_binary the last release's decant in DECANT_RELEASED_BIN"
}

# As grep, but finding nothing is no failure.
matching() { grep "$@" || true; }

# Prints the names of the tests that these arguments of the test runner select.
live_names() { "$LIVE_TESTS" --include-ignored --list "$@" | sed -n 's/: test$//p'; }

# Copies the names of tests, but for those that cannot run here. Those are added to the file $NOT_RUN.
runnable() {
  local names word thing
  names=$(cat)
  [[ $names != *kubernetes* ]] || need_kubernetes
  while read -r word thing; do
    matching -F "$word" <<<"$names" | sed "s/.*/NOT RUN &: it needs $thing/" >>"$NOT_RUN"
    names=$(matching -vF "$word" <<<"$names")
  done < <(unmet_needs)
  matching . <<<"$names"
}

# Copies a sample of its input's lines, which depends only on them and the seed.
conformance_sample() {
  local seed=${DECANT_SEED:-$(git rev-parse --short=12 HEAD 2>/dev/null || date +%F)}
  python3 -c '
import random, sys
seed, size, cases = sys.argv[1], int(sys.argv[2]), sorted(sys.stdin.read().split())
sample = random.Random(seed).sample(cases, min(size, len(cases)))
print(f"DECANT_SEED={seed} picks {len(sample)} of {len(cases)} conformance cases:", *sample, sep="\n  ", file=sys.stderr)
print(*sample, sep="\n")' "$seed" $CONFORMANCE_SAMPLE
}

# Arguments: the names of the tests in one string, then options for the test runner.
run_live_tests() {
  local names
  read -r -d '' -a names <<<"$1" || true
  [[ ${#names[@]} -gt 0 ]] || die "No test that can run here has such a name."
  rm -rf .run/failures
  # The tests take turns at the lab by themselves.
  "$LIVE_TESTS" --include-ignored --test-threads 500 --exact "${names[@]}" "${@:2}" |
    grep --line-buffered -v 'has been running for over'
}

live_tests() {
  local names others cases
  names=$(live_names "$@")
  others=$(matching -v "$CONFORMANCE_CASE" <<<"$names" | runnable)
  cases=$(matching "$CONFORMANCE_CASE" <<<"$names" | NOT_RUN=/dev/null runnable | conformance_sample)
  run_live_tests "$others $cases" "$@"
}

conformance_tests() {
  run_live_tests "$(live_names "$@" | matching '^conformance::' | runnable)" "$@"
}
