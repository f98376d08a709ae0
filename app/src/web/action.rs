//! Who may call each server function, and what every one does around its own work.

use std::{net::IpAddr, sync::Arc};

use axum::{
    http::{HeaderValue, Method, header, request::Parts},
    routing::post,
};
use decant_jobs::{Caller, Engine, Error};
use leptos::prelude::*;
use leptos_axum::ResponseOptions;

use super::{Console, Peer, Routes, Rule, cookies, page::render, paths};
use crate::islands::Reply;

/// A server function that is neither here nor among an operation's actions has no route.
const RULES: [(Rule, &[&str]); 4] = [
    (Rule::Anybody, &["session/begin", "session/welcome"]),
    (Rule::Viewer, &["session/end", "account/password", "tokens/make", "tokens/revoke"]),
    (
        Rule::Operator,
        &[
            "incidents/answer",
            "jobs/cancel",
            "jobs/pause",
            "jobs/remedy",
            "jobs/resume",
            "plans/again",
            "plans/approval",
            "plans/start",
            "routines/set",
            "shares/make",
            "shares/revoke",
        ],
    ),
    (
        Rule::Admin,
        &[
            "clusters/mode",
            "clusters/remove",
            "clusters/save",
            "people/add",
            "people/begin",
            "people/change",
            "people/remove",
        ],
    ),
];

fn rules() -> impl Iterator<Item = (String, Rule)> {
    let shared = RULES.into_iter().flat_map(|(rule, names)| names.iter().map(move |name| (*name, rule)));
    let of_operations = crate::pages::operations::actions().map(|name| (name, Rule::Operator));
    shared.chain(of_operations).map(|(name, rule)| (format!("{}{name}", paths::ACTIONS), rule))
}

pub(super) fn routes(routes: Routes) -> Routes {
    rules().fold(routes, |routes, (path, rule)| {
        routes.add(Method::POST, &path, rule, post(leptos_axum::handle_server_fns))
    })
}

/// The paths of all server functions, with or without a rule.
pub fn server_functions() -> Vec<&'static str> {
    leptos::server_fn::axum::server_fn_paths().map(|(path, _)| path).collect()
}

/// Who looks at a page, and the clusters that its forms concern.
#[derive(Clone)]
pub struct Rights {
    pub caller: Option<Caller>,
    pub clusters: Vec<String>,
}

impl Rights {
    pub fn allow(&self, action: &str) -> bool {
        match rules().find(|(path, _)| path == action).map(|(_, rule)| rule) {
            Some(Rule::Operator) => self.caller.as_ref().is_some_and(|caller| caller.operates(&self.clusters)),
            rule => rule.is_some_and(|rule| rule.check(self.caller.as_ref()).is_ok()),
        }
    }
}

/// The request to a server function, and the way to its response.
#[derive(Clone)]
pub struct Exchange {
    pub console: Console,
    pub peer: IpAddr,
    request: Parts,
    response: ResponseOptions,
}

impl Exchange {
    pub fn caller(&self) -> Result<&Caller, Error> {
        self.request.extensions.get().ok_or_else(|| Error::Unidentified("You are not signed in.".to_owned()))
    }

    pub fn session(&self) -> String {
        cookies::read(&self.request.headers, cookies::SESSION).unwrap_or_default()
    }

    pub fn set_cookie(&self, cookie: String) {
        HeaderValue::try_from(cookie)
            .into_iter()
            .for_each(|value| self.response.append_header(header::SET_COOKIE, value));
    }
}

/// Runs `work` for the caller whom the guard admitted. Without such a caller, nothing runs.
pub async fn act<F>(work: impl FnOnce(Arc<Engine>, Caller) -> F) -> Result<Reply, ServerFnError>
where
    F: Future<Output = Result<Reply, Error>>,
{
    answer(|exchange| async move { work(exchange.console.engine.clone(), exchange.caller()?.clone()).await }).await
}

/// For work that needs more of the request than its caller, or has none.
pub async fn answer<F>(work: impl FnOnce(Exchange) -> F) -> Result<Reply, ServerFnError>
where
    F: Future<Output = Result<Reply, Error>>,
{
    let unguarded = || ServerFnError::new("The request did not pass the guard.");
    let (request, response) = use_context::<Parts>().zip(use_context::<ResponseOptions>()).ok_or_else(unguarded)?;
    let (console, Peer(peer)) =
        request.extensions.get().cloned().zip(request.extensions.get().copied()).ok_or_else(unguarded)?;
    let exchange = Exchange { console, peer, request, response };
    let reply = work(exchange.clone()).await.unwrap_or_else(|error| Reply::Problem(error.to_string()));

    // The form was posted before the WebAssembly had loaded.
    if exchange.request.headers.get(header::ACCEPT).is_some_and(|accept| accept.as_bytes().starts_with(b"text/html")) {
        match &reply {
            Reply::Go(url) => {
                exchange
                    .response
                    .insert_header(header::LOCATION, HeaderValue::try_from(url).map_err(ServerFnError::new)?);
            }
            Reply::Problem(text) | Reply::ProblemAt { text, .. } => {
                exchange.set_cookie(exchange.console.problem_cookie(text))
            }
            Reply::Refresh | Reply::Show(_) => {}
        }
    }
    Ok(reply)
}

/// A reply that shows a view under the form.
pub fn fragment<V: IntoView>(draw: impl FnOnce() -> V) -> Reply {
    Reply::Show(render(draw))
}
