//! Reads a request's body, within limits of size and time.

use std::{error::Error as _, time::Duration};

use axum::{
    body::Body,
    http::{StatusCode, request::Parts},
    response::Response,
};
use decant_app::refusal;
use decant_jobs::Error;
use decant_plan::words;
use http_body_util::LengthLimitError;

use super::{connections::Asker, origin::text};

/// A config of the largest size, in the threefold length that form encoding can give it.
pub const MAX_REQUEST_BYTES: usize = 4_000_000;
/// Ample for a sign-in or a predownload's report.
const MAX_STRANGERS_BYTES: usize = 256_000;
const TIME_LIMIT: Duration = Duration::from_secs(30);

/// The whole body, or the refusal.
pub async fn receive(request: &Parts, body: Body, asker: Asker) -> Result<Body, Response> {
    let path = request.uri.path();
    let announced = text(&request.headers, "content-length").and_then(|length| length.parse::<usize>().ok());
    if announced.is_some_and(|length| length > MAX_REQUEST_BYTES) {
        return Err(too_large(path));
    }
    let limit = match asker {
        Asker::Member => MAX_REQUEST_BYTES,
        Asker::Stranger => MAX_STRANGERS_BYTES,
    };
    let Ok(read) = tokio::time::timeout(TIME_LIMIT, axum::body::to_bytes(body, limit)).await else {
        let why = format!("The request did not arrive within {} seconds. Send it again.", TIME_LIMIT.as_secs());
        return Err(refuse(path, StatusCode::REQUEST_TIMEOUT, why));
    };
    read.map(Body::from).map_err(|error| {
        let is_too_large = error.source().is_some_and(|cause| cause.is::<LengthLimitError>());
        match (is_too_large, asker) {
            (true, Asker::Member) => too_large(path),
            (true, Asker::Stranger) => {
                let why = "You are not signed in, and only those who are may send so large a request.";
                refusal(path, &Error::Unidentified(why.to_owned()))
            }
            (false, _) => refuse(path, StatusCode::BAD_REQUEST, "The request broke off. Send it again.".to_owned()),
        }
    })
}

fn too_large(path: &str) -> Response {
    let why = format!("The request is larger than the limit of {}.", words::bytes(MAX_REQUEST_BYTES as u64));
    refuse(path, StatusCode::PAYLOAD_TOO_LARGE, why)
}

fn refuse(path: &str, status: StatusCode, why: String) -> Response {
    let mut response = refusal(path, &Error::Invalid(why));
    *response.status_mut() = status;
    response
}
