//! What has paged, and what people have said about it.

pub mod list;
pub mod one;

use decant_jobs::now;
use decant_plan::{checks::incidents::Incident, words};
use leptos::prelude::*;

use crate::ui::{Tag, Tone};

fn state_tag(incident: &Incident) -> AnyView {
    let (tone, text) = match incident.cleared_at {
        Some(_) => (Tone::Plain, "Cleared".to_owned()),
        None => (incident.severity().into(), words::capitalised(&words::key(incident.severity()))),
    };
    view! { <Tag tone=tone text=text /> }.into_any()
}

fn lasted(incident: &Incident) -> String {
    words::duration((incident.ended_at().unwrap_or_else(now) - incident.opened_at).num_seconds().unsigned_abs())
}
