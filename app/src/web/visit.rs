//! One request for a page.

use std::{collections::HashMap, sync::Arc};

use axum::{
    Extension,
    extract::{FromRequestParts, Path},
    http::{HeaderMap, StatusCode, request::Parts},
};
use decant_jobs::{Caller, Engine, Error, Role};
use decant_plan::picture::Query;
use leptos::prelude::{AnyView, ElementChild, IntoAny, view};
use url::form_urlencoded;

use super::{Console, cookies, paths};

#[derive(Clone)]
pub struct Visit {
    pub engine: Arc<Engine>,
    pub console: Console,
    caller: Option<Caller>,
    /// Taken before the page reads anything.
    pub revision: u64,
    /// With the console's prefix.
    pub path: String,
    params: HashMap<String, String>,
    pub filters: Query,
    headers: HeaderMap,
}

impl Visit {
    /// The page is seen through a share link, so it offers no action and leads nowhere.
    pub fn is_shared(&self) -> bool {
        self.path.starts_with(&paths::shared(""))
    }

    pub fn caller(&self) -> Result<&Caller, Error> {
        self.caller.as_ref().ok_or_else(|| Error::Unidentified("You are not signed in.".to_owned()))
    }

    pub fn is_admin(&self) -> bool {
        self.caller.as_ref().is_some_and(|caller| caller.role == Role::Admin)
    }

    /// Never on a shared page, whoever looks.
    pub fn operates(&self, clusters: &[String]) -> bool {
        !self.is_shared() && self.caller.as_ref().is_some_and(|caller| caller.operates(clusters))
    }

    /// A link, or only its text on a shared page.
    pub fn link(&self, href: String, text: impl Into<String>) -> AnyView {
        let text = text.into();
        if self.is_shared() { text.into_any() } else { view! { <a href=href>{text}</a> }.into_any() }
    }

    /// A part of the route's path.
    pub fn param(&self, name: &str) -> &str {
        self.params.get(name).map_or("", String::as_str)
    }

    /// A value from the query, unless it is blank.
    pub fn query(&self, name: &str) -> Option<&str> {
        self.filters.text(name)
    }

    pub fn cookie(&self, name: &str) -> Option<String> {
        cookies::read(&self.headers, name)
    }

    /// This page's address with some of its query changed. An empty value removes its key.
    pub fn with(&self, changes: &[(&str, &str)]) -> String {
        self.moved_to(&self.path, changes)
    }

    pub fn moved_to(&self, path: &str, changes: &[(&str, &str)]) -> String {
        let kept = self.filters.0.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        let kept = kept.filter(|(key, _)| changes.iter().all(|(changed, _)| changed != key));
        let pairs = kept.chain(changes.iter().copied()).filter(|(_, value)| !value.is_empty());
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
        if query.is_empty() { path.to_owned() } else { format!("{path}?{query}") }
    }
}

impl FromRequestParts<()> for Visit {
    type Rejection = StatusCode;

    async fn from_request_parts(parts: &mut Parts, (): &()) -> Result<Self, StatusCode> {
        let console = Extension::<Console>::from_request_parts(parts, &()).await;
        let console = console.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?.0;
        Ok(Self {
            revision: console.engine.changes.revision(),
            engine: console.engine.clone(),
            console,
            caller: parts.extensions.get().cloned(),
            path: paths::at(parts.uri.path()),
            params: Path::from_request_parts(parts, &()).await.map(|Path(params)| params).unwrap_or_default(),
            filters: Query(
                form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes()).into_owned().collect(),
            ),
            headers: parts.headers.clone(),
        })
    }
}
