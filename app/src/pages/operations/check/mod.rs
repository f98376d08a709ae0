//! A check of a table's archives and replicas.

use decant_jobs::{Error, Named, Plan, operations::check::CheckTable};
use decant_plan::{
    checks::integrity,
    operations::check::{CheckDetail, CheckIntent},
    words::{self, number},
};
use leptos::{prelude::*, server_fn::ServerFn};

use crate::{
    islands::Reply,
    pages::{
        operation_view::{HasPages, OperationView, TableCare},
        routine,
    },
    ui::{Empty, Fact, Hidden, Moment, OutcomeTag, Panel, ServerForm, Table},
    web::{Section, Visit, act, paths},
};

const WHAT_IT_DOES: &str =
    "A check reads every archive to its end, and asks every replica for a digest of its rows. It changes nothing.";

struct CheckView(CheckDetail);

impl HasPages for CheckTable {
    const ACTIONS: &[&str] = &["check/plan"];

    fn view(plan: &Plan) -> Result<Box<dyn OperationView>, Error> {
        Ok(Box::new(CheckView(plan.detail()?)))
    }

    fn care_panel(care: &TableCare) -> Option<AnyView> {
        let offer = ("Check it in each window", "At most once a day. What a check finds becomes a concern, and pages.");
        Some(
            view! { <div>{last_check(care)} {routine::panel(care.routine.clone(), Self::NAME, offer, None)}</div> }
                .into_any(),
        )
    }
}

fn last_check(care: &TableCare) -> impl IntoView + use<> {
    let cluster = care.routine.cluster.clone();
    let table = care.table.name.clone();
    let aside = care.last_check.as_ref().map(|found| view! { <Moment at=found.at /> }).into_any();
    let body = match care.last_check.clone() {
        None => view! { <Empty title=format!("It has not been checked. {WHAT_IT_DOES}") /> }.into_any(),
        Some(mut found) => {
            // Segments may have been pushed again or deleted since.
            found.faults.clone_from(&care.table.faults);
            let rows = ["Archives", "Replicas"].into_iter().zip(integrity::checks(&found)).map(|(part, check)| {
                view! { <tr><td class="wrap">{part} <small>{check.found}</small></td><td><OutcomeTag outcome=check.outcome /></td></tr> }
            });
            let rows = rows.collect_view();
            view! { <Table head=["Part", "Result"]>{rows}</Table> }.into_any()
        }
    };
    view! {
        <ServerForm action=PlanCheck::PATH.to_owned()>
            <Hidden name="cluster" value=cluster /> <Hidden name="table" value=table />
            <Panel title="Last check" aside=aside>
                {body}
                <footer class="actions"><span class="spacer"></span> <button>"Plan a check"</button></footer>
            </Panel>
        </ServerForm>
    }
}

impl OperationView for CheckView {
    fn section(&self) -> Section {
        Section::Tables
    }

    fn start_label(&self) -> &'static str {
        "Check"
    }

    fn facts(&self) -> AnyView {
        let amount = self.0.amount;
        view! {
            <Fact label="Archives" value=number(amount.segments) note=format!("{} to read", amount.bytes_text()) />
            <Fact label="Rows" value=amount.rows_text() note="to digest on each replica" />
            <Fact label="Written" value="Nothing" note="it only reads" />
        }
        .into_any()
    }

    fn panels(&self, _visit: &Visit) -> AnyView {
        view! { <Panel title="What is checked"><p class="note">{WHAT_IT_DOES}</p></Panel> }.into_any()
    }

    fn table(&self) -> Option<&str> {
        if let [only] = self.0.tables.as_slice() { Some(only) } else { None }
    }

    fn achievement(&self) -> String {
        format!("The archives of {} are whole, and its replicas agree.", words::list(&self.0.tables))
    }

    fn job_actions(&self, job: &decant_jobs::Job) -> Option<AnyView> {
        let table = self.0.tables.last().filter(|_| job.receipt.is_some())?;
        Some(view! { <a class="button" href=paths::care(&self.0.cluster, table)>"See the table"</a> }.into_any())
    }
}

#[server(prefix = "/actions", endpoint = "check/plan")]
async fn plan_check(cluster: String, table: String) -> Result<Reply, ServerFnError> {
    act(|engine, caller| async move {
        let plan =
            engine.make_plan(&caller, CheckTable::NAME, serde_json::json!(CheckIntent { cluster, table })).await?;
        Ok(Reply::Go(paths::plan(&plan.id)))
    })
    .await
}
