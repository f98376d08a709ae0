//! A job's steps, events and receipt.

use decant_jobs::{Event, Job, StepRecord, StepState};
use decant_plan::{
    receipt::{Check, Receipt},
    words::duration,
};
use leptos::prelude::*;

use crate::ui::{JobTag, Moment, OutcomeTag, Panel, Show, Table};

pub fn steps(job: &Job) -> impl IntoView + use<> {
    let item = |step: &StepRecord| {
        let waits_for = job.message.clone().filter(|_| step.state == StepState::Begun && job.state.is_active());
        let (class, status) = match (step.started_at, step.finished_at) {
            (Some(start), Some(end)) => match (end - start).num_seconds().unsigned_abs() {
                0 => ("done", "under 1 s".into_any()),
                seconds => ("done", duration(seconds).into_any()),
            },
            (Some(_), None) => ("begun", view! { <JobTag state=job.state /> }.into_any()),
            _ => ("waiting", ().into_any()),
        };
        view! {
            <li class=class>
                <div>{step.title.clone()} {waits_for.map(|text| view! { <small>{text}</small> })}</div>
                <span class="status">{status}</span>
            </li>
        }
    };
    let items = job.steps.iter().map(item).collect_view();
    view! { <Panel title="Steps"><ol class="steps">{items}</ol></Panel> }
}

pub fn events(events: Vec<Event>) -> impl IntoView {
    let item = |event: Event| view! { <li><Moment at=event.at show=Show::Clock /> <span>{event.text}</span></li> };
    view! { <Panel title="Events" aside="Newest first".into_any()><ul class="events" tabindex="0">{events.into_iter().map(item).collect_view()}</ul></Panel> }
}

pub fn receipt(receipt: Receipt) -> impl IntoView {
    let row = |check: Check| {
        view! {
            <tr>
                <td>{check.name}</td>
                <td><OutcomeTag outcome=check.outcome /></td>
                <td class="wrap dim">{check.expected}</td>
                <td class="wrap">{check.found}</td>
            </tr>
        }
    };
    let checked = view! { "Checked " <Moment at=receipt.checked_at /> }.into_any();
    view! {
        <Panel title="Receipt" aside=checked>
            <div class="stacked">
                <Table head=["Check", "Result", "Expected", "Found"]>{receipt.checks.into_iter().map(row).collect_view()}</Table>
            </div>
        </Panel>
    }
}
