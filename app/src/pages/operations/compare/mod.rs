//! Any two tables side by side.

mod form;
mod result;

use decant_jobs::{
    Error, Job, Plan,
    operations::compare::{Compare, stored_comparison},
};
use decant_plan::{checks::compare::Verdict, operations::compare::CompareDetail, words::rounded};
use leptos::prelude::*;

use crate::{
    pages::operation_view::{HasPages, OperationView},
    ui::{Fact, Panel},
    web::{Routes, Rule, Section, Visit, paths},
};

struct CompareView(CompareDetail);

impl HasPages for Compare {
    const ACTIONS: &[&str] = &["compare"];

    fn pages(routes: Routes) -> Routes {
        routes.page(paths::COMPARE, Rule::Operator, form::show)
    }

    fn view(plan: &Plan) -> Result<Box<dyn OperationView>, Error> {
        Ok(Box::new(CompareView(plan.detail()?)))
    }
}

impl OperationView for CompareView {
    fn section(&self) -> Section {
        Section::Copy
    }

    fn start_label(&self) -> &'static str {
        "Compare"
    }

    fn facts(&self) -> AnyView {
        let rows = |side: usize| {
            let label = format!("Rows of {}", self.0.label(side));
            view! { <Fact label=label value=rounded(self.0.rows[side]) note="in finished segments" /> }
        };
        view! { {rows(0)} {rows(1)} <Fact label="Written" value="Nothing" note="it only runs queries" /> }.into_any()
    }

    fn panels(&self, _visit: &Visit) -> AnyView {
        view! {
            <Panel title="What is compared">
                <p class="note">"Every column of every row that a query gets, and also configs, segments and offsets."</p>
            </Panel>
        }
        .into_any()
    }

    fn guide(&self, visit: &Visit, job: &Job) -> Option<AnyView> {
        let stored = stored_comparison(job).filter(|_| !job.state.is_active())?;
        let caller = visit.caller().ok().filter(|_| !visit.is_shared());
        let found = caller.and_then(|caller| visit.engine.comparison_of(caller, job).ok()).unwrap_or(stored);
        let has_rows = found.answers.as_ref().is_some_and(|answers| !answers.shown.is_empty());
        let without_rows = (found.verdict == Verdict::Different && !has_rows).then(|| {
            view! { <p class="dim">"Rows that differ are never stored. Operators of both clusters see them here until Decant restarts."</p> }
        });
        Some(view! { {without_rows} {result::panels(&found)} }.into_any())
    }

    fn achievement(&self) -> String {
        format!("{} and {} agree.", self.0.label(0), self.0.label(1))
    }
}
