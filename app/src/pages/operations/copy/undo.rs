//! The review of an undo.

use decant_jobs::{Error, Plan, operations::copy::UndoCopy};
use decant_plan::{
    operations::copy::undo::{UndoDetail, UndoIntent},
    words::count,
};
use leptos::{prelude::*, server_fn::ServerFn};

use super::lose_rows;
use crate::{
    islands::Reply,
    pages::operation_view::{HasPages, OperationView},
    ui::{Empty, Fact, Panel, Table},
    web::{Section, Visit, act, paths},
};

pub struct UndoView(pub UndoDetail);

impl HasPages for UndoCopy {
    const ACTIONS: &[&str] = &["copy/undo"];

    fn view(plan: &Plan) -> Result<Box<dyn OperationView>, Error> {
        Ok(Box::new(UndoView(plan.detail()?)))
    }
}

impl OperationView for UndoView {
    fn section(&self) -> Section {
        Section::Jobs
    }

    fn start_label(&self) -> &'static str {
        "Drop the copy"
    }

    fn facts(&self) -> AnyView {
        let UndoDetail { amount, cluster, source_cluster, .. } = &self.0;
        view! {
            <Fact label=format!("Rows removed from {cluster}") value=amount.rows_text() note="and those still consuming" />
            <Fact label="Files removed" value=amount.bytes_text() note=count(amount.segments, "segment") />
            <Fact label=format!("Written to {source_cluster}") value="Nothing" note="the source stays as it is" />
        }
        .into_any()
    }

    fn panels(&self, visit: &Visit) -> AnyView {
        let UndoDetail { drops, table, copy_job, .. } = &self.0;
        let tables = drops.tables.keys().map(|kind| ("Table", kind.suffixed(table)));
        let rows: Vec<_> = (tables.chain(drops.schema.then(|| ("Schema", table.clone()))))
            .map(|(kind, name)| view! { <tr><td>{kind}</td><td><code>{name}</code></td></tr> })
            .collect();
        let body = if rows.is_empty() {
            view! { <Empty title="Nothing" /> }.into_any()
        } else {
            view! { <Table head=["Kind", "Name"]>{rows}</Table> }.into_any()
        };
        let origin = view! { "Created by " {visit.link(paths::job(copy_job), format!("job {copy_job}"))} }.into_any();
        let choice = self.0.rows_only_here.filter(|_| !visit.is_shared());
        let choice = choice.map(|rows| lose_rows::panel(PlanUndo::PATH, vec![("job", copy_job.clone())], rows));
        view! { {choice} <Panel title="What is dropped" aside=origin>{body}</Panel> }.into_any()
    }

    fn achievement(&self) -> String {
        let source = if self.0.source_is_gone { "" } else { ", and the source is still there" };
        format!("What the copy created on {} is gone{source}.", self.0.cluster)
    }
}

#[server(prefix = "/actions", endpoint = "copy/undo")]
pub async fn plan_undo(job: String, lose_rows: Option<String>) -> Result<Reply, ServerFnError> {
    act(|engine, caller| async move {
        let intent = UndoIntent { job, lose_rows: lose_rows::parse(&lose_rows)? };
        let plan =
            engine.make_plan(&caller, decant_jobs::operations::copy::UNDO, serde_json::to_value(intent)?).await?;
        Ok(Reply::Go(paths::plan(&plan.id)))
    })
    .await
}
