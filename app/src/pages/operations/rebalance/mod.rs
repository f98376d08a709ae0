//! A rebalance: its form, and its parts of the plan and job pages.

pub mod form;
mod retire;
pub mod review;

use decant_jobs::{Error, Job, Plan, Sample, operations::rebalance::Rebalance};
use decant_plan::operations::rebalance::{RebalanceDetail, Scope};
use leptos::prelude::*;

use crate::{
    pages::{
        moves::{board, outlook},
        operation_view::{HasPages, OperationView},
    },
    web::{Routes, Rule::Viewer, Section, Visit, paths},
};

pub struct RebalanceView(pub RebalanceDetail);

impl HasPages for Rebalance {
    const ACTIONS: &[&str] = &["rebalance/choose", "rebalance/plan"];

    fn pages(routes: Routes) -> Routes {
        routes.page("/clusters/{cluster}/rebalance", Viewer, form::show)
    }

    fn view(plan: &Plan) -> Result<Box<dyn OperationView>, Error> {
        Ok(Box::new(RebalanceView(plan.detail()?)))
    }
}

impl OperationView for RebalanceView {
    fn section(&self) -> Section {
        Section::Rebalance
    }

    fn start_label(&self) -> &'static str {
        if self.0.intent.drain.is_some() { "Start draining" } else { "Start rebalance" }
    }

    fn facts(&self) -> AnyView {
        review::facts(&self.0.outlook)
    }

    fn wide_panels(&self, visit: &Visit, plan: &Plan) -> Option<AnyView> {
        let servers = outlook::servers(visit, &self.0.intent.cluster, &self.0.outlook);
        Some(view! { {review::choices(visit, plan, &self.0)} {servers} }.into_any())
    }

    fn panels(&self, visit: &Visit) -> AnyView {
        review::details(visit, &self.0)
    }

    fn form(&self, plan: &Plan) -> Option<String> {
        Some(paths::filtered(paths::rebalance(&self.0.intent.cluster), "plan", &plan.id))
    }

    fn progress(&self, visit: &Visit, job: &Job, samples: &[Sample]) -> Option<(AnyView, AnyView)> {
        board::progress(visit, job, samples)
    }

    fn table(&self) -> Option<&str> {
        self.0.intent.table.as_deref()
    }

    fn achievement(&self) -> String {
        match self.0.intent.scope() {
            Scope::Table(table) => format!("Every replica of {table} is serving where it should be."),
            Scope::Tenant(tenant) => format!("Every replica in {tenant} is serving where it should be."),
            Scope::Drain(server) => format!("{server} is empty, and can be stopped."),
        }
    }

    fn job_actions(&self, job: &Job) -> Option<AnyView> {
        let href = paths::filtered(paths::rebalance(&self.0.intent.cluster), "plan", &job.plan_id);
        let unfinished = !job.state.is_open() && job.state != decant_jobs::JobState::Verified;
        unfinished.then(|| view! { <a class="button" href=href>"Plan it again"</a> }.into_any())
    }
}
