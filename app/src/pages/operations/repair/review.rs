//! What a repair, a pause or a resume adds to the pages of its plan and its job.

use decant_jobs::{Error, Job, Named, Plan, operations::repair::Repair};
use decant_plan::{
    finding::Code,
    operations::repair::{Goal, RepairDetail},
    words::{count, number},
};
use leptos::prelude::*;

use crate::{
    pages::operation_view::OperationView,
    ui::{Fact, Panel, Table},
    web::{Section, Visit, paths},
};

pub(super) struct RepairView {
    detail: RepairDetail,
    has_unrecoverable: bool,
    leaves_something: bool,
}

impl RepairView {
    pub fn of(plan: &Plan) -> Result<Self, Error> {
        let has = |code| plan.review.checks.findings.iter().any(|finding| finding.is(code));
        let has_unrecoverable = has(Code::RepairUnrecoverable);
        Ok(Self {
            detail: plan.detail()?,
            has_unrecoverable,
            leaves_something: has_unrecoverable || has(Code::RepairNoRemedy),
        })
    }

    fn mended(&self) -> Option<AnyView> {
        let concerns = Vec::from_iter(self.detail.halves.iter().flat_map(|half| half.mends.clone()));
        concerns.first()?;
        let rows = concerns
            .into_iter()
            .map(|concern| view! { <tr><td class="wrap">{concern.title} <small>{concern.detail}</small></td></tr> });
        let rows = rows.collect_view();
        Some(view! { <Panel title="What it ends"><Table head=["Concern"]>{rows}</Table></Panel> }.into_any())
    }

    fn remedies(&self) -> Option<AnyView> {
        let all = self.detail.remedies();
        all.first()?;
        let rows = all
            .into_iter()
            .map(|[remedy, subjects]| view! { <tr><td>{remedy}</td><td class="wrap">{subjects}</td></tr> })
            .collect_view();
        Some(view! { <Panel title="What it touches"><div class="stacked"><Table head=["Remedy", "For"]>{rows}</Table></div></Panel> }.into_any())
    }

    fn discarding(&self) -> Option<AnyView> {
        let RepairDetail { cluster, table, .. } = &self.detail;
        let plan = self
            .has_unrecoverable
            .then(|| super::button(Repair::NAME, cluster, table, "Plan to discard them", true))?;
        let panel = view! {
            <Panel title="Segments that nothing can load">
                <p class="note">"Queries fail for as long as the table has them. Discarding them loses their rows, and the plan states how many."</p>
                <footer class="actions"><span class="spacer"></span> {plan}</footer>
            </Panel>
        };
        Some(panel.into_any())
    }
}

impl OperationView for RepairView {
    fn section(&self) -> Section {
        Section::Tables
    }

    fn start_label(&self) -> &'static str {
        self.detail.goal.label()
    }

    fn facts(&self) -> AnyView {
        let halves = &self.detail.halves;
        let skipped: u64 = halves.iter().map(|half| half.skipped_messages).sum();
        let discarded: u64 = halves.iter().map(|half| half.discarded_rows).sum();
        let skipped = if self.detail.may_skip_unseen() { "Unknown".to_owned() } else { number(skipped) };
        let partitions =
            count(halves.iter().map(|half| half.restarts.len() + half.commits.len()).sum::<usize>(), "partition");
        let first = match self.detail.goal {
            Goal::Pause => view! { <Fact label="New rows" value="None" note="until it is resumed" /> },
            _ => view! { <Fact label="Consumers started" value=partitions note="each where it stopped" /> },
        };
        view! {
            {first}
            <Fact label="Messages skipped" value=skipped note="that the stream no longer has" />
            <Fact label="Rows deleted" value=number(discarded) note="from segments or replicas" />
        }
        .into_any()
    }

    fn panels(&self, _visit: &Visit) -> AnyView {
        view! { {self.mended()} {self.remedies()} {self.discarding()} }.into_any()
    }

    fn achievement(&self) -> String {
        let table = &self.detail.table;
        let done = match self.detail.goal {
            Goal::Pause => return format!("{table} is paused, and queries get every row that it had read."),
            Goal::Resume => format!("{table} consumes again"),
            Goal::Repair if self.leaves_something => format!("{table} is repaired in part, as its plan said"),
            Goal::Repair => format!("{table} is repaired"),
        };
        match self.detail.loss() {
            0 => format!("{done}. The job lost no row, and doubled none."),
            loss => format!("{done}, without the {} whose loss was accepted.", count(loss, "row")),
        }
    }

    fn job_actions(&self, _job: &Job) -> Option<AnyView> {
        let href = paths::table(&self.detail.cluster, &self.detail.table);
        Some(view! { <a class="button" href=href>"See the table"</a> }.into_any())
    }
}
