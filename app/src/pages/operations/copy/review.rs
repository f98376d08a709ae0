//! A copy on the plan and job pages.

use decant_jobs::{
    Error, Job, JobState, Plan,
    operations::copy::{CopyTable, DEEPEN, TOP_UP},
};
use decant_plan::{
    model::{Amount, SHALLOW_RISK, TableType},
    operations::copy::{CopyData, CopyDetail, Partition, Portion, Transfer, steps::CopyStep, undo::Undone},
    words::{count, number},
};
use leptos::{prelude::*, server_fn::ServerFn};

use super::{Stage, follow_up, stepper};
use crate::{
    pages::{
        operation_view::{HasPages, OperationView},
        operations::copy::undo::PlanUndo,
    },
    ui::{Bar, Changes, Fact, Hidden, Notice, Panel, ServerForm, Table, Tag, Tone},
    web::{Routes, Rule::Operator, Section, Visit, paths},
};

pub struct CopyView(pub CopyDetail);

impl CopyView {
    fn follows_stream(&self) -> bool {
        self.0.data != CopyData::Definition && !self.0.partitions.is_empty()
    }

    fn partitions(&self) -> impl IntoView + use<> {
        let whole = self.0.data == CopyData::Whole;
        let longest = self.0.partitions.iter().map(|partition| partition.history.rows).max().unwrap_or(0).max(1);
        let row = |partition: &Partition| {
            let Partition { id, watermark, history, start, .. } = partition.clone();
            let given_start = (start != watermark.offset).then(|| view! { " → " <code>{number(start)}</code> });
            // The stream has no length yet, so its part is only a marker.
            let parts = vec![(if whole { Tone::Busy } else { Tone::Plain }, history.rows * 20), (Tone::Good, longest)];
            let width = format!("width:{:.1}%", 100.0 * (history.rows * 20 + longest) as f64 / (longest * 21) as f64);
            view! {
                <tr>
                    <td>{id}</td>
                    <td class="grow"><div style=width><Bar parts=parts label=format!("{}, then the stream", count(history.rows, "row")) /></div></td>
                    <td class="number">{number(history.segments)}</td>
                    <td class="number">{number(watermark.sequence.into())}</td>
                    <td class="number"><code>{number(watermark.offset)}</code>{given_start}</td>
                </tr>
            }
        };
        let rows = self.0.partitions.iter().map(row).collect_view();
        let (class, history) = if whole { ("key busy", "copied segments") } else { ("key plain", "left out") };
        let legend =
            view! { <span class=class>{history}</span> <span class="key good">"then the stream"</span> }.into_any();
        view! {
            <Panel title="Where each partition continues" aside=legend>
                <Table head=["Partition", "History", "#Segments", "#Next sequence", "#Watermark offset"]>{rows}</Table>
                <p class="note">"The source keeps ingesting, so the job pins these again when it starts."</p>
            </Panel>
        }
    }
}

/// The rows, the size and the segments of what is transferred.
pub(super) fn figures(transferred: Option<Amount>) -> [String; 3] {
    match transferred {
        Some(amount) => [amount.rows_text(), amount.bytes_text(), count(amount.segments, "segment")],
        None => ["Unknown", "Unknown", "the source could not be read"].map(str::to_owned),
    }
}

pub(super) fn portions(portions: &[Portion]) -> Option<impl IntoView + use<>> {
    let row = |portion: &Portion| {
        let Portion { what, arrives, fate, amount } = portion.clone();
        let (tone, word) = if arrives { (Tone::Good, "Yes") } else { (Tone::Plain, "No") };
        view! {
            <tr>
                <td>{what}</td>
                <td class="number">{number(amount.segments)}</td>
                <td class="number">{amount.rows_text()}</td>
                <td class="number">{amount.bytes_text()}</td>
                <td><Tag tone=tone text=word /> " " <span class="dim">{fate}</span></td>
            </tr>
        }
    };
    let rows = portions.iter().map(row).collect_view();
    (!portions.is_empty()).then(|| view! { <Panel title="What arrives"><Table head=["Data", "#Segments", "#Rows", "#Size", "Arrives"]>{rows}</Table></Panel> })
}

impl HasPages for CopyTable {
    const ACTIONS: &[&str] = &["copy/config", "copy/data", "copy/destination", "copy/table"];

    fn pages(routes: Routes) -> Routes {
        routes
            .page(paths::COPY, Operator, super::begin)
            .page("/copy/{draft}/table", Operator, super::table::show)
            .page("/copy/{draft}/destination", Operator, super::destination::show)
            .page("/copy/{draft}/config", Operator, super::config::show)
            .page("/copy/{draft}/data", Operator, super::data::show)
    }

    fn view(plan: &Plan) -> Result<Box<dyn OperationView>, Error> {
        Ok(Box::new(CopyView(plan.detail()?)))
    }
}

impl OperationView for CopyView {
    fn section(&self) -> Section {
        Section::Copy
    }

    fn start_label(&self) -> &'static str {
        "Start copy"
    }

    fn stepper(&self, plan: &Plan, started: bool) -> Option<AnyView> {
        let (stage, open) = if started { (Stage::Run, None) } else { (Stage::Review, Some(Stage::Data)) };
        Some(stepper(&plan.id, stage, open).into_any())
    }

    fn facts(&self) -> AnyView {
        let CopyDetail { transferred, from, commits_on_source, data, .. } = &self.0;
        let [rows, size, segments] = figures(*transferred);
        let (rows, arriving) = match (data, self.follows_stream()) {
            (CopyData::Whole, _)
                if self.0.portions.iter().any(|portion| !portion.arrives && portion.what.ends_with("history")) =>
            {
                (rows, "within the time range")
            }
            (CopyData::Whole, true) => (rows, "all of its history, then live"),
            (CopyData::Whole, false) => (rows, "the whole table"),
            (CopyData::FromWatermarks, _) => ("New only".to_owned(), "from the watermarks on"),
            (CopyData::Definition, _) => ("None".to_owned(), "the definition alone"),
        };
        let (written, effect) =
            if *commits_on_source { ("A force commit", "as you asked") } else { ("Nothing", "the source stays live") };
        view! {
            <Fact label="Rows that will arrive" value=rows note=arriving />
            <Fact label="To transfer" value=size note=segments />
            <Fact label=format!("Written to {from}") value=written note=effect />
        }
        .into_any()
    }

    fn panels(&self, visit: &Visit) -> AnyView {
        let CopyDetail { documents, from, to, .. } = &self.0;
        view! {
            {(!documents.is_empty()).then(|| Changes { documents, before: from, after: to }.panel(visit))}
            {self.follows_stream().then(|| self.partitions())}
            {portions(&self.0.portions)}
        }
        .into_any()
    }

    fn achievement(&self) -> String {
        let CopyDetail { to, target_table, data, .. } = &self.0;
        match (data, self.follows_stream()) {
            (CopyData::Whole, _) if self.0.limited => {
                format!("{target_table} is on {to}, with the part of the data that you chose.")
            }
            (CopyData::Whole, true) => format!("{target_table} is on {to} and consuming, with no row lost or doubled."),
            (CopyData::Whole, false) => format!("{target_table} is on {to}, with no row lost or doubled."),
            (CopyData::FromWatermarks, _) => {
                format!("{target_table} is on {to}, consuming from exactly the watermarks.")
            }
            (CopyData::Definition, _) => format!("The schema and config of {target_table} are on {to}."),
        }
    }

    fn superseded(&self, job: &Job) -> Option<String> {
        let Undone { undone_by } = job.detail()?;
        Some(format!("Job {undone_by} has dropped {} from {}.", self.0.target_table, self.0.to))
    }

    fn guide(&self, visit: &Visit, job: &Job) -> Option<AnyView> {
        if self.superseded(job).is_some() {
            return None;
        }
        let deepen = (!visit.is_shared() && !job.state.is_open())
            .then(|| follow_up::button(DEEPEN, &job.id, "Make it deep"))
            .into_any();
        (self.0.transfer == Transfer::Shallow && job.has_begun(CopyStep::Transfer)).then(|| {
        view! { <Notice tone=Tone::Warn lead="This copy was made shallow." action=deepen>{SHALLOW_RISK}</Notice> }.into_any()
    })
    }

    fn job_actions(&self, job: &Job) -> Option<AnyView> {
        if self.superseded(job).is_some() {
            return None;
        }
        let CopyDetail { from, table, to, target_table, source, .. } = &self.0;
        let id = job.id.clone();
        let is_verified = job.state == JobState::Verified;
        let compare = is_verified.then(
            || view! { <a class="button" href=paths::compare([(from, table), (to, target_table)])>"Compare"</a> },
        );
        let has_offline = source.as_ref().is_some_and(|source| source.configs.contains_key(&TableType::Offline));
        let top_up = (is_verified && has_offline).then(|| follow_up::button(TOP_UP, &id, "Plan a top-up"));
        let cut_over = super::cut_over::button(job).filter(|_| self.0.data == CopyData::Whole && !self.0.limited);
        (!job.state.is_open() && job.has_begun(CopyStep::Create)).then(|| {
        view! {
                {compare} {top_up} {cut_over}
                <ServerForm action=PlanUndo::PATH.to_owned()><Hidden name="job" value=id /> <button>"Plan an undo"</button></ServerForm>
            }
        .into_any()
    })
    }
}
