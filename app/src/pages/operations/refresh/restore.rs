//! The review of a restore.

use decant_jobs::{Error, Plan, operations::refresh::Restore};
use decant_plan::{
    operations::refresh::restore::{RestoreDetail, RestoreIntent},
    words::number,
};
use leptos::prelude::*;

use crate::{
    islands::Reply,
    pages::operation_view::{HasPages, OperationView},
    ui::{Changes, Fact, Panel},
    web::{Section, Visit, act, paths},
};

pub struct RestoreView(pub RestoreDetail);

impl HasPages for Restore {
    const ACTIONS: &[&str] = &["refresh/restore"];

    fn view(plan: &Plan) -> Result<Box<dyn OperationView>, Error> {
        Ok(Box::new(RestoreView(plan.detail()?)))
    }
}

impl OperationView for RestoreView {
    fn section(&self) -> Section {
        Section::Refresh
    }

    fn start_label(&self) -> &'static str {
        "Start restore"
    }

    fn facts(&self) -> AnyView {
        let amount = self.0.amount;
        view! {
            <Fact label="Archives to put back" value=number(amount.segments) note=amount.bytes_text() />
            <Fact label="Rows in them" value=amount.rows_text() note="as before the rebuild" />
        }
        .into_any()
    }

    fn panels(&self, visit: &Visit) -> AnyView {
        let RestoreDetail { diff, backup, refresh_job, .. } = &self.0;
        let changes = (!diff.is_empty()).then(|| {
            Changes { documents: std::slice::from_ref(&diff.schema), before: "Now", after: "After" }.panel(visit)
        });
        let origin =
            view! { "Made by " {visit.link(paths::job(refresh_job), format!("job {refresh_job}"))} }.into_any();
        let backup = backup.clone();
        view! { <Panel title="The backup" aside=origin><p class="note"><code>{backup}</code></p></Panel> {changes} }
            .into_any()
    }

    fn achievement(&self) -> String {
        format!("{} has the archives and the rows that it had before the rebuild.", self.0.table)
    }
}

#[server(prefix = "/actions", endpoint = "refresh/restore")]
pub async fn plan_restore(job: String) -> Result<Reply, ServerFnError> {
    act(|engine, caller| async move {
        let plan = engine
            .make_plan(&caller, decant_jobs::operations::refresh::RESTORE, serde_json::to_value(RestoreIntent { job })?)
            .await?;
        Ok(Reply::Go(paths::plan(&plan.id)))
    })
    .await
}
