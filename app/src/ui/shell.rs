//! The document and the navigation around every page.

use decant_jobs::JobState;
use decant_plan::picture::Reach;
use leptos::prelude::*;

use super::{ReachTag, Tag, Tone, controls::raw_text};
use crate::{
    islands::{JumpBox, LiveUpdates, ThemeSwitch},
    web::{CLUSTER_COOKIE, Head, PROBLEM_COOKIE, Section, Visit, paths},
};

pub struct Shell {
    title: String,
    section: Section,
    events: Option<String>,
    /// Only for a shared page.
    summary: Option<String>,
    /// The one in view comes first.
    clusters: Vec<(String, Reach)>,
    stalled: u64,
    running: u64,
}

impl Shell {
    /// Never fails: a page that reports a broken store still needs its frame.
    pub async fn load(visit: &Visit, page: Head) -> Self {
        let (engine, title) = (&visit.engine, format!("{} · Decant", page.title));
        if visit.is_shared() {
            let path = format!("{}{}", paths::SHARED, paths::part(visit.param("token")));
            let events = page.summary.as_ref().map(|_| format!("{path}/events?since={}", visit.revision));
            return Self {
                title,
                section: page.section,
                events,
                summary: page.summary,
                clusters: Vec::new(),
                stalled: 0,
                running: 0,
            };
        }
        let in_view = page.cluster.as_deref().or(visit.cookie(CLUSTER_COOKIE));
        let clusters = engine.clusters().await.unwrap_or_default().into_iter();
        let mut clusters: Vec<_> =
            clusters.map(|cluster| (cluster.name.clone(), engine.reach(&cluster.name))).collect();
        clusters.sort_by_key(|(name, _)| Some(name.as_str()) != in_view);
        Self {
            title,
            section: page.section,
            events: Some(format!("/events?since={}&topics={}", visit.revision, paths::part(&page.topics.join(",")))),
            summary: None,
            clusters,
            stalled: engine.count_jobs(JobState::Stalled).await.unwrap_or(0),
            running: engine.count_jobs(JobState::Running).await.unwrap_or(0)
                + engine.count_jobs(JobState::Waiting).await.unwrap_or(0),
        }
    }

    pub fn around(self, visit: &Visit, content: AnyView) -> impl IntoView + use<> {
        let assets = visit.assets;
        let theme =
            visit.cookie("decant_theme").filter(|theme| ["light", "dark"].contains(theme)).unwrap_or("auto").to_owned();
        let problem = visit
            .cookie(PROBLEM_COOKIE)
            .map(|text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned());
        let navigation = match visit.is_shared() {
            true => view! { <header class="masthead"><b class="brand">"Decant"</b> <span class="dim">"Shared, read-only"</span></header> }.into_any(),
            false => self.navigation(theme.clone()).into_any(),
        };
        let preview = self.summary.map(|summary| {
            let tags =
                [("og:site_name", "Decant".to_owned()), ("og:title", self.title.clone()), ("og:description", summary)];
            let tags = tags
                .map(|(name, content)| leptos::html::meta().attr("property", name).attr("content", content))
                .collect_view();
            view! { {tags} <meta name="twitter:card" content="summary" /> <meta name="robots" content="noindex" /> }
        });
        view! {
            <html lang="en" data-theme=theme>
                <head>
                    <meta charset="utf-8" />
                    <meta name="viewport" content="width=device-width, initial-scale=1" />
                    <title inner_html=raw_text(&self.title)></title>
                    {preview}
                    <link rel="icon" href=format!("{assets}/icon.svg") />
                    <link rel="stylesheet" href=format!("{assets}/style.css") />
                    <script type="module" src=format!("{assets}/console.js")></script>
                </head>
                <body data-build=assets data-events=self.events>
                    <a class="skip" href="#content">"Skip to the content"</a>
                    {navigation}
                    <main id="content" tabindex="-1">
                        <LiveUpdates />
                        {problem.map(|text| view! { <p class="notice bad" role="alert">{text}</p> })}
                        {content}
                    </main>
                </body>
            </html>
        }
    }

    fn picker(&self) -> Option<impl IntoView + use<>> {
        let ((current, reach), others) = self.clusters.split_first()?;
        let same_page = match self.section {
            Section::Tables => paths::tables,
            Section::Servers => paths::servers,
            Section::Rebalance => paths::rebalance,
            Section::Tiers => paths::all_tiers,
            Section::Refresh => paths::all_refresh,
            Section::Replace => paths::safe_to_stop,
            _ => paths::overview,
        };
        let other = |(name, reach): &(String, Reach)| {
            view! { <a href=same_page(name)><span>{name.clone()}</span> <ReachTag reach=*reach /></a> }
        };
        Some(view! {
            <details class="picker">
                <summary title="Switch to another cluster"><span>{current.clone()}</span> <ReachTag reach=*reach /></summary>
                <div>{others.iter().map(other).collect_view()} <a href=paths::CONNECT class="dim">"Connect a cluster…"</a></div>
            </details>
        })
    }

    fn navigation(&self, theme: String) -> impl IntoView + use<> {
        let current = self.section;
        let link = move |section: Section, href: String, label: &'static str, badge: Option<AnyView>| {
            view! { <a href=href aria-current=(section == current).then_some("page")>{label} {badge}</a> }
        };
        let activity = match (self.stalled, self.running) {
            (0, 0) => None,
            (0, running) => Some(view! { <Tag tone=Tone::Busy text=format!("{running} running") /> }.into_any()),
            (stalled, _) => Some(view! { <Tag tone=Tone::Warn text=format!("{stalled} stalled") /> }.into_any()),
        };
        let operations = self.clusters.first().map(|(cluster, _)| {
            view! {
                {link(Section::Overview, paths::overview(cluster), "Overview", None)}
                {link(Section::Tables, paths::tables(cluster), "Tables", None)}
                {link(Section::Servers, paths::servers(cluster), "Servers", None)}
                <small>"Operate"</small>
                {link(Section::Copy, paths::filtered(paths::COPY.into(), "from", cluster), "Copy a table", None)}
                {link(Section::Rebalance, paths::rebalance(cluster), "Rebalance", None)}
                {link(Section::Tiers, paths::all_tiers(cluster), "Tiers", None)}
                {link(Section::Refresh, paths::all_refresh(cluster), "Refresh", None)}
                {link(Section::Replace, paths::safe_to_stop(cluster), "Replace a server", None)}
            }
        });
        view! {
            <nav class="sidebar" aria-label="Main">
                <a class="brand" href="/">"Decant"</a>
                {self.picker()}
                {(!self.clusters.is_empty()).then(|| view! { <JumpBox /> })}
                <div class="links">
                    {operations}
                    <small>"All clusters"</small>
                    {link(Section::Jobs, paths::JOBS.into(), "Jobs", activity)}
                    {link(Section::Clusters, paths::CLUSTERS.into(), "Clusters", None)}
                </div>
                <ThemeSwitch current=theme />
            </nav>
        }
    }
}
