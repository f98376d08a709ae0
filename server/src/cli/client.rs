//! Calls to the console's JSON API.

use std::{net::SocketAddr, time::Duration};

use decant_plan::address::http_address;
use reqwest::{Method, RequestBuilder, StatusCode};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::{Exit, Failure, key, output};
use crate::{
    outbound,
    web::{COMMAND_LINE_AGENT, KEY_HEADER, NEEDS_KEY},
};

/// Planning reads every segment's record, which takes a large table's controller minutes.
const TIMEOUT: Duration = Duration::from_secs(900);

const NO_TOKEN: &str =
    "This console needs sign-in. Put a token that has not expired in DECANT_TOKEN. Make one under Account.";

pub struct Client {
    /// The console's address, to which a page's path can be added.
    pub url: String,
    pub json: bool,
    http: reqwest::Client,
    /// Where every request goes, if that is on this host.
    own_address: Option<SocketAddr>,
}

impl Client {
    pub fn new(url: &str, json: bool) -> Result<Self, Failure> {
        let url = http_address(url).map_err(|error| Failure::usage(format!("--url: {error}")))?.url;
        let own_address = key::own_address(&url);
        let mut http = outbound::builder(&url, COMMAND_LINE_AGENT, TIMEOUT);
        if let Some(address) = own_address {
            http = http.resolve("localhost", address);
        }
        Ok(Self { url, json, http: http.build().map_err(Failure::failed)?, own_address })
    }

    /// It is looked up each time, as the console may have ended or been restarted.
    pub fn key(&self) -> Option<String> {
        key::find(self.own_address?)
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let mut request = self.http.request(method, format!("{}/api/v1{path}", self.url));
        if let Some(key) = self.key() {
            request = request.header(KEY_HEADER, key);
        }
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

    pub async fn put<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T, Failure> {
        self.send(self.request(Method::PUT, path).json(body)).await
    }

    /// Removes what has this name in a collection, and says so.
    pub async fn delete(&self, collection: &str, name: &str, done: &str) -> Result<(), Failure> {
        let path = format!("{collection}/{}", decant_app::paths::part(name));
        self.print(&self.send::<Value>(self.request(Method::DELETE, &path)).await?, |_| format!("{done} {name}"));
        Ok(())
    }

    /// Tells a job how its predownload stands.
    pub async fn report(&self, token: &str, report: &impl Serialize) -> Result<Value, Failure> {
        let request = self.http.post(format!("{}{}", self.url, decant_app::paths::REPORT));
        self.send(request.bearer_auth(token).json(report).timeout(Duration::from_secs(5))).await
    }

    pub async fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, Failure> {
        serde_json::from_slice(&self.fetch(request).await?).map_err(|_| Failure::failed(self.stranger()))
    }

    fn stranger(&self) -> String {
        format!("{} does not answer as this version of Decant does. Check --url.", self.url)
    }

    pub async fn fetch(&self, request: RequestBuilder) -> Result<Vec<u8>, Failure> {
        let absent = |error: reqwest::Error| {
            Failure::failed(format!(
                "No console answers at {}: {}. Start one with `decant serve`, or name it with --url.",
                self.url,
                outbound::cause(&error)
            ))
        };
        let response = request.send().await.map_err(absent)?;
        let status = response.status();
        let body = response.bytes().await.map_err(absent)?;
        if status.is_success() {
            return Ok(body.into());
        }
        let reply = serde_json::from_slice::<Value>(&body).unwrap_or_default();
        let Some(message) = reply["error"].as_str() else {
            return Err(Failure::failed(format!("{} It said {status}.", self.stranger())));
        };
        let exit = match status {
            StatusCode::UNAUTHORIZED if message == NEEDS_KEY => Exit::Usage,
            StatusCode::UNAUTHORIZED => return Err(Failure::usage(NO_TOKEN)),
            StatusCode::BAD_REQUEST | StatusCode::NOT_FOUND | StatusCode::PAYLOAD_TOO_LARGE => Exit::Usage,
            StatusCode::CONFLICT | StatusCode::FORBIDDEN => Exit::Blocked,
            _ => Exit::Failed,
        };
        Err(Failure { exit, message: message.to_owned() })
    }

    /// Prints the command's result, as JSON or as the text that `describe` gives.
    pub fn print<T: Serialize>(&self, result: &T, describe: impl FnOnce(&T) -> String) {
        output::result(self.json, result, describe);
    }
}
