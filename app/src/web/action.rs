//! What every server function does around its own work.

use std::sync::Arc;

use axum::http::{HeaderValue, header, request::Parts};
use decant_jobs::{Caller, Engine, Error};
use leptos::prelude::*;
use leptos_axum::ResponseOptions;

use super::{Console, page::render, paths};
use crate::islands::Reply;

/// Carries an error to the next page when a form was posted before the WebAssembly had loaded.
pub const PROBLEM_COOKIE: &str = "decant_problem";

/// Runs `work` for the caller whom the guard admitted. Without such a caller, nothing runs.
pub async fn act<F>(work: impl FnOnce(Arc<Engine>, Caller) -> F) -> Result<Reply, ServerFnError>
where
    F: Future<Output = Result<Reply, Error>>,
{
    let unguarded = || ServerFnError::new("The request did not pass the guard.");
    let (request, response) = use_context::<Parts>().zip(use_context::<ResponseOptions>()).ok_or_else(unguarded)?;
    let (console, caller) =
        request.extensions.get::<Console>().zip(request.extensions.get::<Caller>()).ok_or_else(unguarded)?;
    let reply =
        work(console.engine.clone(), caller.clone()).await.unwrap_or_else(|error| Reply::Problem(error.to_string()));

    let plain_post =
        request.headers.get(header::ACCEPT).is_some_and(|accept| accept.as_bytes().starts_with(b"text/html"));
    let instruction = match &reply {
        Reply::Go(url) => Some((header::LOCATION, url.clone())),
        Reply::Problem(text) | Reply::ProblemAt { text, .. } => {
            Some((header::SET_COOKIE, format!("{PROBLEM_COOKIE}={}; Path=/; Max-Age=30", paths::part(text))))
        }
        Reply::Refresh | Reply::Show(_) => None,
    };
    if let Some((name, value)) = instruction.filter(|_| plain_post) {
        response.insert_header(name, HeaderValue::try_from(value).map_err(ServerFnError::new)?);
    }
    Ok(reply)
}

/// For a server function, before it awaits anything.
pub fn console() -> Option<Console> {
    use_context::<Parts>()?.extensions.get().cloned()
}

/// A reply that shows a view under the form.
pub fn fragment<V: IntoView>(draw: impl FnOnce() -> V) -> Reply {
    Reply::Show(render(draw))
}
