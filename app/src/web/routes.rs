//! Every route has a rule, as there is no other way to add one. The engine checks rights on single clusters.

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::{FromRequestParts, Request},
    http::{Method, header},
    middleware::{self, Next},
    response::{IntoResponse, Redirect, Response},
    routing::MethodRouter,
};
use decant_jobs::{Caller, Error};
use serde_json::json;

use super::{PageResult, Visit, http_status, page, paths};
use crate::islands::Reply;

/// Who may use a route.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Rule {
    /// It needs no sign-in, or what it is given is its own credential.
    Anybody,
    Viewer,
    Operator,
    Admin,
}

impl Rule {
    pub fn check(self, caller: Option<&Caller>) -> Result<(), Error> {
        match (self, caller) {
            (Self::Anybody, _) | (Self::Viewer, Some(_)) => Ok(()),
            (_, None) => {
                Err(Error::Unidentified("You are not signed in. Sign in, or give a token that has not expired.".into()))
            }
            (Self::Operator, Some(caller)) => caller.require_operator(&[""; 0]),
            (Self::Admin, Some(caller)) => caller.require_admin(),
        }
    }
}

/// The pattern of the route that answered. Unlike the path, it holds no token and no name.
#[derive(Clone)]
pub struct Pattern(pub Arc<str>);

#[derive(Default)]
pub struct Routes {
    pub(super) router: Router,
    pub listed: Vec<(Method, String, Rule)>,
}

impl Routes {
    pub fn add(self, method: Method, path: &str, rule: Rule, handler: MethodRouter) -> Self {
        self.with(method, path, rule, handler, false)
    }

    pub(crate) fn page<F>(self, path: &str, rule: Rule, load: fn(Visit) -> F) -> Self
    where
        F: Future<Output = PageResult> + Send + 'static,
    {
        self.with(Method::GET, path, rule, page::page(load), true)
    }

    fn with(mut self, method: Method, path: &str, rule: Rule, handler: MethodRouter, is_page: bool) -> Self {
        let pattern = Pattern(path.into());
        let check = middleware::from_fn(move |request: Request, next: Next| {
            let pattern = pattern.clone();
            async move {
                let mut response = match rule.check(request.extensions().get()) {
                    Ok(()) => next.run(request).await,
                    Err(error) if is_page => turn_away(request, error).await,
                    Err(error) => refusal(request.uri().path(), &error),
                };
                response.extensions_mut().insert(pattern);
                response
            }
        });
        self.router = self.router.route(path, handler.layer(check));
        self.listed.push((method, path.to_owned(), rule));
        self
    }
}

/// An error in the form that whoever asks for this path can read.
pub fn refusal(path: &str, error: &Error) -> Response {
    let status = http_status(error);
    let text = error.to_string();
    let mut response = match path {
        _ if path.starts_with(paths::API) || path == paths::REPORT => {
            (status, Json(json!({"error": text}))).into_response()
        }
        _ if path.starts_with(paths::ACTIONS) => (status, Json(Reply::Problem(text))).into_response(),
        _ => (status, text).into_response(),
    };
    if matches!(error, Error::Unidentified(_)) {
        response.headers_mut().insert(header::WWW_AUTHENTICATE, header::HeaderValue::from_static("Bearer"));
    }
    response
}

async fn turn_away(request: Request, error: Error) -> Response {
    match (Visit::from_request_parts(&mut request.into_parts().0, &()).await, error) {
        (Ok(visit), Error::Unidentified(_)) => Redirect::to(&paths::sign_in(&visit.with(&[]))).into_response(),
        (Ok(visit), error) => page::respond(Err(error), visit).await,
        (Err(status), _) => status.into_response(),
    }
}

/// Answers what has no route.
pub(super) async fn unknown(request: Request) -> Response {
    let path = request.uri().path();
    if path.starts_with(paths::API) || request.method() != Method::GET {
        return refusal(path, &Error::NotFound("Decant has no such route.".to_owned()));
    }
    let Ok(visit) = Visit::from_request_parts(&mut request.into_parts().0, &()).await else {
        return axum::http::StatusCode::INTERNAL_SERVER_ERROR.into_response();
    };
    match visit.path.trim_matches('/') {
        tidy if visit.path.ends_with('/') && !tidy.contains('\\') => {
            Redirect::to(&visit.moved_to(&format!("/{tidy}"), &[])).into_response()
        }
        _ => page::respond(Err(Error::NotFound("Decant has no page at this address.".to_owned())), visit).await,
    }
}
