//! The choice of two tables. It asks the brokers only when the button is pressed.

use decant_jobs::{Consent, Named, operations::compare::Compare};
use decant_plan::checks::compare::CompareRequest;
use leptos::{prelude::*, server_fn::ServerFn};

use super::result;
use crate::{
    islands::Reply,
    pages::two_clusters::{cluster_pair, subnav},
    ui::{Field, Header, Select, ServerForm},
    web::{Page, PageResult, Section, Visit, act, fragment, paths},
};

pub async fn show(visit: Visit) -> PageResult {
    let Some((clusters, from, to)) = cluster_pair(&visit).await? else {
        return Ok(Page::redirect(paths::at(paths::CONNECT)));
    };
    let known = visit.engine.table_names(&from).await.unwrap_or_default();
    Ok(Page::new(Section::Copy, "Compare two tables", move |visit| {
        let [sources, targets] =
            [(); 2].map(|()| Vec::from_iter(clusters.iter().map(|name| (name.clone(), name.clone()))));
        let [table, name] = ["table", "name"].map(|key| visit.query(key).unwrap_or_default().to_owned());
        let buckets = vec![("day".to_owned(), "By day".to_owned()), ("hour".to_owned(), "By hour".to_owned())];
        let ways = subnav(paths::COMPARE, &from);
        view! {
            <Header title="Compare two tables" trail="A check before cut-over, which only reads".into_any() />
            {ways}
            <ServerForm action=CompareTables::PATH.to_owned()>
                <section class="panel">
                    <div class="fields pairs">
                        <Field label="Cluster"><Select name="request[from]" options=sources selected=from /></Field>
                        <Field label="Table"><input name="request[table]" value=table list="tables" required autocomplete="off" spellcheck="false" /></Field>
                        <Field label="Other cluster"><Select name="request[to]" options=targets selected=to /></Field>
                        <Field label="Other table"><input name="request[name]" value=name placeholder="The same name" autocomplete="off" spellcheck="false" /></Field>
                        <Field label="Buckets of time"><Select name="request[by]" options=buckets selected="day" /></Field>
                    </div>
                    <datalist id="tables">{known.into_iter().map(|name| view! { <option value=name></option> }).collect_view()}</datalist>
                    <footer class="actions">
                        <span class="dim spacer">"It scans every column of both tables, so it loads their servers. Large ones are compared as a job."</span>
                        <button class="primary">"Compare"</button>
                    </footer>
                </section>
            </ServerForm>
        }
    }))
}

#[server(prefix = "/actions", endpoint = "compare")]
async fn compare_tables(request: CompareRequest) -> Result<Reply, ServerFnError> {
    act(|engine, caller| async move {
        if engine.is_long_comparison(&caller, &request).await? {
            let plan = engine.make_plan(&caller, Compare::NAME, serde_json::to_value(request)?).await?;
            if engine.approval(&plan).await?.is_some() {
                return Ok(Reply::Go(paths::plan(&plan.id)));
            }
            let job = engine.start(&caller, &plan.id, &Consent::default()).await?;
            return Ok(Reply::Go(paths::job(&job.id)));
        }
        let found = engine.compare(&caller, &request).await?;
        Ok(fragment(|| view! { {result::verdict(&found)} {result::panels(&found)} }))
    })
    .await
}
