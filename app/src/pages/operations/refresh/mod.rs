//! Refresh: staleness, the editor of config and schema, versions, and their parts of the plan and job pages.

pub mod cluster;
mod columns;
pub mod editor;
pub mod restore;
pub mod staleness;
pub mod versions;

use decant_jobs::{
    Error, Job, Plan,
    operations::refresh::{Growth, Refresh},
};
use decant_plan::{
    model::{Amount, Remedy},
    operations::refresh::{Conversion, Effect, RefreshDetail, RefreshStep, Safety},
    words::{self, count, number},
};
use leptos::{prelude::*, server_fn::ServerFn};

use crate::{
    pages::operation_view::{HasPages, OperationView},
    ui::{Changes, Fact, Hidden, Panel, ServerForm, Table, Tag, Tone},
    web::{Routes, Rule::Viewer, Section, Visit, paths},
};

pub struct RefreshView(pub RefreshDetail);

fn remedy_tag(remedy: Remedy) -> impl IntoView {
    let tone = match remedy {
        Remedy::Nothing | Remedy::NewSegmentsOnly => Tone::Plain,
        Remedy::ForceCommit | Remedy::Reload => Tone::Busy,
        Remedy::Rebuild | Remedy::Unrecognised => Tone::Warn,
    };
    view! { <Tag tone=tone text=remedy.label() /> }
}

fn amount_cells(amount: Amount) -> impl IntoView {
    let size = if amount.unmeasured == amount.segments { "–".to_owned() } else { amount.bytes_text() };
    view! { <td class="number">{number(amount.segments)}</td> <td class="number">{size}</td> }
}

impl RefreshView {
    fn remedies(&self) -> Option<impl IntoView + use<>> {
        let RefreshDetail { effects, stale, halves, .. } = &self.0;
        let row = |table: &str, what: String, remedy, amount, why: String| {
            let half = (halves.len() > 1).then(|| view! { <span class="dim">{format!(" in {table}")}</span> });
            view! { <tr><td class="wrap">{what} {half}</td> <td>{remedy_tag(remedy)}</td> {amount_cells(amount)} <td class="dim wrap reason">{why}</td></tr> }
        };
        let planned = effects
            .iter()
            .cloned()
            .map(|Effect { table, change, remedy, amount, why, .. }| row(&table, change, remedy, amount, why));
        let found = stale.iter().flat_map(|half| half.fixable().map(move |group| (half, group)));
        let found = found.map(|(half, group)| {
            row(&half.table, group.reason.text(), group.reason.remedy, group.amount, "Out of date already.".into())
        });
        let rows = Some(Vec::from_iter(planned.chain(found))).filter(|rows| !rows.is_empty())?;
        Some(
            view! { <Panel title="What each change takes"><Table head=["Change", "Remedy", "#Segments", "#Size", "Why"]>{rows}</Table></Panel> },
        )
    }

    fn conversions(&self) -> Option<impl IntoView + use<>> {
        self.0.conversions.first()?;
        let row = |conversion: &Conversion| {
            let (tone, kind) = match conversion.safety {
                Safety::Safe => (Tone::Good, "Safe"),
                Safety::Lossy => (Tone::Warn, "Lossy"),
                Safety::Dependent => (Tone::Warn, "Depends on the data"),
            };
            view! {
                <tr>
                    <td class="wrap"><code>{conversion.column.clone()}</code></td> <td><code>{format!("{} → {}", conversion.from, conversion.to)}</code></td>
                    <td><Tag tone=tone text=kind /></td> <td>{conversion.verdict()}</td> <td class="dim">{conversion.table.clone()}</td>
                </tr>
            }
        };
        let rows = self.0.conversions.iter().map(row).collect_view();
        Some(
            view! { <Panel title="Data types"><Table head=["Column", "Change", "Kind", "Values", "Table"]>{rows}</Table></Panel> },
        )
    }

    fn costs(&self) -> Option<impl IntoView + use<>> {
        let detail = &self.0;
        let needed = detail.total(|half| half.needed);
        let reloads = detail.total(|half| half.reloads);
        let processed = detail.total(|half| half.processed);
        let downloads = detail.total(|half| half.downloads);
        let rebuilds = detail.rebuilds();
        let head = [
            String::new(),
            format!("Reload{}", if rebuilds { "" } else { " (this plan)" }),
            format!("Rebuild{}", if rebuilds { " (this plan)" } else { "" }),
        ];
        let suffices = if detail.conversions.is_empty() { "Yes" } else { "No, it converts no type" };
        let rows = [
            (
                "Segments processed",
                number(needed.segments),
                format!("{}, of which {} need it", number(processed.segments), number(needed.segments)),
            ),
            (
                "Work on servers",
                format!("{} of replicas rewritten", reloads.bytes_text()),
                format!("{} downloaded", downloads.bytes_text()),
            ),
            ("Work on minions", "None".to_owned(), format!("{} read, built and uploaded", processed.bytes_text())),
            ("Deep store", "Stays old, so each download repeats the work".to_owned(), "Updated".to_owned()),
            ("Enough", suffices.to_owned(), "Yes".to_owned()),
        ];
        let rows = rows.map(|(label, reload, rebuild)| view! { <tr><th scope="row">{label}</th> <td class="wrap">{reload}</td> <td class="wrap">{rebuild}</td></tr> });
        let note = "A rebuild overwrites each archive, and runs the table's filter and transforms again.";
        (needed.segments > 0 || rebuilds).then(|| view! { <Panel title="Reload or rebuild"><Table head=head>{rows}</Table> <p class="note">{note}</p></Panel> })
    }
}

impl HasPages for Refresh {
    const ACTIONS: &[&str] = &["refresh/back", "refresh/plan"];

    fn pages(routes: Routes) -> Routes {
        routes
            .page("/clusters/{cluster}/refresh", Viewer, cluster::show)
            .page("/clusters/{cluster}/tables/{table}/refresh", Viewer, staleness::show)
            .page("/clusters/{cluster}/tables/{table}/config/edit", Viewer, editor::show)
            .page("/clusters/{cluster}/tables/{table}/versions", Viewer, versions::show)
    }

    fn view(plan: &Plan) -> Result<Box<dyn OperationView>, Error> {
        Ok(Box::new(RefreshView(plan.detail()?)))
    }
}

impl OperationView for RefreshView {
    fn section(&self) -> Section {
        Section::Refresh
    }

    fn start_label(&self) -> &'static str {
        if self.0.saves() { "Save and refresh" } else { "Start refresh" }
    }

    fn facts(&self) -> AnyView {
        let detail = &self.0;
        let needed = detail.total(|half| half.needed);
        let (means, note) = match (detail.rebuilds(), needed.segments, detail.halves.iter().any(|half| half.commits)) {
            _ if detail.halves.is_empty() => ("Unknown", "the cluster could not be read"),
            (true, ..) => ("Rebuild", "on minions, which updates the deep store"),
            (_, 1.., _) => ("Reload", "on servers, which go on serving"),
            (.., true) => ("Force commit", "consumers start new segments"),
            _ => ("Nothing", "no segment is touched"),
        };
        let (archives, kept) = match (detail.rebuilds(), &detail.backup_to) {
            (false, _) => ("Untouched", "in the deep store"),
            (true, Some(_)) => ("Backed up", "before any is replaced"),
            (true, None) => ("Overwritten", "with no backup"),
        };
        view! {
            <Fact label="Means" value=means note=note />
            <Fact label="Segments that need it" value=number(needed.segments) note=needed.bytes_text() />
            <Fact label="Archives" value=archives note=kept />
        }
        .into_any()
    }

    fn wide_panels(&self, _: &Visit, _: &Plan) -> Option<AnyView> {
        Some(view! { {self.remedies()} {self.conversions()} }.into_any())
    }

    fn panels(&self, visit: &Visit) -> AnyView {
        let documents = Vec::from_iter(
            self.0.diff.iter().filter(|diff| !diff.is_empty()).flat_map(|diff| diff.documents().cloned()),
        );
        let changes = (!documents.is_empty())
            .then(|| Changes { documents: &documents, before: "Now", after: "After" }.panel(visit));
        view! { {changes} {self.costs()} }.into_any()
    }

    fn form(&self, plan: &Plan) -> Option<String> {
        Some(paths::filtered(paths::config_editor(&self.0.cluster, self.table()?), "plan", &plan.id))
    }

    fn table(&self) -> Option<&str> {
        let RefreshDetail { diff, halves, table, .. } = &self.0;
        let edited = diff.iter().flat_map(|diff| &diff.configs).find(|(_, config)| !config.changes.is_empty());
        let edited = halves.iter().find(|half| edited.is_some_and(|(kind, _)| kind.suffixed(table) == half.table));
        Some(&edited.or(halves.last())?.table)
    }

    fn achievement(&self) -> String {
        let archives = if self.0.rebuilds() { "Every replica and archive" } else { "Every replica" };
        let lasting = self
            .0
            .effects
            .iter()
            .filter(|effect| matches!(effect.remedy, Remedy::NewSegmentsOnly | Remedy::Unrecognised))
            .count();
        let except = if lasting > 0 {
            format!(", but for {} that old segments may lack", count(lasting, "change"))
        } else {
            String::new()
        };
        format!("{archives} of {} is up to date{except}.", words::list(self.0.halves.iter().map(|half| &half.table)))
    }

    fn measured(&self, job: &Job) -> Option<String> {
        job.detail::<Growth>()?.text().map(|text| text + ".")
    }

    fn job_actions(&self, job: &Job) -> Option<AnyView> {
        let id = job.id.clone();
        (self.0.backup_to.is_some() && job.has_begun(RefreshStep::Rebuild) && !job.state.is_open()).then(|| {
            view! { <ServerForm action=restore::PlanRestore::PATH.to_owned()><Hidden name="job" value=id /> <button>"Plan a restore"</button></ServerForm> }.into_any()
        })
    }
}
