//! The review of a plan: its dry run, its findings, and the button that starts it.

pub mod approval;

use decant_jobs::{
    Channel, Consent, Job, Plan, Share, Topic,
    schedule::{WINDOW_EXAMPLE, Window},
};
use decant_plan::{
    finding::{Checks, Level},
    review::Step,
    words::{capitalised, count},
};
use leptos::{prelude::*, server_fn::ServerFn};

use super::{operations, share};
use crate::{
    islands::Reply,
    pages::operation_view::OperationView,
    ui::{
        Fact, Field, FindingNotice, Header, Hidden, JobTag, LOCKED, Moment, Notice, Panel, ServerForm, Tabs, Tag, Tone,
    },
    web::{Page, PageResult, Visit, act, paths},
};

pub async fn show(visit: Visit) -> PageResult {
    page(&visit, visit.param("id")).await
}

pub async fn page(visit: &Visit, id: &str) -> PageResult {
    let plan = visit.engine.plan(id).await?;
    let job = visit.engine.job_of_plan(&plan.id).await?;
    let operation = operations::view_of(&plan)?;
    if let Some(job) = job.as_ref().filter(|job| job.started_by.door == Channel::Pinot && !visit.is_shared()) {
        return Ok(Page::redirect(paths::job(&job.id)));
    }
    let shares = visit.engine.shares(&plan.id).await?;
    let id = plan.id.clone();
    let clusters = plan.review.clusters.clone();
    let approval = visit.engine.approval(&plan).await?.filter(|_| !plan.is_blocked());
    let unapproved = approval.as_ref().is_some_and(|approval| approval.approved.is_none());
    let window = visit.engine.routine(&clusters[0], operation.table().unwrap_or_default()).await?.window;
    let summary = format!("A dry run. {}.", tally(&plan.review.checks));
    let page = Page::new(operation.section(), plan.review.title.clone(), move |visit| {
        let findings =
            plan.review.checks.findings.iter().cloned().map(|finding| view! { <FindingNotice finding=finding /> });
        let shared = visit.is_shared();
        view! {
            {header(visit, &plan, job.as_ref(), operation.as_ref(), shares, unapproved)}
            {operation.stepper(&plan, false).filter(|_| !shared)}
            <dl class="facts">{operation.facts()} {checks_fact(&plan.review.checks)}</dl>
            <div id="findings" class="notices">{findings.collect_view()}</div>
            <div id="approval">{approval.map(|approval| approval::notice(visit, &plan, approval, job.is_some()))}</div>
            {match &job {
                _ if shared => ().into_any(),
                Some(job) => already_run(job).into_any(),
                None if unapproved || !visit.operates(&plan.review.clusters) => ().into_any(),
                None => start_form(&plan, window).into_any(),
            }}
            {operation.wide_panels(visit, &plan)}
            <div class="columns" class:stacked=visit.query("changes").is_some_and(|view| view == "sides")>
                <div>{operation.panels(visit)}</div>
                <div>{steps(visit, &plan.review.steps)} {passed(&plan.review.checks)}</div>
            </div>
        }
    });
    Ok(page.summarised(summary).on_clusters(clusters).following(Topic::Shares(&id)))
}

fn header(
    visit: &Visit,
    plan: &Plan,
    job: Option<&Job>,
    operation: &dyn OperationView,
    shares: Vec<Share>,
    unapproved: bool,
) -> impl IntoView + use<> {
    let trail = view! { {format!("{} / Plan {} · made ", operations::label(&plan.operation), plan.id)} <Moment at=plan.created_at /> };
    let id = plan.id.clone();
    let blocked = plan.is_blocked();
    let label = operation.start_label();
    let badge = blocked.then(|| view! { <Tag tone=Tone::Bad text="Blocked" /> }).into_any();
    let class = if plan.review.confirmation.is_some() { "danger" } else { "primary" };
    let operates = visit.operates(&plan.review.clusters);
    let obstacles = [
        (blocked, "Resolve the blockers, then plan again"),
        (!operates, LOCKED),
        (unapproved, "It needs approval first"),
    ];
    let obstacle = obstacles.into_iter().find_map(|(applies, why)| applies.then_some(why));
    let main_action = match job {
        Some(job) => view! { <a class="button primary" href=paths::job(&job.id)>"See the job"</a> }.into_any(),
        None => view! { <button form="start" class=class disabled=obstacle.is_some() title=obstacle>{label}</button> }
            .into_any(),
    };
    let actions = (!visit.is_shared()).then(|| {
        view! {
            {operates.then(|| share::button(&plan.id, "plan", shares))}
            {operation.form(plan).filter(|_| operates).map(|href| view! { <a class="button" href=href>"Change"</a> })}
            <ServerForm action=PlanAgain::PATH.to_owned()><Hidden name="plan" value=id /> <button>"Plan again"</button></ServerForm>
            {main_action}
        }
    });
    view! { <Header title=plan.review.title.clone() trail=trail.into_any() badge=badge>{actions}</Header> }
}

fn tally(checks: &Checks) -> String {
    let found = |level, noun: &str| match checks.at(level).count() {
        0 => format!("no {noun}s"),
        some => count(some, noun),
    };
    capitalised(&format!("{}, {}", found(Level::Warning, "warning"), found(Level::Blocker, "blocker")))
}

fn checks_fact(checks: &Checks) -> impl IntoView + use<> {
    view! { <Fact label="Checks" value=format!("{} passed", checks.passed.len()) note=tally(checks) /> }
}

fn already_run(job: &Job) -> impl IntoView + use<> {
    let href = paths::job(&job.id);
    let name = format!("job {}", job.id);
    let state = job.state;
    view! { <Notice tone=Tone::Plain lead="This plan has been started.">"It runs once, as " <a href=href>{name}</a> " " <JobTag state=state /></Notice> }
}

fn start_form(plan: &Plan, window: Option<Window>) -> impl IntoView + use<> {
    let id = plan.id.clone();
    let open = !plan.is_blocked();
    let warnings = plan.review.checks.at(Level::Warning).count();
    let accept = (open && warnings > 0).then(|| {
        let text = if warnings == 1 { "I have read the warning, and accept it" } else { "I have read the warnings, and accept them" };
        view! { <label class="choice consent"><input type="checkbox" name="accept_warnings" value="true" required /> {text}</label> }
    });
    let confirm = plan.review.confirmation.clone().filter(|_| open).map(|text| {
        view! {
            <div class="consent">
                <Field label=format!("This destroys data. Type {text} to confirm.")>
                    <input name="confirmation" required autocomplete="off" spellcheck="false" />
                </Field>
            </div>
        }
    });
    let digest_all = (open && plan.review.digests_a_sample).then(|| {
        view! { <label class="choice consent"><input type="checkbox" name="digest_all" value="true" /> "Digest every row, and not a sample"</label> }
    });
    let when = open.then(|| when(window));
    view! { <ServerForm id="start" action=StartPlan::PATH.to_owned()><Hidden name="plan" value=id /> {accept} {confirm} {digest_all} {when}</ServerForm> }
}

/// A table that has a maintenance window is offered it.
fn when(window: Option<Window>) -> impl IntoView {
    let hint = format!("Such as {WINDOW_EXAMPLE}. Outside it, no new wave of work starts.");
    let has_window = window.is_some();
    let window = window.map(String::from);
    view! {
        <details class="consent when" open=has_window>
            <summary>{if has_window { "It runs in the table's maintenance window. Give a time instead, or clear the window to run it now." } else { "Run it later, or in a maintenance window" }}</summary>
            <Hidden name="when[offered_window]" value=window.clone().unwrap_or_default() />
            <div class="fields">
                <Field label="Begin at"><input type="datetime-local" name="when[at]" /></Field>
                <Field label="In the time zone"><input name="when[zone]" value="UTC" data-zone autocomplete="off" /></Field>
                <Field label="Or work only in the window" hint=hint><input name="when[window]" value=window autocomplete="off" /></Field>
            </div>
        </details>
    }
}

fn steps(visit: &Visit, steps: &[Step]) -> Option<impl IntoView + use<>> {
    let tabs = Tabs::new(visit, "steps", &[("brief", "In brief"), ("calls", "With calls")]);
    let item = |step: &Step| {
        let calls = step.calls.iter().filter(|_| tabs.current == "calls").map(|call| {
            let tone = if call.writes { Tone::Warn } else { Tone::Plain };
            view! { <p class="call"><Tag tone=tone text=format!("{} {}", if call.writes { "writes" } else { "reads" }, call.cluster) /> <code>{call.request.clone()}</code></p> }
        });
        view! { <li><div>{step.title.clone()} {calls.collect_view()}</div></li> }
    };
    let items = steps.iter().map(item).collect_view();
    (!steps.is_empty()).then(|| view! { <Panel title="Steps" aside=tabs.view><ol class="steps">{items}</ol></Panel> })
}

fn passed(checks: &Checks) -> Option<impl IntoView + use<>> {
    let items = checks.passed.iter().map(|claim| view! { <li>{claim.clone()}</li> }).collect_view();
    (!checks.passed.is_empty())
        .then(|| view! { <Panel title="Checks that passed"><ul class="passed">{items}</ul></Panel> })
}

#[derive(Debug, Clone, Default, serde::Serialize, serde::Deserialize)]
#[serde(default)]
pub struct When {
    at: String,
    zone: String,
    window: String,
    offered_window: String,
}

#[server(prefix = "/actions", endpoint = "plans/start")]
async fn start_plan(
    plan: String,
    #[server(default)] accept_warnings: bool,
    #[server(default)] digest_all: bool,
    confirmation: Option<String>,
    #[server(default)] when: When,
) -> Result<Reply, ServerFnError> {
    let When { at, zone, window, offered_window } = when;
    let given = |text: String| Some(text).filter(|text| !text.trim().is_empty());
    // A time that was typed wins over the window that the form came with.
    let window = if window == offered_window && !at.trim().is_empty() { String::new() } else { window };
    let consent = Consent {
        accept_warnings,
        confirmation,
        at: given(at).map(|at| format!("{at} {}", zone.trim())),
        window: given(window),
        digest_all,
    };
    act(|engine, caller| async move { Ok(Reply::Go(paths::job(&engine.start(&caller, &plan, &consent).await?.id))) })
        .await
}

#[server(prefix = "/actions", endpoint = "plans/again")]
async fn plan_again(plan: String) -> Result<Reply, ServerFnError> {
    act(|engine, caller| async move { Ok(Reply::Go(paths::plan(&engine.plan_again(&caller, &plan).await?.id))) }).await
}
