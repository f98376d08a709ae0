//! The wizard's first stage: which table.

use decant_jobs::Error;
use decant_plan::words::number;
use leptos::{prelude::*, server_fn::ServerFn};

use super::{Stage, Wizard, saved_or};
use crate::{
    islands::{FilterForm, Reply},
    ui::{Choice, Empty, Hidden, Search, Select, ServerForm},
    web::{Page, PageResult, Visit, act, paths},
};

const MOST_SHOWN: usize = 100;

pub async fn show(visit: Visit) -> PageResult {
    let wizard = Wizard::open(&visit, Stage::Table).await?;
    let clusters: Vec<String> = visit.engine.clusters().await?.into_iter().map(|cluster| cluster.name).collect();
    let wanted = visit.query("from").unwrap_or(&wizard.draft.intent.from);
    let Some(from) = clusters.iter().find(|name| name.eq_ignore_ascii_case(wanted)).or(clusters.first()).cloned()
    else {
        return Ok(Page::redirect(paths::at(paths::CONNECT)));
    };
    let saved = Some(wizard.draft.intent.table.as_str()).filter(|_| wizard.draft.intent.from == from);
    let chosen = saved.or(visit.query("table")).unwrap_or_default().to_owned();
    let search = visit.query("q").unwrap_or_default().to_owned();
    let tables = visit.engine.table_names(&from).await;
    Ok(wizard.page(move |wizard| {
        let list = list(tables, &from, &search, &chosen);
        let source = from.clone();
        let options = clusters.into_iter().map(|name| (name.clone(), format!("From {name}"))).collect();
        view! {
            <FilterForm>
                <Select name="from" label="Source cluster" options=options selected=source />
                <Search label="Find a table" value=search />
            </FilterForm>
            <ServerForm action=ChooseTable::PATH.to_owned() autosave=true>
                <Hidden name="draft" value=wizard.id />
                <Hidden name="from" value=from.clone() />
                <section class="panel" id=format!("tables-of-{from}")>
                    {list}
                    <footer class="actions"><button class="primary">"Continue"</button></footer>
                </section>
            </ServerForm>
        }
    }))
}

fn list(tables: Result<Vec<String>, Error>, cluster: &str, search: &str, chosen: &str) -> AnyView {
    let mut tables = match tables {
        Ok(tables) if tables.is_empty() => {
            return view! { <Empty title=format!("{cluster} has no tables.") /> }.into_any();
        }
        Ok(tables) => tables,
        Err(error) => {
            let href = paths::connection(cluster);
            return view! { <Empty title=error.to_string()><a class="button" href=href>"Check the connection"</a></Empty> }.into_any();
        }
    };
    tables.retain(|table| table.to_lowercase().contains(&search.to_lowercase()));
    if tables.is_empty() {
        return view! { <Empty title=format!("No table of {cluster} has “{search}” in its name.") /> }.into_any();
    }
    let unshown = tables.len().saturating_sub(MOST_SHOWN) as u64;
    let shown = tables.into_iter().enumerate().filter(|(index, table)| *index < MOST_SHOWN || table == chosen);
    let choices = shown
        .map(|(_, table)| view! { <Choice name="table" value=table.clone() checked={table == chosen} label=table /> });
    view! {
        <fieldset class="choices long"><legend>"Which table?"</legend> {choices.collect_view()}</fieldset>
        {(unshown > 0).then(|| view! { <p class="note">{format!("{} more. Type part of a name to find them.", number(unshown))}</p> })}
    }
    .into_any()
}

#[server(prefix = "/actions", endpoint = "copy/table")]
async fn choose_table(
    draft: String,
    from: String,
    table: Option<String>,
    #[server(default)] button: String,
) -> Result<Reply, ServerFnError> {
    act(|engine, caller| async move {
        let table = table.ok_or_else(|| Error::Invalid("Pick the table to copy.".to_owned()))?;
        let mut saved = engine.copy_draft(&caller, &draft).await?;
        saved.choose_table(&from, &table);
        engine.save_copy_draft(&draft, &saved).await?;
        Ok(saved_or(&button, Stage::Destination.path(&draft)))
    })
    .await
}
