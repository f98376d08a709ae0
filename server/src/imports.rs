//! Holds the direction of imports that `docs/architecture.md` describes.

use std::{
    fs,
    path::{Path, PathBuf},
};

use syn::visit::{self, Visit};

/// Each may depend only on those before it.
const CRATES: [(&str, &str); 5] = [
    ("decant_plan", "engine/plan"),
    ("decant_pinot", "engine/pinot"),
    ("decant_jobs", "engine/jobs"),
    ("decant_app", "app"),
    ("decant", "server"),
];

/// Within a crate, the first module does not import the others.
const LAYERS: [(&str, &str, &[&str]); 7] = [
    ("decant_plan", "model", &["picture", "checks", "operations"]),
    ("decant_plan", "picture", &["checks", "operations"]),
    ("decant_plan", "checks", &["operations"]),
    ("decant_jobs", "store", &["watcher", "runner", "kit", "operations"]),
    ("decant_jobs", "watcher", &["runner", "kit", "operations"]),
    ("decant_jobs", "runner", &["kit", "operations"]),
    ("decant_jobs", "kit", &["operations"]),
];

/// A module's path, beginning with its crate.
type ModulePath = Vec<String>;

/// Collects the paths that one file names, in `use` and in code.
struct Imports {
    module: ModulePath,
    found: Vec<ModulePath>,
}

impl Imports {
    fn add(&mut self, path: &[String]) {
        let ups = path.iter().take_while(|part| *part == "super").count();
        let (base, rest) = match path[0].as_str() {
            "crate" => (&self.module[..1], &path[1..]),
            "super" => (&self.module[..self.module.len() - ups], &path[ups..]),
            name if name.starts_with("decant_") => (&path[..1], &path[1..]),
            _ => return,
        };
        self.found.push([base, rest].concat());
    }

    fn add_tree(&mut self, prefix: &[String], tree: &syn::UseTree) {
        let with = |name: &syn::Ident| [prefix, &[name.to_string()]].concat();
        match tree {
            syn::UseTree::Path(path) => self.add_tree(&with(&path.ident), &path.tree),
            syn::UseTree::Name(name) => self.add(&with(&name.ident)),
            syn::UseTree::Rename(rename) => self.add(&with(&rename.ident)),
            syn::UseTree::Glob(_) => self.add(prefix),
            syn::UseTree::Group(group) => group.items.iter().for_each(|tree| self.add_tree(prefix, tree)),
        }
    }
}

impl Visit<'_> for Imports {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_tree(&[], &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.add(&Vec::from_iter(path.segments.iter().map(|segment| segment.ident.to_string())));
        visit::visit_path(self, path);
    }

    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        self.module.push(item.ident.to_string());
        visit::visit_item_mod(self, item);
        self.module.pop();
    }
}

/// The operation whose folder a path lies in.
fn operation_of(path: &[String]) -> Option<&str> {
    let at = path.iter().position(|part| part == "operations")?;
    let name = path.get(at + 1)?;
    let has_planner = root().join("engine/plan/src/operations").join(name).is_dir();
    has_planner.then_some(name)
}

/// The rule that `module` breaks by naming `imported`.
fn broken_rule(module: &[String], imported: &[String]) -> Option<&'static str> {
    let rank = |path: &[String]| CRATES.iter().position(|(name, _)| *name == path[0]);
    if rank(imported) > rank(module) {
        return Some("crates depend one way");
    }
    if let Some(operation) = operation_of(imported) {
        if !module.iter().any(|part| part == "operations") {
            return Some("nothing outside operations imports one");
        }
        if operation_of(module).is_some_and(|importer| importer != operation) {
            return Some("no operation imports another");
        }
    }
    let is_in = |path: &[String], name: &str, layer: &str| path.len() > 1 && path[0] == name && path[1] == layer;
    let goes_up = LAYERS.iter().any(|(name, lower, uppers)| {
        is_in(module, name, lower) && uppers.iter().any(|upper| is_in(imported, name, upper))
    });
    goes_up.then_some("a layer imports none above it")
}

fn faults_in(module: ModulePath, source: &str) -> Vec<String> {
    let mut imports = Imports { module, found: Vec::new() };
    imports.visit_file(&syn::parse_file(source).unwrap());
    let Imports { module, found } = imports;
    let fault = |path: &ModulePath| {
        let rule = broken_rule(&module, path)?;
        Some(format!("{} imports {}, but {rule}", module.join("::"), path.join("::")))
    };
    found.iter().filter_map(fault).collect()
}

fn faults_under(folder: &Path, parent: &[String]) -> Vec<String> {
    let mut faults = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        let module = match name {
            "mod" | "lib" | "main" => parent.to_vec(),
            _ => [parent, &[name.to_owned()]].concat(),
        };
        if path.is_dir() {
            faults.extend(faults_under(&path, &module));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            faults.extend(faults_in(module, &fs::read_to_string(&path).unwrap()));
        }
    }
    faults
}

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

#[test]
fn imports_point_one_way() {
    let mut faults = Vec::new();
    for (name, folder) in CRATES {
        faults.extend(faults_under(&root().join(folder).join("src"), &[name.to_owned()]));
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn each_rule_catches_an_import_that_breaks_it() {
    for (module, source, rule) in [
        ("decant_pinot::http", "use decant_jobs::Engine;", "crates depend one way"),
        ("decant_app::pages::jobs", "use decant_plan::{words, operations::{copy::X}};", "nothing outside"),
        ("decant_jobs::operations::tiers", "fn f() { super::rebalance::run() }", "imports another"),
        ("decant_plan::model::layout", "use super::super::picture::*;", "a layer"),
    ] {
        let faults = faults_in(module.split("::").map(str::to_owned).collect(), source);
        assert!(faults.len() == 1 && faults[0].contains(rule), "{source}: {faults:?}");
    }
}
