//! The waves of a restart, as planned and as they stand.

use decant_jobs::{Job, JobState};
use decant_plan::{
    model::Process,
    operations::restart::{Phase, RestartDetail, RestartProgress, Wave},
    words::{self, capitalised, count, duration},
};
use leptos::prelude::*;

use crate::ui::{Panel, Table, Tag, Tone};

const MOST_ROWS: usize = 200;

pub fn planned(detail: &RestartDetail) -> AnyView {
    let row = |(at, wave): (usize, &Wave)| {
        let is_first = at == 0 || detail.waves[at - 1].role != wave.role;
        let has_more = detail.waves.get(at + 1).is_some_and(|next| next.role == wave.role);
        let remark = match &detail.leader {
            Some(leader) if wave.instances.contains(leader) => Some("Leads"),
            _ => (is_first && has_more).then_some("Canary"),
        };
        let remark = remark.map(|text| view! { " " <Tag tone=Tone::Plain text=text /> });
        let instances = match wave.instances.len() {
            ..=3 => words::list(&wave.instances).into_any(),
            many => {
                let all = wave.instances.join(", ");
                view! { <details><summary>{count(many, wave.role.noun())}</summary> {all}</details> }.into_any()
            }
        };
        view! {
            <tr>
                <td class="number">{at + 1}</td> <td>{capitalised(wave.role.noun())}</td>
                <td class="wrap">{instances} {remark}</td> <td class="number">{duration(wave.seconds)}</td>
            </tr>
        }
    };
    let rows = detail.waves.iter().enumerate().map(row).collect_view();
    view! { <div class="bounded"><Table head=["#Wave", "Role", "Instances", "#About"]>{rows}</Table></div> }.into_any()
}

/// A verified job's receipt says the same.
pub fn standing(detail: &RestartDetail, job: &Job) -> Option<AnyView> {
    if job.state == JobState::Verified {
        return None;
    }
    let progress: RestartProgress = job.detail().unwrap_or_default();
    let phase = |id: &String| progress.turns.get(id).map_or(Phase::Waiting, |turn| turn.phase);
    let numbered =
        (1..).zip(&detail.waves).flat_map(|(number, wave): (u32, _)| wave.instances.iter().map(move |id| (number, id)));
    let mut instances = Vec::from_iter(numbered);
    let unshown = instances.len().saturating_sub(MOST_ROWS);
    if unshown > 0 {
        instances.sort_by_key(|(_, id)| (phase(id) == Phase::Done, phase(id) == Phase::Waiting));
    }
    let row = |(number, id): &(u32, &String)| {
        let turn = progress.turns.get(*id).cloned().unwrap_or_default();
        let tone = match turn.phase {
            Phase::Waiting => Tone::Plain,
            Phase::Done => Tone::Good,
            _ if job.state.is_active() => Tone::Busy,
            _ => Tone::Warn,
        };
        let text = |process: Option<&Process>| process.map(|process| capitalised(&process.text()));
        let old = text(Some(&turn.old).filter(|_| turn.phase != Phase::Waiting));
        view! {
            <tr>
                <td><Tag tone=tone text=turn.phase.label() /></td> <td class="name">{(*id).clone()}</td> <td class="number">{*number}</td>
                <td class="dim">{old}</td> <td class="dim">{text(turn.new.as_ref())}</td>
            </tr>
        }
    };
    let rows = instances.iter().take(MOST_ROWS).map(row).collect_view();
    let doing =
        job.message.clone().filter(|_| job.state == JobState::Running).map(|text| view! { <p class="note">{text}</p> });
    let more = (unshown > 0)
        .then(|| view! { <p class="note">{format!("Those at work come first. {unshown} more are not shown.")}</p> });
    let table = view! { <div class="bounded"><Table head=["State", "Instance", "#Wave", "Before", "After"]>{rows}</Table></div> };
    Some(view! { <Panel title="Instances">{table} {doing} {more}</Panel> }.into_any())
}
