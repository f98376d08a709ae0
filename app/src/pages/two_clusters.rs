//! What the pages about a source and a target share.

use decant_jobs::Error;
use leptos::prelude::*;

use crate::web::{Visit, paths};

/// The ways into copying, of which the one at `current` is in view.
pub fn subnav(current: &str, from: &str) -> impl IntoView + use<> {
    let tabs = [(paths::COPY, "One table"), (paths::MIGRATE, "Many tables"), (paths::COMPARE, "Compare two tables")];
    let tab = |(path, label): (&str, &'static str)| {
        view! { <a href=paths::filtered(paths::at(path), "from", from) aria-current=(path == current).then_some("page")>{label}</a> }
    };
    view! { <nav class="subnav" aria-label="Ways to copy">{tabs.map(tab).collect_view()}</nav> }
}

/// Every cluster's name, and the two that the address asks for or that suggest themselves.
pub async fn cluster_pair(visit: &Visit) -> Result<Option<(Vec<String>, String, String)>, Error> {
    let names: Vec<String> = visit.engine.clusters().await?.into_iter().map(|cluster| cluster.name).collect();
    let asked =
        |key| names.iter().find(|name| visit.query(key).is_some_and(|wanted| name.eq_ignore_ascii_case(wanted)));
    let Some(from) = asked("from").or(names.first()).cloned() else { return Ok(None) };
    let to = asked("to").or(names.iter().find(|name| **name != from)).unwrap_or(&from).clone();
    Ok(Some((names, from, to)))
}
