//! A restart's parts of the plan and job pages, and the offer to put servers back in routing.

mod form;
mod waves;

use decant_jobs::{
    Error, Job, Named, Plan,
    operations::restart::{PreStop, PutBack, Restart},
};
use decant_plan::{
    operations::restart::{ESTIMATE, PutBackIntent, RestartDetail},
    picture::{Concern, Kind},
    words::{self, agree, count, duration, number},
};
use leptos::{prelude::*, server_fn::ServerFn};

use crate::{
    islands::Reply,
    pages::operation_view::{HasPages, OperationView},
    ui::{Fact, Hidden, Panel, ServerForm},
    web::{Routes, Rule::Viewer, Section, Visit, act, paths},
};

struct RestartView(RestartDetail);

impl HasPages for Restart {
    const ACTIONS: &[&str] = &["restart/plan"];

    fn pages(routes: Routes) -> Routes {
        routes.page("/clusters/{cluster}/restart", Viewer, form::show)
    }

    fn view(plan: &Plan) -> Result<Box<dyn OperationView>, Error> {
        Ok(Box::new(RestartView(plan.detail()?)))
    }

    fn server_actions(cluster: &str, server: &str) -> Option<AnyView> {
        let href = paths::filtered(paths::restart(cluster), "instances", server);
        Some(view! { <a class="button" href=href>"Restart"</a> }.into_any())
    }
}

impl OperationView for RestartView {
    fn section(&self) -> Section {
        Section::Servers
    }

    fn start_label(&self) -> &'static str {
        "Start restart"
    }

    fn facts(&self) -> AnyView {
        let detail = &self.0;
        if detail.waves.is_empty() {
            return view! { <Fact label="Instances" value="Unknown" note="see the findings" /> }.into_any();
        }
        let by = detail.intent.by.as_ref().map_or("restarted by you".to_owned(), |name| format!("restarted by {name}"));
        let largest = detail.waves.iter().map(|wave| wave.instances.len()).max().unwrap_or(0);
        let (instances, waves) = (detail.instances().count() as u64, detail.waves.len() as u64);
        view! {
            <Fact label="Instances" value=number(instances) note=by />
            <Fact label="Waves" value=number(waves) note=format!("of at most {}", count(largest, "instance")) />
            <Fact label="Time" value=format!("About {}", duration(detail.seconds())) note="if each restart takes a minute" />
        }
        .into_any()
    }

    fn panels(&self, _: &Visit) -> AnyView {
        let table = waves::planned(&self.0);
        (!self.0.waves.is_empty())
            .then(|| view! { <Panel title="Waves">{table} <p class="note">{ESTIMATE}</p></Panel> })
            .into_any()
    }

    fn form(&self, plan: &Plan) -> Option<String> {
        Some(paths::filtered(paths::restart(&self.0.intent.cluster), "plan", &plan.id))
    }

    fn guide(&self, _: &Visit, job: &Job) -> Option<AnyView> {
        waves::standing(&self.0, job)
    }

    fn achievement(&self) -> String {
        let instances = self.0.instances().count();
        match self.0.instances().next() {
            Some(only) if instances == 1 => format!("{only} has a new process, and serves."),
            _ => format!("All {} have new processes, and serve.", count(instances, "instance")),
        }
    }
}

/// For servers whose restart is somebody else's doing.
struct RoutingView {
    servers: Vec<String>,
    start_label: &'static str,
}

fn routing_view(plan: &Plan, start_label: &'static str) -> Result<Box<dyn OperationView>, Error> {
    Ok(Box::new(RoutingView { servers: plan.detail::<RestartDetail>()?.intent.instances, start_label }))
}

impl HasPages for PreStop {
    fn view(plan: &Plan) -> Result<Box<dyn OperationView>, Error> {
        routing_view(plan, "Take it out of routing")
    }
}

impl HasPages for PutBack {
    const ACTIONS: &[&str] = &["restart/put-back"];

    fn view(plan: &Plan) -> Result<Box<dyn OperationView>, Error> {
        routing_view(plan, "Put back in routing")
    }

    fn concern_action(cluster: &str, concern: &Concern) -> Option<AnyView> {
        let cluster = cluster.to_owned();
        let label = if concern.subject.is_some() { "Plan to put it back" } else { "Plan to put them back" };
        let server = concern.subject.clone().map(|server| view! { <Hidden name="server" value=server /> });
        concern.is(Kind::UNROUTED_SERVER).then(|| {
            view! {
                <ServerForm action=PlanPutBack::PATH.to_owned()><Hidden name="cluster" value=cluster /> {server} <button>{label}</button></ServerForm>
            }
            .into_any()
        })
    }
}

impl OperationView for RoutingView {
    fn section(&self) -> Section {
        Section::Servers
    }

    fn start_label(&self) -> &'static str {
        self.start_label
    }

    fn facts(&self) -> AnyView {
        let note = words::list(&self.servers);
        view! { <Fact label="Servers" value=number(self.servers.len() as u64) note=note /> }.into_any()
    }

    fn panels(&self, _: &Visit) -> AnyView {
        let why = "Pinot sends queries to a server before its consumers have caught up, and the answers are short with no \
                   error. So the job lets queries through only once the server has drawn level with its peers.";
        view! { <Panel title="Why it waits"><p class="note">{why}</p></Panel> }.into_any()
    }

    fn achievement(&self) -> String {
        format!("{} {} back in routing.", words::list(&self.servers), agree(self.servers.len(), "is", "are"))
    }
}

#[server(prefix = "/actions", endpoint = "restart/put-back")]
async fn plan_put_back(cluster: String, server: Option<String>) -> Result<Reply, ServerFnError> {
    act(|engine, caller| async move {
        let intent = serde_json::to_value(PutBackIntent { cluster, servers: Vec::from_iter(server) })?;
        Ok(Reply::Go(paths::plan(&engine.make_plan(&caller, PutBack::NAME, intent).await?.id)))
    })
    .await
}
