//! A page first loads its data, then draws it at once, so it arrives whole and with a true status.

use std::sync::Arc;

use axum::{
    http::{StatusCode, header},
    response::{AppendHeaders, Html, IntoResponse, Redirect, Response},
    routing::{MethodRouter, get},
};
use decant_jobs::{Error, Topic};
use hydration_context::SsrSharedContext;
use leptos::prelude::*;

use super::{Rights, Visit, cookies, http_status, paths};
use crate::ui::{Empty, Header, Shell};

pub type PageResult = Result<Page, Error>;

const YEAR_SECONDS: i64 = 365 * 86_400;

/// The entry in the navigation that a page belongs to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Section {
    None,
    /// It has no navigation, as it comes before sign-in.
    Outside,
    Overview,
    Incidents,
    Tables,
    Servers,
    Copy,
    Snapshots,
    Rebalance,
    Tiers,
    Refresh,
    Jobs,
    Clusters,
    People,
    Audit,
    Account,
}

pub struct Page {
    head: Head,
    /// Its forms are for the operators of these.
    clusters: Vec<String>,
    content: Content,
}

/// What the shell needs to know about a page.
pub struct Head {
    pub title: String,
    pub section: Section,
    pub cluster: Option<String>,
    /// One sentence for the preview of a share link. A shared page without one has nothing more to show.
    pub summary: Option<String>,
    /// What it shows that can change while it is open.
    pub topics: Vec<String>,
}

enum Content {
    View(Box<dyn FnOnce(&Visit) -> AnyView + Send>),
    Redirect(String),
}

impl Page {
    pub fn new<V: IntoView + 'static>(
        section: Section,
        title: impl Into<String>,
        draw: impl FnOnce(&Visit) -> V + Send + 'static,
    ) -> Self {
        let content = Content::View(Box::new(|visit| draw(visit).into_any()));
        let topics = vec![Topic::Jobs.key(), Topic::Reach.key(), Topic::Approvals.key()];
        Self {
            head: Head { title: title.into(), section, cluster: None, summary: None, topics },
            clusters: Vec::new(),
            content,
        }
    }

    pub fn redirect(to: impl Into<String>) -> Self {
        Self { content: Content::Redirect(to.into()), ..Self::new(Section::None, "", |_| ()) }
    }

    pub fn following(mut self, topic: Topic) -> Self {
        self.head.topics.push(topic.key());
        self
    }

    pub fn summarised(mut self, summary: String) -> Self {
        self.head.summary = Some(summary);
        self
    }

    pub fn on_cluster(self, cluster: &str) -> Self {
        self.on_clusters(vec![cluster.to_owned()])
    }

    /// The first comes into view.
    pub fn on_clusters(mut self, clusters: Vec<String>) -> Self {
        (self.head.cluster, self.clusters) = (clusters.first().cloned(), clusters);
        self
    }

    fn failure(error: &Error) -> Self {
        let title = match error {
            Error::NotFound(_) => "Not found",
            Error::Forbidden(_) => "Not for your role",
            _ => "This page cannot be shown",
        };
        let message = error.to_string();
        Self::new(Section::None, title, move |visit| {
            let ways = view! { <a class="button" href=visit.with(&[])>"Try again"</a> <a class="button" href=paths::at("/")>"Go to the start"</a> };
            let ways = (!visit.is_shared()).then_some(ways);
            view! {
                <Header title=title />
                <section class="panel">
                    <Empty title=message>
                        {ways}
                    </Empty>
                </section>
            }
        })
    }
}

pub(super) fn page<F: Future<Output = PageResult> + Send + 'static>(load: fn(Visit) -> F) -> MethodRouter {
    get(move |visit: Visit| async move {
        let loaded = load(visit.clone()).await;
        respond(loaded, visit).await
    })
}

pub(super) async fn respond(loaded: PageResult, visit: Visit) -> Response {
    let (status, page) = match loaded {
        Ok(page) => (StatusCode::OK, page),
        // What is missing from a cluster now may be there in a moment.
        Err(error) => (http_status(&error), Page::failure(&error).following(Topic::Cluster(visit.param("cluster")))),
    };
    let draw = match page.content {
        Content::Redirect(to) => return Redirect::to(&to).into_response(),
        Content::View(draw) => draw,
    };
    let newly_in_view = page
        .head
        .cluster
        .as_deref()
        .filter(|name| visit.cookie(cookies::CLUSTER).as_deref() != Some(name) && !visit.is_shared());
    let remember = newly_in_view.map(|name| visit.console.cookie(cookies::CLUSTER, name, YEAR_SECONDS));
    let shell = Shell::load(&visit, page.head).await;
    let html = render(|| {
        provide_context(Rights { caller: visit.caller().ok().cloned(), clusters: page.clusters });
        shell.around(&visit, draw(&visit))
    });
    let forget = visit.cookie(cookies::PROBLEM).map(|_| visit.console.cookie(cookies::PROBLEM, "", 0));
    let cookies = AppendHeaders(remember.into_iter().chain(forget).map(|cookie| (header::SET_COOKIE, cookie)));
    (status, cookies, Html(format!("<!doctype html>{html}"))).into_response()
}

pub fn render<V: IntoView>(draw: impl FnOnce() -> V) -> String {
    let owner = Owner::new_root(Some(Arc::new(SsrSharedContext::new_islands())));
    let html = owner.with(|| draw().to_html());
    owner.unset();
    html
}
