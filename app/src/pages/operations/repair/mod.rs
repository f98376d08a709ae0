//! The buttons that plan a repair, a pause or a resume, and the choice to have repairs run by themselves.

mod review;

use decant_jobs::{
    Error, Named, Plan,
    operations::repair::{Aim, Care, Pause, Repair, Resume},
};
use decant_plan::{
    model::TableType,
    operations::repair::{Goal, RepairIntent},
    picture::{Concern, Kind},
};
use leptos::{prelude::*, server_fn::ServerFn};

use crate::{
    islands::Reply,
    pages::operation_view::{HasPages, OperationView, TableCare},
    ui::{Choice, Hidden, Panel, ServerForm},
    web::{act, paths},
};

impl<A: Aim> HasPages for Care<A> {
    const ACTIONS: &[&str] = match A::GOAL {
        Goal::Repair => &["repair/plan", "repair/automatic"],
        Goal::Pause | Goal::Resume => &[],
    };

    fn view(plan: &Plan) -> Result<Box<dyn OperationView>, Error> {
        Ok(Box::new(review::RepairView::of(plan)?))
    }

    fn concern_action(cluster: &str, concern: &Concern) -> Option<AnyView> {
        let label = match A::GOAL {
            Goal::Repair if concern.repairable => "Plan a repair",
            Goal::Resume if concern.is(Kind::PAUSED) => "Plan to resume",
            _ => return None,
        };
        Some(button(Self::NAME, cluster, concern.subject.as_ref()?, label, false))
    }

    fn care_panel(care: &TableCare) -> Option<AnyView> {
        (A::GOAL == Goal::Repair).then(|| view! { <div>{repairs(care)} {pausing(care)}</div> }.into_any())
    }
}

fn button(operation: &'static str, cluster: &str, table: &str, label: &'static str, discards: bool) -> AnyView {
    let cluster = cluster.to_owned();
    let table = table.to_owned();
    view! {
        <ServerForm action=PlanRepair::PATH.to_owned()>
            <Hidden name="operation" value=operation /> <Hidden name="cluster" value=cluster /> <Hidden name="table" value=table />
            <Hidden name="discard" value=discards.to_string() />
            <button>{label}</button>
        </ServerForm>
    }
    .into_any()
}

fn repairs(TableCare { table, routine, .. }: &TableCare) -> impl IntoView + use<> {
    let cluster = routine.cluster.clone();
    let name = table.name.clone();
    let is_automatic = routine.automatic.contains(Repair::NAME);
    let latest =
        routine.plans.get(Repair::NAME).map(|id| view! { <a href=paths::plan(id)>"Its latest automatic plan"</a> });
    let plan = button(Repair::NAME, &cluster, &name, "Plan a repair", false);
    let hint =
        "At any time, and at most once an hour. A plan that has a warning or would lose rows waits for a person.";
    view! {
        <Panel title="Repair">
            <p class="note">"A repair restarts consumers, loads replicas again, and puts archives and records back. You see its plan first."</p>
            <ServerForm action=SetAutomatic::PATH.to_owned() autosave=true>
                <Hidden name="cluster" value=cluster /> <Hidden name="table" value=name />
                <div class="fields">
                    <Choice kind="checkbox" name="repairs" value="true" checked=is_automatic label="Repair it without asking" hint=hint />
                </div>
            </ServerForm>
            <footer class="actions">{latest} <span class="spacer"></span> {plan}</footer>
        </Panel>
    }
}

fn pausing(TableCare { table, routine, .. }: &TableCare) -> Option<impl IntoView + use<>> {
    let (text, operation, label) = match table.pause() {
        _ if table.kind == TableType::Offline => return None,
        Some(_) => (
            "It is paused. The plan says whether Kafka still has every unread message.",
            Resume::NAME,
            "Plan to resume",
        ),
        None => ("A pause commits what the consumers hold, and then takes in no new row.", Pause::NAME, "Plan a pause"),
    };
    let plan = button(operation, &routine.cluster, &table.name, label, false);
    Some(view! {
        <Panel title="Consumption">
            <p class="note">{text}</p>
            <footer class="actions"><span class="spacer"></span> {plan}</footer>
        </Panel>
    })
}

#[server(prefix = "/actions", endpoint = "repair/plan")]
async fn plan_repair(operation: String, cluster: String, table: String, discard: bool) -> Result<Reply, ServerFnError> {
    act(|engine, caller| async move {
        let plan =
            engine.make_plan(&caller, &operation, serde_json::json!(RepairIntent { cluster, table, discard })).await?;
        Ok(Reply::Go(paths::plan(&plan.id)))
    })
    .await
}

#[server(prefix = "/actions", endpoint = "repair/automatic")]
async fn set_automatic(
    cluster: String,
    table: String,
    #[server(default)] repairs: bool,
) -> Result<Reply, ServerFnError> {
    act(|engine, caller| async move {
        engine.set_routine(&caller, &cluster, &table, None, Repair::NAME, repairs).await.map(|_| Reply::Refresh)
    })
    .await
}
