//! Calls to the console's JSON API.

use std::time::Duration;

use decant_plan::address::http_address;
use reqwest::{Method, RequestBuilder, StatusCode};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::{Exit, Failure, output};
use crate::web::guard::{COMMAND_LINE_AGENT, is_loopback};

/// Planning reads every segment's record, which takes a large table's controller minutes.
const TIMEOUT: Duration = Duration::from_secs(900);

pub struct Client {
    /// The console's address, to which a page's path can be added.
    pub url: String,
    pub json: bool,
    http: reqwest::Client,
}

impl Client {
    pub fn new(url: &str, json: bool) -> Result<Self, Failure> {
        let url = http_address(url).map_err(|error| Failure::usage(format!("--url: {error}")))?.url;
        let mut http = reqwest::Client::builder()
            .user_agent(COMMAND_LINE_AGENT)
            .connect_timeout(Duration::from_secs(5))
            .timeout(TIMEOUT);
        if url.split('/').nth(2).is_some_and(is_loopback) {
            http = http.no_proxy();
        }
        Ok(Self { url, json, http: http.build().map_err(Failure::failed)? })
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.http.request(method, format!("{}/api/v1{path}", self.url));
        match std::env::var("DECANT_TOKEN") {
            Ok(token) if !token.trim().is_empty() => request.bearer_auth(token.trim()),
            _ => request,
        }
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Failure> {
        self.send(self.request(Method::GET, path)).await
    }

    pub async fn post<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T, Failure> {
        self.send(self.request(Method::POST, path).json(body)).await
    }

    /// Tells a job how its predownload stands.
    pub async fn report(&self, token: &str, report: &impl Serialize) -> Result<Value, Failure> {
        let request = self.http.post(format!("{}{}", self.url, decant_app::paths::REPORT));
        self.send(request.bearer_auth(token).json(report).timeout(Duration::from_secs(5))).await
    }

    pub async fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, Failure> {
        let absent = |_| {
            Failure::failed(format!(
                "No console answers at {}. Start one with `decant serve`, or name it with --url.",
                self.url
            ))
        };
        let stranger = || format!("{} does not answer as this version of Decant does. Check --url.", self.url);
        let response = request.send().await.map_err(absent)?;
        let (status, body) = (response.status(), response.bytes().await.map_err(absent)?);
        if status.is_success() {
            return serde_json::from_slice(&body).map_err(|_| Failure::failed(stranger()));
        }
        let message =
            serde_json::from_slice::<Value>(&body).ok().and_then(|reply| reply["error"].as_str().map(str::to_owned));
        let exit = match status {
            StatusCode::BAD_REQUEST | StatusCode::NOT_FOUND if message.is_some() => Exit::Usage,
            StatusCode::CONFLICT => Exit::Blocked,
            _ => Exit::Failed,
        };
        Err(Failure { exit, message: message.unwrap_or_else(|| format!("{} It said {status}.", stranger())) })
    }

    /// Prints the command's result, as JSON or as the text that `describe` gives.
    pub fn print<T: Serialize>(&self, result: &T, describe: impl FnOnce(&T) -> String) {
        if self.json { output::json(result) } else { output::text(&describe(result)) }
    }
}
