# shellcheck shell=bash
# Installs what is missing, or says exactly what to install where it may not.

OLDEST_RUST=1.94
PYTHON_TOOLS=$TARGET/python-tools
LIVE_TESTS=$TARGET/debug/live-tests
export DECANT_BIN=$TARGET/debug/decant

at_least() { [[ $(printf '%s\n' "$1" "$2" | sort -V | head -n 1) == "$2" ]]; }

# Arguments: what is needed in words, then its Debian packages.
install_packages() {
  local what=$1 as_root=()
  shift
  have apt-get || die "Install $what, then run this again."
  if [[ $EUID != 0 ]]; then
    sudo -n true 2>/dev/null || die "Install $what, then run this again:  sudo apt-get install $*"
    as_root=(sudo)
  fi
  say "Installing $what"
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

need_rust() {
  have cc || install_packages "a C compiler" build-essential
  have cargo || die "Install Rust $OLDEST_RUST or later from https://rustup.rs, then run this again."
  at_least "$(rustc --version | cut -d ' ' -f 2)" $OLDEST_RUST || die "Rust $OLDEST_RUST or later is needed:  rustup update"
  if [[ ! -d $(rustc --print target-libdir --target wasm32-unknown-unknown) ]]; then
    have rustup || die "Install your Rust toolchain's standard library for wasm32-unknown-unknown, then run this again."
    rustup target add wasm32-unknown-unknown
  fi
}

need_lab_tools() {
  have python3 || install_packages "Python 3.10 or later" python3
  at_least "$(python3 --version | cut -d ' ' -f 2)" 3.10 || die "The lab needs Python 3.10 or later as python3."
  have javac || install_packages "a JDK, version 17 or 21" default-jdk-headless
  at_least "$(javac --version | cut -d ' ' -f 2)" 17 || die "The lab needs a JDK of version 17 or 21 first on the PATH."
  have mvn || install_packages Maven maven
  have openssl || install_packages OpenSSL openssl
  have ps || install_packages ps procps
}

need_node() {
  have npm || install_packages "Node.js 20 or later, with npm" nodejs npm
  at_least "$(node --version | tr -d v)" 20 || die "The browser tests need Node.js 20 or later. See https://nodejs.org."
  if [[ ! tests/browser/node_modules/.package-lock.json -nt tests/browser/package-lock.json ]]; then
    npm ci --prefix tests/browser --no-audit --no-fund
  fi
}

need_browser() {
  need_node
  find_browser() { CHROMIUM=${CHROMIUM:-$(command -v chromium chromium-browser google-chrome | head -n 1 || true)}; }
  find_browser
  if [[ -z $CHROMIUM ]]; then
    install_packages "Chromium (or set CHROMIUM to a browser's path)" chromium fonts-inter fonts-dejavu-core
    find_browser
  fi
  export CHROMIUM
}

# Debian's package is only unpacked, since installing it would start a Prometheus. Without it, the rules' test is not run.
need_promtool() {
  local folder=$TARGET/promtool package
  PATH=$PATH:$folder/usr/bin
  for package in promtool prometheus; do
    if ! have promtool && have apt-get; then
      mkdir -p "$folder"
      (cd "$folder" && apt-get download -qq $package 2>/dev/null && dpkg -x ./"$package"_*.deb .) || true
    fi
  done
}

# Where they cannot be installed, the tests that need them are not run.
need_kubernetes() { lab kubernetes-programs --install || true; }
have_kubernetes() { lab kubernetes-programs 2>/dev/null; }
KUBERNETES_PROGRAMS="etcd, helm, kube-apiserver and kube-controller-manager on the PATH, or micromamba to install them"

need_linters() {
  need_node
  if ! cargo fmt --version >/dev/null 2>&1 || ! cargo clippy --version >/dev/null 2>&1; then
    have rustup || die "Install rustfmt and clippy, then run this again."
    rustup component add rustfmt clippy
  fi
  have shellcheck || install_packages ShellCheck shellcheck
  need_promtool
  if [[ ! -x $PYTHON_TOOLS/bin/mypy ]]; then
    python3 -c 'import ensurepip' 2>/dev/null || install_packages "Python's venv module" python3-venv
    python3 -m venv "$PYTHON_TOOLS"
    "$PYTHON_TOOLS/bin/pip" install --quiet --disable-pip-version-check --requirement tests/lab/linters.txt
  fi
}

need_everything() {
  need_rust
  need_lab_tools
  need_linters
  need_browser
  need_kubernetes
  lab install
}

# Builds the live tests too, so that the demo and the tests share their compiled dependencies.
build() {
  local executable
  echo "Building Decant. The first build takes several minutes." >&2
  executable=$(cargo build --locked --workspace --bins --test live --message-format json-render-diagnostics |
    sed -n 's|.*"executable":"\([^"]*/live-[0-9a-f]*\)".*|\1|p')
  # Running them through cargo would wait for any other cargo to finish.
  ln -sf "$executable" "$LIVE_TESTS"
}
