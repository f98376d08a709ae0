//! Target against actual tier, for each replica of one table.

use decant_jobs::operations::tiers::{OPERATION, TierAudit};
use decant_plan::{
    operations::tiers::{Audit, Fit, Misfit, TierStanding},
    words::{agree, bytes, count, number},
};
use leptos::{prelude::*, server_fn::ServerFn};

use super::editor::PlanTiers;
use crate::{
    pages::{
        cluster::{or_dash, table},
        routine,
    },
    ui::{Bar, Hidden, Moment, Notice, Panel, ServerForm, Show, Table, Tag, Tone},
    web::{PageResult, Visit, paths},
};

const OFFER: (&str, &str) = (
    "Move what is due by itself",
    "Within the window, and only if the plan has no warning. Otherwise the plan waits for review.",
);

pub fn tone(fit: Fit) -> Tone {
    match fit {
        Fit::InPlace => Tone::Good,
        Fit::Due => Tone::Busy,
        Fit::Unknown => Tone::Plain,
        _ => Tone::Warn,
    }
}

pub fn bar(replicas: &std::collections::BTreeMap<Fit, u64>) -> impl IntoView + use<> {
    let label =
        Vec::from_iter(replicas.iter().rev().map(|(fit, n)| format!("{} {}", number(*n), fit.label().to_lowercase())))
            .join(", ");
    view! { <Bar parts=replicas.iter().rev().map(|(fit, n)| (tone(*fit), *n)).collect() label=label /> }
}

pub async fn show(visit: Visit) -> PageResult {
    let looked = match table::look(&visit).await? {
        Ok(looked) => looked,
        Err(instead) => return Ok(instead),
    };
    let engine = &visit.engine;
    let cluster = looked.cluster_view.cluster.clone();
    let name = looked.table.name.clone();
    let standing = engine.tier_standing(&looked.cluster_view, &looked.table, true).await?;
    let routine = engine.routine(&cluster, &name).await?;
    let relocator =
        engine.relocator_note(&cluster).await?.map(|note| format!("{}. {} {}", note.title, note.cause, note.remedy));
    Ok(looked.page(&format!("Tiers of {name}"), move |visit, looked| {
        let edit = paths::tier_editor(&cluster, &name);
        let tiered = standing.audit.tiers.len() > 1;
        let aside = view! { <a class="button" href=edit>{if tiered { "Edit the policy" } else { "Add a policy" }}</a> }
            .into_any();
        let rows = standing.audit.tiers.iter().map(tier_row).collect_view();
        view! {
            {looked.frame(visit)}
            <div id="verdict" class="notices">{verdict(&cluster, &standing)}</div>
            <Panel title="Replicas by the tier that they are due on" aside=aside>
                <Table head=["Tier", "#Segments", "#Size", "Replicas", "#In place"]>{rows}</Table>
            </Panel>
            <div id="misfits">{misfits(&cluster, &standing)}</div>
            {routine::panel(routine, OPERATION, OFFER, relocator)}
        }
    }))
}

fn verdict(cluster: &str, TierAudit { audit, problem, .. }: &TierAudit) -> impl IntoView + use<> {
    let cluster = cluster.to_owned();
    let table = audit.table.clone();
    let moving = audit.to_move();
    let unknown = audit.count(Fit::Unknown);
    let due = (moving > 0).then(|| {
        let plan = view! {
            <ServerForm action=PlanTiers::PATH.to_owned()><Hidden name="cluster" value=cluster /> <Hidden name="table" value=table /> <button>"Plan the moves"</button></ServerForm>
        };
        let (tone, text) = match audit.count(Fit::Stranded) {
            0 => (Tone::Busy, String::new()),
            stranded => (Tone::Warn, format!("{} on a tier that no longer exists, which Pinot never corrects.", count(stranded, "replica") + agree(stranded, " is", " are"))),
        };
        view! { <Notice tone=tone lead=format!("{} should move.", count(moving, "replica")) action=plan.into_any()>{text}</Notice> }
    });
    let doubt = (unknown > 0 || problem.is_some()).then(|| {
        let text = problem.clone().unwrap_or_else(|| {
            format!("No server has said where {} {}.", count(unknown, "replica"), agree(unknown, "is", "are"))
        });
        view! { <Notice tone=Tone::Plain lead="Not everything is known.">{text}</Notice> }
    });
    let fine = (due.is_none() && doubt.is_none())
        .then(|| view! { <Notice tone=Tone::Good lead="Every replica is where it should be.">""</Notice> });
    view! { {due} {doubt} {fine} }
}

fn tier_row(tier: &TierStanding) -> impl IntoView + use<> {
    let in_place = tier.replicas.get(&Fit::InPlace).copied().unwrap_or(0);
    let all = tier.replicas.values().sum();
    view! {
        <tr>
            <td class="wrap">{tier.tier.clone()}</td>
            <td class="number">{number(tier.segments)}</td>
            <td class="number">{bytes(tier.bytes)}</td>
            <td class="grow">{bar(&tier.replicas)}</td>
            <td class="number">{format!("{} of {}", number(in_place), number(all))}</td>
        </tr>
    }
}

fn misfits(cluster: &str, standing: &TierAudit) -> Option<impl IntoView + use<>> {
    let Audit { table, misfits, .. } = &standing.audit;
    misfits.first()?;
    let row = |misfit: &Misfit| {
        view! {
            <tr>
                <td class="name"><a href=paths::segment(cluster, table, &misfit.segment)>{misfit.segment.clone()}</a></td>
                <td class="dim">{misfit.server.clone()}</td>
                <td><Tag tone=tone(misfit.fit) text=misfit.fit.label() /></td>
                {[&misfit.due, &misfit.recorded, &misfit.directory].map(|tier| view! { <td>{or_dash(tier.clone(), |name| name)}</td> }).collect_view()}
            </tr>
        }
    };
    let unshown = standing.audit.to_move() + standing.audit.count(Fit::Unknown) - misfits.len() as u64;
    let rows = misfits.iter().map(row).collect_view();
    let aside = standing.directories_as_of.map(|at| view! { "Directories as of " <Moment at=at show=Show::Clock /> });
    Some(view! {
        <Panel title="Replicas not known to be in place" aside=aside.into_any()>
            <div class="bounded"><Table head=["Segment", "Server", "State", "Due on", "Recorded target", "Directory"]>{rows}</Table></div>
            {(unshown > 0).then(|| view! { <p class="note">{format!("Worst first. {} more are not shown.", number(unshown))}</p> })}
        </Panel>
    })
}
