//! Tiers: where replicas stand, the policy editor, and their parts of the plan and job pages.

pub mod cluster;
pub mod editor;
pub mod standing;

use decant_jobs::{Error, Job, Plan, Sample, operations::tiers::ApplyTiers};
use decant_plan::{
    operations::tiers::{Portion, TiersDetail},
    words::{bytes, count, number},
};
use leptos::prelude::*;

use crate::{
    pages::{
        moves::{board, outlook},
        operation_view::{HasPages, OperationView},
    },
    ui::{Changes, Fact, Moment, Panel, Table},
    web::{Routes, Rule::Viewer, Section, Visit, paths},
};

pub struct TiersView(pub TiersDetail);

impl TiersView {
    fn portions(&self) -> Option<impl IntoView + use<>> {
        let TiersDetail { portions, forecast, as_of, assumptions, first_overflow, .. } = &self.0;
        portions.first()?;
        let row = |(at, portion): (usize, &Portion)| {
            let sizes = [portion].into_iter().chain(forecast.values().map(|later| &later[at]));
            view! {
                <tr>
                    <td class="wrap">{portion.tier.clone().unwrap_or("default".to_owned())}</td>
                    <td class="dim">{portion.tag.clone()}</td>
                    <td class="number">{number(portion.segments)}</td>
                    {sizes.map(|portion| view! { <td class="number">{bytes(portion.bytes)}</td> }).collect_view()}
                </tr>
            }
        };
        let overflow = first_overflow
            .as_ref()
            .map(|(days, volume)| format!("{} overflows in {}. ", volume.label, count(*days, "day")));
        let rows = portions.iter().enumerate().map(row).collect_view();
        let note = assumptions.clone();
        Some(view! {
            <Panel title="Tiers, now and to come" aside=view! { "Ages counted from " <Moment at=*as_of /> }.into_any()>
                <Table head=["Tier", "Tag", "#Segments", "#Size", "#In 30 days", "#In 90 days", "#In a year"]>{rows}</Table>
                <p class="note"><strong>{overflow}</strong> {note}</p>
            </Panel>
        })
    }
}

impl HasPages for ApplyTiers {
    const ACTIONS: &[&str] = &["tiers/plan"];

    fn pages(routes: Routes) -> Routes {
        routes
            .page("/clusters/{cluster}/tiers", Viewer, cluster::show)
            .page("/clusters/{cluster}/tables/{table}/tiers", Viewer, standing::show)
            .page("/clusters/{cluster}/tables/{table}/tiers/edit", Viewer, editor::show)
    }

    fn view(plan: &Plan) -> Result<Box<dyn OperationView>, Error> {
        Ok(Box::new(TiersView(plan.detail()?)))
    }
}

impl OperationView for TiersView {
    fn section(&self) -> Section {
        Section::Tiers
    }

    fn start_label(&self) -> &'static str {
        "Apply the policy"
    }

    fn facts(&self) -> AnyView {
        let TiersDetail { outlook, portions, .. } = &self.0;
        let all: u64 = portions.iter().map(|portion| portion.segments).sum();
        let tiered: u64 =
            portions.iter().filter(|portion| portion.tier.is_some()).map(|portion| portion.segments).sum();
        let known = |text: String| if outlook.tables.is_empty() { "Unknown".to_owned() } else { text };
        view! {
            <Fact label="Segments on a tier" value=format!("{} of {}", number(tiered), number(all)) note="the others stay on the default one" />
            <Fact label="Replicas that change server" value=known(number(outlook.adds)) note="an estimate; Pinot may even out more" />
            <Fact label="To download" value=known(outlook.bytes.map_or("Unknown".to_owned(), bytes)) note="by recorded sizes" />
        }
        .into_any()
    }

    fn wide_panels(&self, visit: &Visit, _: &Plan) -> Option<AnyView> {
        Some(view! { {self.portions()} {outlook::servers(visit, &self.0.cluster, &self.0.outlook)} }.into_any())
    }

    fn panels(&self, visit: &Visit) -> AnyView {
        Changes { documents: self.0.config.as_slice(), before: "Now", after: "After" }.panel(visit)
    }

    fn form(&self, plan: &Plan) -> Option<String> {
        Some(paths::filtered(paths::tier_editor(&self.0.cluster, &self.0.table), "plan", &plan.id))
    }

    fn table(&self) -> Option<&str> {
        Some(&self.0.table)
    }

    fn progress(&self, visit: &Visit, job: &Job, samples: &[Sample]) -> Option<(AnyView, AnyView)> {
        board::progress(visit, job, samples)
    }

    fn achievement(&self) -> String {
        format!("Every replica of {} is on its tier's servers, and in its tier's directory.", self.0.table)
    }

    fn job_actions(&self, _: &Job) -> Option<AnyView> {
        Some(
            view! { <a class="button" href=paths::tiers(&self.0.cluster, &self.0.table)>"See what is due"</a> }
                .into_any(),
        )
    }
}
