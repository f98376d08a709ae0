//! The registered clusters.

use decant_jobs::Cluster;
use decant_plan::picture::Reach;
use leptos::prelude::*;

use crate::{
    ui::{Header, ReachTag, Table},
    web::{Page, PageResult, Section, Visit, paths},
};

pub async fn list(visit: Visit) -> PageResult {
    let clusters = visit.engine.clusters().await?;
    if clusters.is_empty() {
        return Ok(Page::redirect(paths::CONNECT));
    }
    Ok(Page::new(Section::Clusters, "Clusters", |visit| {
        let rows = clusters.into_iter().map(|cluster| row(visit.engine.reach(&cluster.name), cluster)).collect_view();
        view! {
            <Header title="Clusters"><a class="button primary" href=paths::CONNECT>"Connect a cluster"</a></Header>
            <section class="panel">
                <Table head=["Name", "Picture", "Controllers", "ZooKeeper", "Credentials", "Connection"]>{rows}</Table>
            </section>
        }
    }))
}

fn row(reach: Reach, cluster: Cluster) -> impl IntoView {
    let credentials = cluster.credentials.map_or("None".to_owned(), |credentials| {
        let kind = credentials.user.map_or("Token".to_owned(), |user| format!("Password of {user}"));
        format!("{kind}, {}", credentials.variable.map_or("encrypted".to_owned(), |name| format!("from ${name}")))
    });
    view! {
        <tr>
            <td><a href=paths::overview(&cluster.name)>{cluster.name.clone()}</a></td>
            <td><ReachTag reach=reach /></td>
            <td><code>{cluster.controllers.join(", ")}</code></td>
            <td>
                {match cluster.zookeeper {
                    Some(address) => view! { <code>{address}</code> }.into_any(),
                    None => view! { <span class="dim">"Not set"</span> }.into_any(),
                }}
            </td>
            <td class="dim">{credentials}</td>
            <td><a href=paths::connection(&cluster.name)>"Test or edit"</a></td>
        </tr>
    }
}
