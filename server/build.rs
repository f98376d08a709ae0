//! Builds the browser's WebAssembly, and embeds it with the styles, each also compressed.

use std::{
    env,
    fmt::Write as _,
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    io::Write as _,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};

const TARGET: &str = "wasm32-unknown-unknown";
/// In cascade order.
const STYLES: &[&str] =
    &["base", "shell", "controls", "content", "lists", "charts", "jump", "tiers", "refresh", "replace", "team"];
const START: &str = "import * as islands from './console.js';\n__wbg_init().then(() => islands.start(islands));\n";

fn main() -> Result<()> {
    let root = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?).join("..");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    // Clippy runs nothing, so it needs no assets.
    if cfg!(clippy) {
        return embed(&out, &[("icon.svg", "image/svg+xml", Vec::new())]);
    }
    // Pages are not compiled for the browser, so a change to one needs no new WebAssembly.
    for input in
        ["app/src/islands", "engine/plan/src", "app/src/lib.rs", "app/Cargo.toml", "Cargo.lock", "style", "public"]
    {
        println!("cargo::rerun-if-changed={}", root.join(input).display());
    }

    let mut bindings = wasm_bindgen_cli_support::Bindgen::new();
    bindings.input_path(build_wasm(&root, &out)?).out_name("console").web(true)?;
    bindings.omit_default_module_path(false).remove_name_section(true).remove_producers_section(true).generate(&out)?;
    let styles = STYLES.iter().map(|name| fs::read_to_string(root.join(format!("style/{name}.css"))));
    embed(
        &out,
        &[
            ("console_bg.wasm", "application/wasm", fs::read(out.join("console_bg.wasm"))?),
            ("console.js", "text/javascript", (fs::read_to_string(out.join("console.js"))? + START).into_bytes()),
            ("style.css", "text/css; charset=utf-8", styles.collect::<Result<String, _>>()?.into_bytes()),
            ("icon.svg", "image/svg+xml", fs::read(root.join("public/icon.svg"))?),
        ],
    )
}

fn build_wasm(root: &Path, out: &Path) -> Result<PathBuf> {
    // Beside the profile's folder: the outer build holds the lock on its own, and every profile can share this one.
    let target_dir = out.ancestors().nth(4).context("OUT_DIR is inside the target folder")?.join("wasm-build");
    let mut cargo = Command::new(env::var("CARGO")?);
    cargo.current_dir(root).args(["build", "--locked", "--package", "decant-app", "--features", "hydrate"]);
    let profile = if is_release() { "wasm" } else { "wasm-dev" };
    cargo.args(["--profile", profile, "--target", TARGET, "--target-dir"]).arg(&target_dir);
    // The host's flags do not suit WebAssembly, but both sides must agree on how views are typed.
    let erased = env::var_os("CARGO_CFG_ERASE_COMPONENTS").is_some();
    cargo.env("CARGO_ENCODED_RUSTFLAGS", if erased { "--cfg\x1ferase_components" } else { "" });
    cargo.env_remove("RUSTC_WORKSPACE_WRAPPER");
    ensure!(
        cargo.status()?.success(),
        "The WebAssembly did not build. If its target is missing: rustup target add {TARGET}"
    );
    Ok(target_dir.join(TARGET).join(profile).join("decant_app.wasm"))
}

/// Only a release is worth the minutes that it takes to make the download small.
fn is_release() -> bool {
    env::var("PROFILE").is_ok_and(|profile| profile == "release")
}

/// Writes `assets.rs`, which `src/web/assets.rs` includes.
fn embed(out: &Path, files: &[(&str, &str, Vec<u8>)]) -> Result<()> {
    let mut fingerprint = DefaultHasher::new();
    files.hash(&mut fingerprint);
    let mut code =
        format!("pub const BASE: &str = \"/assets/{:x}\";\nstatic ASSETS: &[Asset] = &[\n", fingerprint.finish());
    let (gzip_level, brotli_level) = if is_release() { (9, 11) } else { (1, 1) };
    for (name, media_type, plain) in files {
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::new(gzip_level));
        let mut brotli = brotli::CompressorWriter::new(Vec::new(), 4096, brotli_level, 22);
        gzip.write_all(plain).and(brotli.write_all(plain))?;
        write!(code, "Asset {{ name: {name:?}, media_type: {media_type:?}")?;
        for (form, bytes) in [("plain", plain), ("gzip", &gzip.finish()?), ("brotli", &brotli.into_inner())] {
            let file = out.join(format!("{name}.{form}"));
            fs::write(&file, bytes)?;
            write!(code, ", {form}: include_bytes!({file:?})")?;
        }
        code.push_str(" },\n");
    }
    Ok(fs::write(out.join("assets.rs"), code + "];\n")?)
}
