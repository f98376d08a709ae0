//! The button that plans a cut-over, and its review.

use decant_jobs::{Error, Job, JobState, Named, Plan, Sample, operations::copy::CutOver};
use decant_plan::{
    model::Amount,
    operations::copy::cut_over::{CutOverDetail, CutOverIntent, MovedTable},
    words::{self, count, number},
};
use leptos::{prelude::*, server_fn::ServerFn};

use crate::{
    islands::Reply,
    pages::operation_view::{HasPages, OperationView},
    ui::{Changes, Fact, Field, Hidden, Panel, Select, ServerForm, Table},
    web::{Section, Visit, act, paths},
};

impl HasPages for CutOver {
    const ACTIONS: &[&str] = &["copy/cut-over"];

    fn view(plan: &Plan) -> Result<Box<dyn OperationView>, Error> {
        Ok(Box::new(CutOverView(plan.detail()?)))
    }
}

/// For the page of a copy's or a migration's job.
pub fn button(job: &Job) -> Option<AnyView> {
    let id = job.id.clone();
    (job.state == JobState::Verified).then(|| {
        view! { <ServerForm action=PlanCutOver::PATH.to_owned()><Hidden name="job" value=id /> <button>"Plan the cut-over"</button></ServerForm> }
            .into_any()
    })
}

struct CutOverView(CutOverDetail);

impl CutOverView {
    fn choices(&self, visit: &Visit) -> AnyView {
        let CutOverDetail { job, grace_seconds, store, .. } = self.0.clone();
        let stores = Vec::from_iter(visit.engine.store_names().into_iter().map(|name| (name.clone(), name)));
        let store = store.map(|store| view! { <Field label="Store for the last snapshot"><Select name="store" options=stores selected=store /></Field> });
        let grace = match grace_seconds {
            seconds if seconds % 3600 == 0 => format!("{}h", seconds / 3600),
            seconds if seconds % 60 == 0 => format!("{}m", seconds / 60),
            seconds => format!("{seconds}s"),
        };
        view! {
            <ServerForm action=PlanCutOver::PATH.to_owned()>
                <Hidden name="job" value=job />
                <Panel title="The way back">
                    <p class="note">"Until you tell the job to drop the source, cancelling it lets the source go on where it stopped."</p>
                    <div class="fields">
                        <Field label="Grace period" hint="Such as 30m, 12h or 7d. Keep it below the topic's retention."><input name="grace" value=grace required /></Field>
                        {store}
                    </div>
                    <footer class="actions"><span class="spacer"></span> <button>"Plan with these"</button></footer>
                </Panel>
            </ServerForm>
        }
        .into_any()
    }
}

impl OperationView for CutOverView {
    fn section(&self) -> Section {
        Section::Copy
    }

    fn start_label(&self) -> &'static str {
        "Start the cut-over"
    }

    fn facts(&self) -> AnyView {
        let CutOverDetail { from, tables, grace_seconds, store, .. } = &self.0;
        let amount: Amount = tables.iter().map(|moved| moved.amount).sum();
        let (snapshot, when) = match store {
            Some(store) => (store.clone(), "just before the drop"),
            None => ("None".to_owned(), "the settings have no store"),
        };
        view! {
            <Fact label=format!("Source on {from}") value=count(tables.len(), "table") note=format!("with {} rows in finished segments", amount.rows_text()) />
            <Fact label="Grace period" value=words::duration(*grace_seconds) note="from when the clients have moved" />
            <Fact label="Snapshot" value=snapshot note=when />
        }
        .into_any()
    }

    fn panels(&self, visit: &Visit) -> AnyView {
        let CutOverDetail { from, to, tables, drift, .. } = &self.0;
        let row = |MovedTable { copy_job, table, target_table, amount, .. }: &MovedTable| {
            view! {
                <tr>
                    <td class="name">{table.clone()}</td>
                    <td class="name">{target_table.clone()}</td>
                    <td class="number">{number(amount.segments)}</td>
                    <td>{visit.link(paths::job(copy_job), copy_job)}</td>
                </tr>
            }
        };
        let rows = tables.iter().map(row).collect_view();
        let head = [format!("On {from}"), format!("On {to}"), "#Segments".to_owned(), "Copied by".to_owned()];
        view! {
            <Panel title="Tables"><Table head=head>{rows}</Table></Panel>
            {(!drift.is_empty()).then(|| Changes { documents: drift, before: from, after: to }.panel(visit))}
            {(!visit.is_shared()).then(|| self.choices(visit))}
        }
        .into_any()
    }

    /// It moves nothing itself, so the general figures would stay empty.
    fn progress(&self, _visit: &Visit, _job: &Job, _samples: &[Sample]) -> Option<(AnyView, AnyView)> {
        Some((view! { <dl class="facts">{self.facts()}</dl> }.into_any(), ().into_any()))
    }

    fn achievement(&self) -> String {
        let CutOverDetail { from, to, tables, .. } = &self.0;
        let names = words::list(tables.iter().map(|moved| &moved.table));
        format!("{to} has taken over {names}, with every row. The source is gone from {from}.")
    }
}

#[server(prefix = "/actions", endpoint = "copy/cut-over")]
async fn plan_cut_over(job: String, grace: Option<String>, store: Option<String>) -> Result<Reply, ServerFnError> {
    act(|engine, caller| async move {
        let plan = engine
            .make_plan(&caller, CutOver::NAME, serde_json::to_value(CutOverIntent { job, grace, store })?)
            .await?;
        Ok(Reply::Go(paths::plan(&plan.id)))
    })
    .await
}
