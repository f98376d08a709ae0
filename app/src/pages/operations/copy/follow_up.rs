//! A top-up, or the deepening of a shallow copy, on the plan and job pages.

use decant_jobs::{
    Error, Plan,
    operations::copy::{DEEPEN, Deepen, TOP_UP, TopUp},
};
use decant_plan::{
    operations::copy::follow_up::{FollowUpDetail, FollowUpIntent, TopUpIntent},
    words::number,
};
use leptos::{prelude::*, server_fn::ServerFn};

use super::{
    lose_rows,
    review::{figures, portions},
};
use crate::{
    islands::Reply,
    pages::operation_view::{HasPages, OperationView},
    ui::{Fact, Hidden, ServerForm},
    web::{Section, Visit, act, paths},
};

pub struct FollowUpView {
    pub detail: FollowUpDetail,
    pub deepens: bool,
}

impl HasPages for TopUp {
    const ACTIONS: &[&str] = &["copy/follow-up"];

    fn view(plan: &Plan) -> Result<Box<dyn OperationView>, Error> {
        Ok(Box::new(FollowUpView { detail: plan.detail()?, deepens: false }))
    }
}

impl HasPages for Deepen {
    fn view(plan: &Plan) -> Result<Box<dyn OperationView>, Error> {
        Ok(Box::new(FollowUpView { detail: plan.detail()?, deepens: true }))
    }
}

impl OperationView for FollowUpView {
    fn section(&self) -> Section {
        Section::Copy
    }

    fn start_label(&self) -> &'static str {
        if self.deepens { "Make it deep" } else { "Start top-up" }
    }

    fn facts(&self) -> AnyView {
        let FollowUpDetail { transferred, removes, from, to, .. } = &self.detail;
        let [_, size, segments] = figures(Some(*transferred));
        view! {
            <Fact label="To transfer" value=size note=segments />
            <Fact label=format!("Segments removed from {to}") value=number(removes.len() as u64) note=if self.deepens { "the copy keeps answering" } else { "those that the source has lost" } />
            <Fact label=format!("Written to {from}") value="Nothing" note="the source stays as it is" />
        }
        .into_any()
    }

    fn panels(&self, visit: &Visit) -> AnyView {
        let copy = visit.link(paths::job(&self.detail.copy_job), format!("job {}", self.detail.copy_job));
        let hidden = vec![("operation", TOP_UP.to_owned()), ("job", self.detail.copy_job.clone())];
        let choice = self.detail.rows_only_here.filter(|_| !visit.is_shared());
        let choice = choice.map(|rows| lose_rows::panel(PlanFollowUp::PATH, hidden, rows));
        view! { {choice} {portions(&self.detail.portions)} <p class="lead">"The table was created by " {copy} "."</p> }
            .into_any()
    }

    fn achievement(&self) -> String {
        let FollowUpDetail { from, to, target_table, .. } = &self.detail;
        if self.deepens {
            format!("{target_table} on {to} has files of its own, and no longer depends on {from}.")
        } else {
            format!("The offline segments of {target_table} on {to} are those of {from} again.")
        }
    }
}

pub fn button(operation: &'static str, job: &str, label: &'static str) -> AnyView {
    let job = job.to_owned();
    view! {
        <ServerForm action=PlanFollowUp::PATH.to_owned()>
            <Hidden name="operation" value=operation /> <Hidden name="job" value=job /> <button>{label}</button>
        </ServerForm>
    }
    .into_any()
}

#[server(prefix = "/actions", endpoint = "copy/follow-up")]
async fn plan_follow_up(operation: String, job: String, lose_rows: Option<String>) -> Result<Reply, ServerFnError> {
    act(|engine, caller| async move {
        let intent = match operation.as_str() {
            TOP_UP => serde_json::to_value(TopUpIntent { job, lose_rows: lose_rows::parse(&lose_rows)? })?,
            DEEPEN => serde_json::to_value(FollowUpIntent { job })?,
            _ => return Err(Error::Invalid(format!("A copy has no follow-up {operation:?}."))),
        };
        let plan = engine.make_plan(&caller, &operation, intent).await?;
        Ok(Reply::Go(paths::plan(&plan.id)))
    })
    .await
}
