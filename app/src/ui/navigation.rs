//! The sidebar: the cluster in view, the pages that the visitor's role can use, and who they are.

use decant_jobs::{Caller, JobState, Mode, Role};
use decant_plan::picture::Reach;
use leptos::prelude::*;

use super::{ModeTag, ReachTag, Tag, Tone};
use crate::{
    islands::{JumpBox, ThemeSwitch},
    web::{Head, Section, Visit, cookies, paths},
};

pub struct Navigation {
    caller: Caller,
    section: Section,
    /// The one in view comes first.
    clusters: Vec<(String, Reach, Mode)>,
    activity: Option<(Tone, String)>,
}

impl Navigation {
    pub async fn load(visit: &Visit, caller: &Caller, page: &Head) -> Self {
        let engine = &visit.engine;
        let remembered = visit.cookie(cookies::CLUSTER);
        let in_view = page.cluster.as_deref().or(remembered.as_deref());
        let clusters = engine.clusters().await.unwrap_or_default().into_iter();
        let mut clusters =
            Vec::from_iter(clusters.map(|cluster| (cluster.name.clone(), engine.reach(&cluster.name), cluster.mode)));
        clusters.sort_by_key(|(name, ..)| Some(name.as_str()) != in_view);
        let count = async |state| engine.count_jobs(state).await.unwrap_or(0);
        let asked = engine.plans_awaiting_approval().await.map_or(0, |plans| plans.len() as u64);
        let activities = [
            (Tone::Warn, count(JobState::Stalled).await, "stalled"),
            (Tone::Warn, asked, "to approve"),
            (Tone::Busy, count(JobState::Running).await + count(JobState::Waiting).await, "running"),
        ];
        let activity = activities.into_iter().find(|(_, count, _)| *count > 0);
        let activity = activity.map(|(tone, count, what)| (tone, format!("{count} {what}")));
        Self { caller: caller.clone(), section: page.section, clusters, activity }
    }

    fn picker(&self) -> Option<impl IntoView + use<>> {
        let ((current, reach, mode), others) = self.clusters.split_first()?;
        let same_page = match self.section {
            Section::Incidents => paths::incidents,
            Section::Tables => paths::tables,
            Section::Servers => paths::servers,
            Section::Snapshots => paths::snapshots,
            Section::Rebalance => paths::rebalance,
            Section::Tiers => paths::all_tiers,
            Section::Refresh => paths::all_refresh,
            _ => paths::overview,
        };
        let other = |(name, reach, _): &(String, Reach, Mode)| {
            view! { <a href=same_page(name)><span>{name.clone()}</span> <ReachTag reach=*reach /></a> }
        };
        let last = match self.caller.role {
            Role::Admin => view! { <a href=paths::at(paths::CONNECT) class="dim">"Connect a cluster…"</a> },
            _ => view! { <a href=paths::at(paths::CLUSTERS) class="dim">"All clusters…"</a> },
        };
        Some(view! {
            <details class="picker">
                <summary title="Switch to another cluster"><span>{current.clone()}</span> <ReachTag reach=*reach /></summary>
                <div>{others.iter().map(other).collect_view()} {last}</div>
            </details>
            {(*mode != Mode::Normal).then(|| view! { <p class="mode"><ModeTag mode=*mode /></p> })}
        })
    }

    pub fn draw(self, theme: String) -> impl IntoView {
        let current = self.section;
        let role = &self.caller.role;
        let link = move |section: Section, href: String, label: &'static str, badge: Option<AnyView>| {
            view! { <a href=href aria-current=(section == current).then_some("page")>{label} {badge}</a> }
        };
        let activity = self.activity.clone().map(|(tone, text)| view! { <Tag tone=tone text=text /> }.into_any());
        let operations = self.clusters.first().map(|(cluster, ..)| {
            let copy = paths::filtered(paths::at(paths::COPY), "from", cluster);
            view! {
                {link(Section::Overview, paths::overview(cluster), "Overview", None)}
                {link(Section::Incidents, paths::incidents(cluster), "Incidents", None)}
                {link(Section::Tables, paths::tables(cluster), "Tables", None)}
                {link(Section::Servers, paths::servers(cluster), "Servers", None)}
                <small>"Operate"</small>
                {(*role != Role::Viewer).then(|| link(Section::Copy, copy, "Copy a table", None))}
                {link(Section::Snapshots, paths::snapshots(cluster), "Snapshots", None)}
                {link(Section::Rebalance, paths::rebalance(cluster), "Rebalance", None)}
                {link(Section::Tiers, paths::all_tiers(cluster), "Tiers", None)}
                {link(Section::Refresh, paths::all_refresh(cluster), "Refresh", None)}
            }
        });
        let administration = (*role == Role::Admin).then(|| {
            view! {
                {link(Section::People, paths::at(paths::PEOPLE), "People", None)}
                {link(Section::Audit, paths::at(paths::AUDIT), "Audit log", None)}
            }
        });
        let account = (!self.caller.is_local()).then(|| {
            let role = decant_plan::words::capitalised(&role.label());
            view! {
                <a class="account" href=paths::at(paths::ACCOUNT) title="Your account" aria-current=(current == Section::Account).then_some("page")>
                    <b>{self.caller.name.clone()}</b> <small>{role}</small>
                </a>
            }
        });
        view! {
            <nav class="sidebar" aria-label="Main">
                <a class="brand" href=paths::at("/")>"Decant"</a>
                {self.picker()}
                {(!self.clusters.is_empty()).then(|| view! { <JumpBox page=paths::at(paths::JUMP) /> })}
                <div class="links">
                    {operations}
                    <small>"All clusters"</small>
                    {link(Section::Jobs, paths::at(paths::JOBS), "Jobs", activity)}
                    {link(Section::Clusters, paths::at(paths::CLUSTERS), "Clusters", None)}
                    {administration}
                </div>
                {account}
                <ThemeSwitch current=theme />
            </nav>
        }
    }
}
