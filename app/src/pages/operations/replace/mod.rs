//! Whether servers are safe to stop, and a replacement's parts of the plan and job pages.

pub mod stop;

use decant_jobs::{Error, Job, Plan, operations::replace::ReplaceServer};
use decant_plan::{
    operations::replace::{Instructions, ReplaceDetail, ReplaceIntent, ReplaceProgress, ReplaceStep},
    receipt::{Check, Outcome},
    words::{count, duration},
};
use leptos::{prelude::*, server_fn::ServerFn};

use crate::{
    islands::Reply,
    pages::operation_view::{HasPages, OperationView},
    ui::{Fact, Field, Hidden, Panel, ServerForm, Table, Tabs, Tag, Tone},
    web::{Routes, Rule::Viewer, Section, Visit, act, paths},
};

pub struct ReplaceView(pub ReplaceDetail);

pub fn plan_button(cluster: &str, server: &str, class: &'static str) -> impl IntoView + use<> {
    let cluster = cluster.to_owned();
    let server = server.to_owned();
    view! {
        <ServerForm action=PlanReplacement::PATH.to_owned()>
            <Hidden name="cluster" value=cluster /> <Hidden name="server" value=server /> <button class=class>"Plan a replacement"</button>
        </ServerForm>
    }
}

impl ReplaceView {
    fn instructions(&self, visit: &Visit, job: &Job) -> AnyView {
        let Instructions { command, kubernetes } = visit.engine.instructions(job, &self.0, &visit.console.base_url());
        let tabs = Tabs::new(visit, "run", &[("command", "Command"), ("kubernetes", "Kubernetes")]);
        let text = if tabs.current == "command" { command } else { kubernetes };
        let paths = match self.0.directories.data {
            Some(_) => "The directories are the old server's.",
            None => "The old server did not say where it keeps its data, so correct the directory.",
        };
        let note = format!(
            "{paths} Add --user and --secret-file if Pinot wants credentials, and --ca and --identity if its TLS needs them. The token can only report to this job."
        );
        view! { <Panel title="On the new host" aside=tabs.view><pre tabindex="0" class="to-copy">{text}</pre> <p class="note">{note}</p></Panel> }.into_any()
    }
}

fn signs(signs: Vec<Check>) -> AnyView {
    let row = |sign: Check| {
        let (tone, word) = match sign.outcome {
            Outcome::Passed => (Tone::Good, "Seen"),
            Outcome::Failed => (Tone::Busy, "Not yet"),
            Outcome::Skipped => (Tone::Plain, "Not needed"),
            Outcome::Unknown => (Tone::Warn, "Unknown"),
        };
        view! { <tr><td><Tag tone=tone text=word /></td> <td>{sign.name}</td> <td class="dim">{sign.expected}</td> <td class="wrap">{sign.found}</td></tr> }
    };
    let rows = signs.into_iter().map(row).collect_view();
    view! { <Panel title="Signs of readiness"><Table head=["State", "Sign", "Waiting for", "Now"]>{rows}</Table></Panel> }.into_any()
}

impl HasPages for ReplaceServer {
    const ACTIONS: &[&str] = &["replace/plan"];

    fn pages(routes: Routes) -> Routes {
        routes.page("/clusters/{cluster}/safe-to-stop", Viewer, stop::show)
    }

    fn view(plan: &Plan) -> Result<Box<dyn OperationView>, Error> {
        Ok(Box::new(ReplaceView(plan.detail()?)))
    }

    fn server_actions(cluster: &str, server: &str) -> Option<AnyView> {
        Some(plan_button(cluster, server, "").into_any())
    }
}

impl OperationView for ReplaceView {
    fn section(&self) -> Section {
        Section::Servers
    }

    fn start_label(&self) -> &'static str {
        "Start replacement"
    }

    fn facts(&self) -> AnyView {
        let ReplaceDetail { fetch, seconds_with, seconds_without, .. } = self.0;
        let about =
            |seconds| if seconds_with == 0 { "Unknown".to_owned() } else { format!("About {}", duration(seconds)) };
        view! {
            <Fact label="To fetch" value=fetch.bytes_text() note=count(fetch.segments, "segment") />
            <Fact label="A replica short" value=about(seconds_with) note="with the predownload" />
            <Fact label="Without it" value=about(seconds_without) note=format!("at {} MB/s", self.0.megabytes_per_second) />
        }
        .into_any()
    }

    fn wide_panels(&self, visit: &Visit, _: &Plan) -> Option<AnyView> {
        Some(stop::tables(visit, &self.0.cluster, &self.0.stop))
    }

    fn panels(&self, visit: &Visit) -> AnyView {
        let ReplaceDetail { cluster, server, uncovered, megabytes_per_second, .. } = self.0.clone();
        let items = uncovered.into_iter().map(|text| view! { <li>{text}</li> }).collect_view();
        let note = self.0.assumptions();
        let estimate = (!visit.is_shared()).then(|| view! {
            <ServerForm action=PlanReplacement::PATH.to_owned()>
                <Hidden name="cluster" value=cluster /> <Hidden name="server" value=server />
                <div class="inline-form">
                    <Field label="Your deep store's MB/s"><input type="number" name="megabytes_per_second" min="1" max="1000000" value=megabytes_per_second required /></Field>
                    <button>"Estimate again"</button>
                </div>
            </ServerForm>
        });
        view! {
            <Panel title="What the new server must still do itself"><ul class="plain-list">{items}</ul></Panel>
            <Panel title="The estimate"><p class="note">{note}</p> {estimate}</Panel>
        }
        .into_any()
    }

    fn guide(&self, visit: &Visit, job: &Job) -> Option<AnyView> {
        if !job.state.is_open() {
            return None;
        }
        if !job.has_done(ReplaceStep::Predownload) {
            // The command holds the token.
            return visit.operates(&job.clusters).then(|| self.instructions(visit, job));
        }
        let progress: ReplaceProgress = job.detail()?;
        (!progress.signs.is_empty()).then(|| signs(progress.signs))
    }

    fn achievement(&self) -> String {
        format!("A new {} serves every replica.", self.0.server)
    }

    fn measured(&self, job: &Job) -> Option<String> {
        Some(format!(
            "Its tables were a replica short for {}.",
            duration(job.detail::<ReplaceProgress>()?.seconds_short?)
        ))
    }
}

#[server(prefix = "/actions", endpoint = "replace/plan")]
async fn plan_replacement(
    cluster: String,
    server: String,
    megabytes_per_second: Option<u32>,
) -> Result<Reply, ServerFnError> {
    act(|engine, caller| async move {
        let intent = serde_json::to_value(ReplaceIntent { cluster, server, megabytes_per_second })?;
        Ok(Reply::Go(paths::plan(
            &engine.make_plan(&caller, decant_jobs::operations::replace::OPERATION, intent).await?.id,
        )))
    })
    .await
}
