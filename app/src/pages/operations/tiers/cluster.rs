//! Target against actual tier, across a cluster.

use decant_jobs::{Topic, operations::tiers::TierAudit};
use decant_plan::{
    operations::tiers::Fit,
    words::{self, number},
};
use leptos::prelude::*;

use super::standing::{bar, tone};
use crate::{
    pages::cluster,
    ui::{Empty, Header, Table, Tag, Tone},
    web::{Page, PageResult, Section, Visit, paths},
};

const MOST_ROWS: usize = 200;

pub async fn show(visit: Visit) -> PageResult {
    let cluster_view = cluster::cluster_view(&visit).await?;
    if let Some(page) = cluster::waiting(&cluster_view, Section::Tiers) {
        return Ok(page);
    }
    if let Some(table) = visit.query("table") {
        return Ok(Page::redirect(paths::tier_editor(&cluster_view.cluster, table)));
    }
    let name = cluster_view.cluster.clone();
    let standings = visit.engine.tier_standings(&cluster_view).await?;
    let page = cluster::page(cluster_view, Section::Tiers, "Tiers", move |_, cluster_view| {
        let rows = standings.iter().take(MOST_ROWS).map(|standing| row(&cluster_view.cluster, standing)).collect_view();
        let body = match standings.len() {
            0 => view! { <Empty title="No table has tiers. A policy moves old segments to cheaper servers or disks." /> }.into_any(),
            all => view! {
                <Table head=["Table", "State", "Tiers", "Replicas", "#To move", "#Stranded"]>{rows}</Table>
                {(all > MOST_ROWS).then(|| view! { <p class="note">{format!("Worst first. {} more are not shown.", all - MOST_ROWS)}</p> })}
            }
            .into_any(),
        };
        view! {
            <Header title="Tiers" trail=cluster::trail(cluster_view, &[]) />
            {cluster::doubts(cluster_view)}
            {cluster::table_picker(cluster_view, "Edit its policy")}
            <section class="panel">{body}</section>
        }
    });
    Ok(page.following(Topic::Cluster(&name)))
}

fn row(cluster: &str, TierAudit { audit, problem, .. }: &TierAudit) -> impl IntoView + use<> {
    let worst =
        audit.replicas.keys().next().copied().unwrap_or(if problem.is_some() { Fit::Unknown } else { Fit::InPlace });
    let tiers = audit.tiers.split_last().map(|(_, named)| words::list(named.iter().map(|tier| &tier.tier)));
    let tone: Tone = tone(worst);
    view! {
        <tr>
            <td class="name"><a href=paths::tiers(cluster, &audit.table)>{audit.table.clone()}</a></td>
            <td><Tag tone=tone text=worst.label() /></td>
            <td class="dim clipped">{tiers}</td>
            <td class="gauge">{bar(&audit.replicas)}</td>
            <td class="number">{number(audit.to_move())}</td>
            <td class="number">{number(audit.count(Fit::Stranded))}</td>
        </tr>
    }
}
