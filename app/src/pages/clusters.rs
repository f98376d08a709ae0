//! The registered clusters.

use decant_jobs::Cluster;
use decant_plan::picture::Reach;
use leptos::prelude::*;

use crate::{
    ui::{Empty, Header, ModeTag, ReachTag, Table},
    web::{Page, PageResult, Section, Visit, paths},
};

pub async fn list(visit: Visit) -> PageResult {
    let clusters = visit.engine.clusters().await?;
    if clusters.is_empty() && visit.is_admin() {
        return Ok(Page::redirect(paths::at(paths::CONNECT)));
    }
    Ok(Page::new(Section::Clusters, "Clusters", |visit| {
        let is_admin = visit.is_admin();
        let is_empty = clusters.is_empty();
        let rows = clusters
            .into_iter()
            .map(|cluster| row(visit.engine.reach(&cluster.name), cluster, is_admin))
            .collect_view();
        let body = match is_empty {
            true => view! { <Empty title="No cluster is connected yet. An admin can connect one." /> }.into_any(),
            false => view! { <Table head=["Name", "Picture", "Controllers", "ZooKeeper", "Credentials", "Connection"]>{rows}</Table> }.into_any(),
        };
        view! {
            <Header title="Clusters">{is_admin.then(|| view! { <a class="button primary" href=paths::at(paths::CONNECT)>"Connect a cluster"</a> })}</Header>
            <section class="panel">{body}</section>
        }
    }))
}

fn row(reach: Reach, cluster: Cluster, is_admin: bool) -> impl IntoView {
    let connection = match is_admin {
        true => view! { <a href=paths::connection(&cluster.name)>{if cluster.declared { "Test" } else { "Test or edit" }}</a> }.into_any(),
        false => view! { <span class="dim">"For admins"</span> }.into_any(),
    };
    let credentials = cluster.credentials.map_or("None".to_owned(), |credentials| {
        let kind = credentials.user.map_or("Token".to_owned(), |user| format!("Password of {user}"));
        format!("{kind}, {}", credentials.variable.map_or("encrypted".to_owned(), |name| format!("from ${name}")))
    });
    view! {
        <tr>
            <td><a href=paths::overview(&cluster.name)>{cluster.name.clone()}</a> " " <ModeTag mode=cluster.mode /></td>
            <td><ReachTag reach=reach /></td>
            <td><code>{cluster.controllers.join(", ")}</code></td>
            <td>
                {match cluster.zookeeper {
                    Some(address) => view! { <code>{address}</code> }.into_any(),
                    None => view! { <span class="dim">"Not set"</span> }.into_any(),
                }}
            </td>
            <td class="dim">{credentials}</td>
            <td>{connection}</td>
        </tr>
    }
}
