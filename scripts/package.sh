# shellcheck shell=bash
# `./x package`: an archive that needs nothing else from this repository.

package() {
  need_rust
  say "Building the release"
  cargo build --locked --release --package decant
  local binary=$TARGET/release/decant name folder shell
  name=decant-$("$binary" --version | cut -d' ' -f2)-$(rustc --print host-tuple)
  folder=$TARGET/package/$name
  rm -rf "$folder"
  mkdir -p "$folder/completions"
  cp -R "$binary" LICENSE README.md CHANGELOG.md docs packaging/decant.service packaging/decant.toml packaging/alerts.yml "$folder"
  for shell in bash zsh fish; do
    "$binary" completions "$shell" >"$folder/completions/decant.$shell"
  done
  tar -C "$TARGET/package" -czf "$folder.tar.gz" "$name"
  rm -rf "$folder"
  printf '%s\n' "$folder.tar.gz"
}
