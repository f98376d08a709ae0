//! Each config and schema that a table has been seen with.

use decant_plan::{
    model::{DefinitionDiff, Version},
    words::{self, count},
};
use leptos::{prelude::*, server_fn::ServerFn};

use crate::{
    islands::Reply,
    pages::cluster::table,
    ui::{Changes, Empty, Hidden, Moment, Panel, ServerForm, Table, Tag, Tone},
    web::{PageResult, Visit, act, paths},
};

const PAGE: usize = 20;

pub async fn show(visit: Visit) -> PageResult {
    let looked = match table::look(&visit).await? {
        Ok(looked) => looked,
        Err(instead) => return Ok(instead),
    };
    let cluster = looked.cluster_view.cluster.clone();
    let name = looked.table.name.clone();
    let from = visit.query("from").and_then(|number| number.parse().ok());
    let versions = visit.engine.versions(&cluster, &name, from, PAGE as u32 + 1).await?;
    let newest = visit.engine.versions(&cluster, &name, None, 1).await?.first().map_or(0, |version| version.number);
    Ok(looked.page(&format!("Versions of {name}"), move |visit, looked| {
        let diffs = Vec::from_iter(versions.windows(2).map(|pair| DefinitionDiff::new(&pair[1].definition, &pair[0].definition, "")));
        let chosen = versions.iter().position(|version| visit.query("version") == Some(&version.number.to_string())).unwrap_or(0);
        let row = |(at, version): (usize, &Version)| {
            let is_saved = at == 0 && from.is_none();
            let back = if is_saved { view! { <Tag tone=Tone::Good text="Saved now" /> }.into_any() } else { go_back(&cluster, &name, version.number, newest) };
            row(visit, version, diffs.get(at), at == chosen, back)
        };
        let rows = versions.iter().enumerate().take(PAGE).map(row).collect_view();
        let older = versions.get(PAGE).map(|next| view! { <a class="button" href=visit.with(&[("from", &next.number.to_string())])>"Older"</a> });
        let list = match versions.is_empty() {
            true => view! { <Empty title="Decant has not been able to read its config and schema." /> }.into_any(),
            false => view! { <Table head=["Version", "Seen", "Made by", "What changed", "Go back"]>{rows}</Table> }.into_any(),
        };
        let changes = diffs.get(chosen).map(|diff| {
            let [before, after] = [chosen + 1, chosen].map(|at| format!("Version {}", versions[at].number));
            Changes { documents: &Vec::from_iter(diff.documents().cloned()), before: &before, after: &after }.panel(visit)
        });
        view! {
            {looked.frame(visit)}
            <Panel title="Versions that Decant has seen" aside=older.into_any()>
                {list} <p class="note">"Secrets are not kept. Going back keeps the saved ones, and a change of only a secret is no version."</p>
            </Panel>
            {changes}
        }
    }))
}

fn row(
    visit: &Visit,
    version: &Version,
    diff: Option<&DefinitionDiff>,
    chosen: bool,
    back: AnyView,
) -> impl IntoView + use<> {
    let author = match (&version.job, version.number) {
        (Some(id), _) => view! { <a href=paths::job(id)>{format!("Job {id}")}</a> }.into_any(),
        (None, 1) => view! { <span class="dim">"First seen"</span> }.into_any(),
        (None, _) => view! { <Tag tone=Tone::Warn text="Outside Decant" /> }.into_any(),
    };
    let what = diff.map(|diff| {
        let paths = Vec::from_iter(diff.documents().flat_map(|document| &document.changes).map(|change| &change.path));
        let text = if paths.len() > 2 { count(paths.len(), "setting") } else { words::list(paths) };
        view! { <a href=visit.with(&[("version", &version.number.to_string())]) data-in-place aria-current=chosen.then_some("true")>{text}</a> }
    });
    view! { <tr><td>{version.number}</td> <td><Moment at=version.seen_at /></td> <td>{author}</td> <td class="wrap">{what}</td> <td>{back}</td></tr> }
}

fn go_back(cluster: &str, table: &str, number: u32, newest: u32) -> AnyView {
    let cluster = cluster.to_owned();
    let table = table.to_owned();
    view! {
        <ServerForm action=PlanGoingBack::PATH.to_owned()>
            <Hidden name="cluster" value=cluster /> <Hidden name="table" value=table /> <Hidden name="version" value=number.to_string() />
            <Hidden name="newest" value=newest.to_string() /> <button class="small">{format!("Plan going back to {number}")}</button>
        </ServerForm>
    }
    .into_any()
}

#[server(prefix = "/actions", endpoint = "refresh/back")]
async fn plan_going_back(
    cluster: String,
    table: String,
    version: u32,
    newest: Option<u32>,
) -> Result<Reply, ServerFnError> {
    act(|engine, caller| async move {
        Ok(Reply::Go(paths::plan(&engine.plan_going_back(&caller, &cluster, &table, version, newest).await?.id)))
    })
    .await
}
