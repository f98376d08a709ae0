//! A migration on the plan and job pages.

use decant_jobs::{
    Error, Job, JobState, Plan,
    operations::copy::{Migrate, TableStatus},
};
use decant_plan::{
    diff::Change,
    finding::Level,
    operations::copy::migration::{MigrationDetail, TablePlan},
    words::{self, count, number},
};
use leptos::prelude::*;

use crate::{
    pages::operation_view::{HasPages, OperationView},
    ui::{Fact, JobTag, Panel, Table, Tag, Tone, path_cell},
    web::{Routes, Rule::Operator, Section, Visit, paths},
};

pub struct MigrationView(pub MigrationDetail);

impl MigrationView {
    fn tables(&self) -> impl IntoView + use<> {
        let row = |planned: &TablePlan| {
            let (tone, word) = match planned.findings.first().map(|finding| finding.level) {
                Some(Level::Blocker) => (Tone::Bad, "Blocked"),
                Some(Level::Warning) => (Tone::Warn, "Has warnings"),
                _ => (Tone::Good, "Ready"),
            };
            let figures = planned.transferred.map_or(["Unknown"; 3].map(str::to_owned), |amount| {
                [number(amount.segments), amount.rows_text(), amount.bytes_text()]
            });
            let figures = figures.map(|text| view! { <td class="number">{text}</td> });
            view! { <tr><td class="name">{planned.table.clone()}</td> <td>{planned.kind.clone()}</td> {figures} <td><Tag tone=tone text=word /></td></tr> }
        };
        let rows = self.0.tables.iter().map(row).collect_view();
        view! { <Panel title="Tables"><div class="bounded"><Table head=["Table", "Kind", "#Segments", "#Rows", "#Size", "Checks"]>{rows}</Table></div></Panel> }
    }

    fn changes(&self) -> Option<impl IntoView + use<>> {
        let mut distinct: Vec<(&Change, Vec<&String>)> = Vec::new();
        for (table, change) in
            self.0.tables.iter().flat_map(|planned| planned.changes.iter().map(move |change| (&planned.table, change)))
        {
            match distinct.iter_mut().find(|(known, _)| *known == change) {
                Some((_, tables)) if tables.contains(&table) => {}
                Some((_, tables)) => tables.push(table),
                None => distinct.push((change, vec![table])),
            }
        }
        let row = |(change, tables): (&Change, Vec<&String>)| {
            let value =
                |side: &Option<String>| view! { <td><code>{side.clone().unwrap_or("not set".to_owned())}</code></td> };
            let tables = if tables.len() == self.0.tables.len() { "All".to_owned() } else { words::list(tables) };
            view! { <tr>{path_cell(&change.path)} {value(&change.before)} {value(&change.after)} <td class="dim">{tables}</td></tr> }
        };
        let rows: Vec<_> = distinct.into_iter().map(row).collect();
        let head = ["Setting".to_owned(), self.0.intent.from.clone(), self.0.intent.to.clone(), "Tables".to_owned()];
        (!rows.is_empty()).then(|| view! { <Panel title="What changes"><Table head=head>{rows}</Table></Panel> })
    }
}

impl HasPages for Migrate {
    const ACTIONS: &[&str] = &["copy/migration"];

    fn pages(routes: Routes) -> Routes {
        routes.page(paths::MIGRATE, Operator, super::migration::show)
    }

    fn view(plan: &Plan) -> Result<Box<dyn OperationView>, Error> {
        Ok(Box::new(MigrationView(plan.detail()?)))
    }
}

impl OperationView for MigrationView {
    fn section(&self) -> Section {
        Section::Copy
    }

    fn start_label(&self) -> &'static str {
        "Start migration"
    }

    fn form(&self, plan: &Plan) -> Option<String> {
        let pairs = [("from", &self.0.intent.from), ("to", &self.0.intent.to), ("plan", &plan.id)];
        Some(pairs.into_iter().fold(paths::at(paths::MIGRATE), |path, (key, value)| paths::filtered(path, key, value)))
    }

    fn facts(&self) -> AnyView {
        let [rows, size, segments] = super::review::figures(self.0.transferred());
        let tables = number(self.0.tables.len() as u64);
        let at_once = format!("{} at a time", self.0.intent.parallel());
        view! {
            <Fact label="Tables" value=tables note=at_once />
            <Fact label="Rows that will arrive" value=rows note="in finished segments" />
            <Fact label="To transfer" value=size note=segments />
        }
        .into_any()
    }

    fn panels(&self, _visit: &Visit) -> AnyView {
        view! { {self.tables()} {self.changes()} }.into_any()
    }

    fn guide(&self, visit: &Visit, job: &Job) -> Option<AnyView> {
        let row = |status: TableStatus| {
            let name = match &status.job {
                Some(id) => visit.link(paths::job(id), &status.table),
                None => status.table.clone().into_any(),
            };
            let state =
                status.state.map(|state| if state.is_active() && !job.state.is_active() { job.state } else { state });
            let tag = match state {
                Some(state) => view! { <JobTag state=state /> }.into_any(),
                None => view! { <Tag tone=Tone::Plain text="Not begun" /> }.into_any(),
            };
            let segments =
                status.progress.map(|progress| format!("{} of {}", number(progress.done), number(progress.total)));
            let message = status.message.filter(|_| state != Some(JobState::Verified));
            view! { <tr><td class="name">{name}</td> <td>{tag}</td> <td class="number">{segments}</td> <td class="wrap dim">{message}</td></tr> }
        };
        let rows = job.detail::<Vec<TableStatus>>()?.into_iter().map(row).collect_view();
        Some(view! { <Panel title="Tables"><div class="bounded"><Table head=["Table", "State", "#Segments", "Remark"]>{rows}</Table></div></Panel> }.into_any())
    }

    fn job_actions(&self, job: &Job) -> Option<AnyView> {
        super::cut_over::button(job)
    }

    fn achievement(&self) -> String {
        let tables = self.0.tables.len();
        format!(
            "{} {} on {}, each verified by a job of its own.",
            count(tables, "table"),
            words::agree(tables, "is", "are"),
            self.0.intent.to
        )
    }
}
