//! Asking for a second person's approval of a plan, and giving it.

use decant_jobs::{Approval, Error, Plan, Signature};
use decant_plan::words;
use leptos::{prelude::*, server_fn::ServerFn};

use crate::{
    islands::Reply,
    ui::{Hidden, Moment, Notice, ServerForm, Tone},
    web::{Visit, act, paths},
};

fn signed(what: &str, Signature { by, at }: Signature) -> impl IntoView + use<> {
    view! { {format!("{by} {what} on ")} <Moment at=at /> ". " }
}

pub fn notice(
    visit: &Visit,
    plan: &Plan,
    Approval { clusters, asked, approved }: Approval,
    has_run: bool,
) -> impl IntoView + use<> {
    let is_asker = asked.as_ref().zip(visit.caller().ok()).is_some_and(|(asked, caller)| asked.by == caller.name);
    let (tone, lead, next, buttons): (_, _, _, &[_]) = match (&asked, &approved) {
        (None, _) => (
            Tone::Warn,
            format!("{} {} protected.", words::list(&clusters), words::agree(clusters.len(), "is", "are")),
            "A second operator must approve this very plan before it can start.",
            &[("ask", "Ask for approval", "primary")],
        ),
        (Some(_), None) if is_asker => (
            Tone::Busy,
            "Waiting for a second person.".to_owned(),
            "Send them this page's address.",
            &[("decline", "Withdraw", "")],
        ),
        (Some(_), None) => (
            Tone::Warn,
            "Waiting for approval.".to_owned(),
            "An approval covers this plan alone, for a day.",
            &[("decline", "Decline", ""), ("approve", "Approve", "primary")],
        ),
        (Some(_), Some(_)) => (Tone::Good, "Approved.".to_owned(), "", &[("decline", "Withdraw", "")]),
    };
    let id = plan.id.clone();
    let may_act = !has_run && visit.operates(&plan.review.clusters);
    let button = |&(value, label, class): &(&'static str, &'static str, &'static str)| {
        view! { <button name="button" value=value class=class>{label}</button> }
    };
    let buttons = buttons.iter().map(button).collect_view();
    let form = may_act.then(|| {
        view! { <ServerForm action=Decide::PATH.to_owned()><Hidden name="plan" value=id /> <div class="actions">{buttons}</div></ServerForm> }
    });
    view! {
        <Notice tone=tone lead=lead action=form.into_any()>
            {asked.map(|signature| signed("asked", signature))} {approved.map(|signature| signed("approved", signature))} {next}
        </Notice>
    }
}

/// For a list of the plans that wait.
pub fn waiting((plan, asked): (Plan, Signature)) -> impl IntoView {
    let review = view! { <a class="button" href=paths::plan(&plan.id)>"Review the plan"</a> }.into_any();
    view! { <Notice tone=Tone::Warn lead=format!("Waiting for approval: {}.", plan.review.title) action=review>{signed("asked", asked)}</Notice> }
}

#[server(prefix = "/actions", endpoint = "plans/approval")]
async fn decide(plan: String, button: String) -> Result<Reply, ServerFnError> {
    act(|engine, caller| async move {
        match &*button {
            "ask" => engine.ask_for_approval(&caller, &plan).await,
            "approve" => engine.approve(&caller, &plan).await,
            "decline" => engine.decline(&caller, &plan).await,
            _ => Err(Error::Invalid("Press one of the buttons.".to_owned())),
        }
        .map(|_| Reply::Refresh)
    })
    .await
}
