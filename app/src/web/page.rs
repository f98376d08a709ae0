//! A page first loads its data, then draws it at once, so it arrives whole and with a true status.

use std::sync::Arc;

use axum::{
    http::{StatusCode, header},
    response::{Html, IntoResponse, Redirect, Response},
    routing::{MethodRouter, get},
};
use decant_jobs::{Error, Topic};
use hydration_context::SsrSharedContext;
use leptos::prelude::*;

use super::{Visit, action::PROBLEM_COOKIE, http_status};
use crate::ui::{Empty, Header, Shell};

pub type PageResult = Result<Page, Error>;

/// The entry in the navigation that a page belongs to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Section {
    None,
    Copy,
    Jobs,
    Clusters,
}

pub struct Page {
    head: Head,
    content: Content,
}

/// What the shell needs to know about a page.
pub struct Head {
    pub title: String,
    pub section: Section,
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
        Self { head: Head { title: title.into(), section, topics: vec![Topic::Jobs.key()] }, content }
    }

    pub fn redirect(to: impl Into<String>) -> Self {
        Self { content: Content::Redirect(to.into()), ..Self::new(Section::None, "", |_| ()) }
    }

    pub fn following(mut self, topic: Topic) -> Self {
        self.head.topics.push(topic.key());
        self
    }

    fn failure(error: &Error) -> Self {
        let title = if matches!(error, Error::NotFound(_)) { "Not found" } else { "This page cannot be shown" };
        let message = error.to_string();
        Self::new(Section::None, title, move |visit| {
            let again = visit.with(&[]);
            view! {
                <Header title=title />
                <section class="panel">
                    <Empty title=message>
                        <a class="button" href=again>"Try again"</a>
                        <a class="button" href="/">"Go to the start"</a>
                    </Empty>
                </section>
            }
        })
    }
}

pub fn page<F: Future<Output = PageResult> + Send + 'static>(load: fn(Visit) -> F) -> MethodRouter {
    get(move |visit: Visit| async move {
        let loaded = load(visit.clone()).await;
        respond(loaded, visit).await
    })
}

async fn respond(loaded: PageResult, visit: Visit) -> Response {
    let (status, page) = match loaded {
        Ok(page) => (StatusCode::OK, page),
        Err(error) => (http_status(&error), Page::failure(&error)),
    };
    let draw = match page.content {
        Content::Redirect(to) => return Redirect::to(&to).into_response(),
        Content::View(draw) => draw,
    };
    let shell = Shell::load(&visit, page.head).await;
    let html = format!("<!doctype html>{}", render(|| shell.around(&visit, draw(&visit))));
    let shown_once =
        visit.cookie(PROBLEM_COOKIE).map(|_| [(header::SET_COOKIE, format!("{PROBLEM_COOKIE}=; Path=/; Max-Age=0"))]);
    (status, [(header::CACHE_CONTROL, "no-store")], shown_once, Html(html)).into_response()
}

pub(super) fn render<V: IntoView>(draw: impl FnOnce() -> V) -> String {
    let owner = Owner::new_root(Some(Arc::new(SsrSharedContext::new_islands())));
    let html = owner.with(|| draw().to_html());
    owner.unset();
    html
}
