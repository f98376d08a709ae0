//! A retirement: its form, and its parts of the plan and job pages.

use std::collections::BTreeMap;

use decant_jobs::{Error, Job, Named, Plan, Sample, operations::rebalance::Retire};
use decant_plan::{
    model::Instance,
    natural,
    operations::rebalance::retire::{RetireDetail, RetireIntent},
    words::{self, agree, count},
};
use leptos::{prelude::*, server_fn::ServerFn};

use super::review;
use crate::{
    islands::Reply,
    pages::{
        cluster,
        moves::{board, outlook},
        operation_view::{HasPages, OperationView},
    },
    ui::{Choice, Fact, Header, Hidden, ServerForm},
    web::{PageResult, Routes, Rule::Viewer, Section, Visit, act, paths},
};

struct RetireView(RetireDetail);

impl HasPages for Retire {
    const ACTIONS: &[&str] = &["retire/plan"];

    fn pages(routes: Routes) -> Routes {
        routes.page("/clusters/{cluster}/retire", Viewer, form)
    }

    fn view(plan: &Plan) -> Result<Box<dyn OperationView>, Error> {
        Ok(Box::new(RetireView(plan.detail()?)))
    }

    fn server_actions(cluster: &str, server: &str) -> Option<AnyView> {
        let href = paths::filtered(paths::retire(cluster), "servers", server);
        Some(view! { <a class="button" href=href>"Retire"</a> }.into_any())
    }
}

impl OperationView for RetireView {
    fn section(&self) -> Section {
        Section::Servers
    }

    fn start_label(&self) -> &'static str {
        "Start retirement"
    }

    fn facts(&self) -> AnyView {
        if self.0.holds_nothing {
            return view! { <Fact label="Replicas to move" value="0" note="no table has a replica there" /> }
                .into_any();
        }
        review::facts(&self.0.outlook)
    }

    fn wide_panels(&self, visit: &Visit, _: &Plan) -> Option<AnyView> {
        Some(outlook::servers(visit, &self.0.intent.cluster, &self.0.outlook).into_any())
    }

    fn panels(&self, visit: &Visit) -> AnyView {
        let tables = &self.0.outlook.tables;
        (!tables.is_empty()).then(|| review::tables(visit, &self.0.intent.cluster, tables)).into_any()
    }

    fn form(&self, _: &Plan) -> Option<String> {
        Some(paths::filtered(paths::retire(&self.0.intent.cluster), "servers", &self.0.intent.servers.join(",")))
    }

    fn progress(&self, visit: &Visit, job: &Job, samples: &[Sample]) -> Option<(AnyView, AnyView)> {
        board::progress(visit, job, samples)
    }

    fn achievement(&self) -> String {
        let servers = &self.0.intent.servers;
        format!("{} {} left the cluster.", words::list(servers), agree(servers.len(), "has", "have"))
    }
}

async fn form(visit: Visit) -> PageResult {
    let cluster_view = cluster::cluster_view(&visit).await?;
    if let Some(page) = cluster::waiting(&cluster_view, Section::Servers) {
        return Ok(page);
    }
    Ok(cluster::page(cluster_view, Section::Servers, "Retire servers", move |visit, cluster_view| {
        let (cluster, picture) = (cluster_view.cluster.clone(), &cluster_view.picture);
        let chosen = Vec::from_iter(visit.filters.exact("servers").unwrap_or_default().split(','));
        let choice = |(at, server): (usize, &Instance)| {
            let id = server.id.clone();
            let held = count(picture.load_of(&id).replicas, "replica");
            let hint = format!("{}, with {held}. Tags: {}.", server.state().label(), words::list(&server.tags));
            let checked = chosen.contains(&id.as_str());
            view! { <Choice kind="checkbox" name=format!("servers[{at}]") value=id.clone() checked=checked label=id hint=hint /> }
        };
        let choices =
            natural::sorted(picture.servers(), |server| &server.id).into_iter().enumerate().map(choice).collect_view();
        view! {
            <Header title="Retire servers" trail=cluster::trail(cluster_view, &[("Servers", paths::servers(&cluster))]) />
            <div class="narrow">
                {cluster::doubts(cluster_view)}
                <ServerForm action=PlanRetirement::PATH.to_owned()>
                    <Hidden name="cluster" value=cluster />
                    <section class="panel">
                        <p class="note">"Their replicas move to the servers that stay. You then stop them, and Decant drops them from the cluster."</p>
                        <div class="fields">{choices}</div>
                        <footer class="actions">
                            <span class="dim spacer">"The plan is a dry run. Nothing moves until you start it."</span>
                            <button class="primary">"Make the plan"</button>
                        </footer>
                    </section>
                </ServerForm>
            </div>
        }
    }))
}

#[server(prefix = "/actions", endpoint = "retire/plan")]
async fn plan_retirement(
    cluster: String,
    #[server(default)] servers: BTreeMap<String, String>,
) -> Result<Reply, ServerFnError> {
    act(|engine, caller| async move {
        let intent = RetireIntent { cluster, servers: servers.into_values().collect(), ..RetireIntent::default() };
        Ok(Reply::Go(paths::plan(&engine.make_plan(&caller, Retire::NAME, serde_json::to_value(intent)?).await?.id)))
    })
    .await
}
