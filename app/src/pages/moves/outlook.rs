//! What each server would gain and lose.

use decant_plan::{
    checks::moves::{Outlook, ServerImpact},
    model::InstanceState,
    natural,
    words::{bytes, count, number},
};
use leptos::prelude::*;

use crate::{
    pages::cluster::or_dash,
    ui::{Bar, Panel, StateTag, Table, Tone},
    web::{Visit, paths},
};

const MOST_ROWS: usize = 100;

pub fn servers(visit: &Visit, cluster: &str, outlook: &Outlook) -> Option<impl IntoView + use<>> {
    let mut servers: Vec<&ServerImpact> = natural::sorted(&outlook.servers, |impact| &impact.server);
    let most = servers.iter().map(|impact| impact.before.replicas + impact.adds.replicas).max()?.max(1);
    if servers.len() > MOST_ROWS {
        servers.sort_by_key(|impact| std::cmp::Reverse(impact.adds.replicas + impact.drops.replicas));
    }
    let size = |value: u64| or_dash(outlook.bytes.map(|_| value), bytes);
    let row = |impact: &&ServerImpact| {
        let ServerImpact { before, adds, drops, .. } = **impact;
        let parts = vec![
            (Tone::Plain, before.replicas - drops.replicas),
            (Tone::Busy, adds.replicas),
            (Tone::Warn, drops.replicas),
        ];
        let change = |sign: &str, replicas: u64| {
            if replicas == 0 { String::new() } else { format!("{sign}{}", number(replicas)) }
        };
        view! {
            <tr>
                <td class="name">
                    {visit.link(paths::server(cluster, &impact.server), &impact.server)}
                    {(impact.state != InstanceState::Live).then(|| view! { " " <StateTag state=impact.state /> })}
                </td>
                <td class="gauge">
                    <div style=format!("width:{:.1}%", 100.0 * (before.replicas + adds.replicas) as f64 / most as f64)>
                        <Bar parts=parts label=format!("Gains {}, and loses {}", adds.replicas, drops.replicas) />
                    </div>
                </td>
                <td class="number">{format!("{} → {}", number(before.replicas), number(impact.after().replicas))}</td>
                <td class="number">{change("+", adds.replicas)}</td>
                <td class="number">{change("−", drops.replicas)}</td>
                <td class="number">{size(before.bytes)} " → " {size(impact.after().bytes)}</td>
                <td class="number">{size(impact.peak_bytes)}</td>
                <td class="number">{or_dash(impact.peak_share(), |share| format!("{:.0}%", 100.0 * share))}</td>
            </tr>
        }
    };
    let rows = servers.iter().take(MOST_ROWS).map(row).collect_view();
    let unshown = servers.len().saturating_sub(MOST_ROWS);
    let legend = view! { <span class="key plain">"stay"</span> <span class="key busy">"added"</span> <span class="key warn">"dropped"</span> };
    Some(view! {
        <Panel title="Servers" aside=legend.into_any()>
            <Table head=["Server", "Change", "#Replicas", "#Adds", "#Drops", "#Size", "#Peak", "#Disk at peak"]>{rows}</Table>
            {(unshown > 0).then(|| view! { <p class="note">{format!("Busiest first. {} more are not shown.", count(unshown, "server"))}</p> })}
        </Panel>
    })
}
