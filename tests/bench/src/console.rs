//! `decant serve` as a real process, and a page that stays open on it.

use std::{
    process::Stdio,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use chrono::{DateTime, Utc};
use reqwest::RequestBuilder;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
};

use crate::{
    cluster::{Cluster, Table},
    report::http,
};

const STORE: &str = "store";

pub struct Console {
    pub url: String,
    key: String,
    process: Child,
    data: tempfile::TempDir,
}

/// Returns the process, its URL and its key.
async fn serve(data: &std::path::Path) -> Result<(Child, String, String)> {
    let mut command = Command::new(std::env::var("DECANT_BIN").context("DECANT_BIN names the binary")?);
    command
        .args(["serve", "--listen", "127.0.0.1:0", "--data"])
        .arg(data)
        .env("DECANT_STORES__VAULT__URL", data.join(STORE))
        .env("DECANT_LOG", "warn,zookeeper_client=off");
    let mut process = command.stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
    let mut lines = BufReader::new(process.stdout.take().context("no output")?).lines();
    lines.next_line().await?.context("decant serve did not start")?;
    let line = lines.next_line().await?.context("decant serve printed no link")?;
    let (url, key) = line.rsplit(' ').next().and_then(|link| link.split_once("/enter?key=")).context("no key")?;
    Ok((process, url.to_owned(), key.to_owned()))
}

impl Console {
    pub async fn on(controller: &str, zookeeper: Option<&str>) -> Result<Self> {
        let data = tempfile::tempdir()?;
        let (process, url, key) = serve(data.path()).await?;
        let console = Self { url, key, process, data };
        console
            .post("/clusters", json!({"name": "bench", "controllers": [controller], "zookeeper": zookeeper}))
            .await?;
        console.api("/status").await?;
        Ok(console)
    }

    pub fn request(&self, path: &str) -> RequestBuilder {
        http().get(format!("{}{path}", self.url)).bearer_auth(&self.key)
    }

    async fn get(&self, path: &str) -> Result<Vec<u8>> {
        Ok(self.request(path).send().await?.error_for_status()?.bytes().await?.into())
    }

    pub async fn post(&self, path: &str, body: Value) -> Result<Value> {
        Ok(http()
            .post(format!("{}/api/v1{path}", self.url))
            .bearer_auth(&self.key)
            .json(&body)
            .send()
            .await?
            .error_for_status()?
            .json()
            .await?)
    }

    /// Returns the job's path in the API.
    pub async fn start(&self, operation: &str, intent: Value) -> Result<String> {
        let plan = self.post("/plans", json!({"operation": operation, "intent": intent})).await?;
        let start = format!("/plans/{}/start", plan["id"].as_str().context("no plan")?);
        let job = self.post(&start, json!({"accept_warnings": true})).await;
        let job = job.with_context(|| format!("The plan has these findings: {}", plan["findings"]))?;
        Ok(format!("/jobs/{}", job["id"].as_str().context("no job")?))
    }

    /// `path` follows the API's root.
    pub async fn json(&self, path: &str) -> Result<Value> {
        Ok(serde_json::from_slice(&self.get(&format!("/api/v1{path}")).await?)?)
    }

    /// The directory of the store `vault`.
    pub fn store(&self) -> std::path::PathBuf {
        self.data.path().join(STORE)
    }

    /// Runs a plan's job until a step has ended, and cancels it. Returns the seconds of that step.
    pub async fn time_step(&self, operation: &str, intent: Value, key: &str) -> Result<f64> {
        let path = self.start(operation, intent).await?;
        let mut is_cancelled = false;
        loop {
            tokio::time::sleep(Duration::from_secs(1)).await;
            let job = self.json(&path).await?;
            let has_ended = !job["finished_at"].is_null();
            match step_seconds(&job, key) {
                Some(seconds) if has_ended => return Ok(seconds),
                Some(_) if !is_cancelled => {
                    is_cancelled = self.post(&format!("{path}/cancel"), json!({})).await.is_ok()
                }
                _ => ensure!(!has_ended, "The job stopped: {}", job["message"]),
            }
        }
    }

    pub fn database(&self) -> std::path::PathBuf {
        self.data.path().join("decant.sqlite")
    }

    pub async fn stop(&mut self) -> Result<()> {
        Ok(self.process.kill().await?)
    }

    /// Seconds from starting a new process to the answer at `path`, and that answer.
    pub async fn restart(&mut self, path: &str) -> Result<(f64, Value)> {
        self.stop().await?;
        let began = Instant::now();
        (self.process, self.url, self.key) = serve(self.data.path()).await?;
        let answer = self.api(path).await?;
        Ok((began.elapsed().as_secs_f64(), answer))
    }

    pub async fn api(&self, path: &str) -> Result<Value> {
        self.json(&format!("/clusters/bench{path}")).await
    }

    pub async fn page(&self, path: &str) -> Result<String> {
        Ok(String::from_utf8(self.get(&format!("/clusters/bench{path}")).await?)?)
    }

    pub fn peak_megabytes(&self) -> Result<f64> {
        peak_megabytes(self.process.id().unwrap_or(0))
    }

    pub async fn open(&self, path: &str) -> Result<OpenPage> {
        let page = self.page(path).await?;
        let events =
            page.split("data-events=\"").nth(1).and_then(|rest| rest.split('"').next()).context("no event stream")?;
        let events = self.request(&events.replace("&amp;", "&")).send().await?;
        Ok(OpenPage { page: self.request(&format!("/clusters/bench{path}")), events })
    }

    /// Puts more and more replicas in error, and gives the times until an open page says so, shortest first.
    pub async fn changes(&self, cluster: &Cluster, table: &Table) -> Result<[f64; 5]> {
        let view = format!("/EXTERNALVIEW/{}", table.name());
        let mut times = [0.0; 5];
        let mut page = self.open(&format!("/tables/{}", table.name())).await?;
        for errors in 2..7 {
            let placement = table.placement(errors);
            let text = format!("{errors} replicas of {} are in error", table.name());
            let began = Instant::now();
            cluster.put(&view, &placement).await?;
            while !page.next().await?.contains(&text) {}
            times[errors - 2] = began.elapsed().as_secs_f64();
        }
        cluster.put(&view, &table.placement(0)).await?;
        times.sort_by(f64::total_cmp);
        Ok(times)
    }
}

/// `None` until that step is done.
pub fn step_seconds(job: &Value, key: &str) -> Option<f64> {
    let step = job["steps"].as_array()?.iter().find(|step| step["key"] == key && step["state"] == "done")?;
    let time = |field: &str| step[field].as_str()?.parse::<DateTime<Utc>>().ok();
    Some((time("finished_at")? - time("started_at")?).as_seconds_f64())
}

/// The most memory that a process has ever had resident.
pub fn peak_megabytes(process: u32) -> Result<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).context("measuring memory needs Linux")?;
    let kibibytes =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim_end_matches("kB").trim().parse::<f64>().ok());
    Ok(kibibytes.context("no VmHWM")? * 1024.0 / 1e6)
}

/// Does what the browser's script does: on each event, asks for the page again.
pub struct OpenPage {
    page: RequestBuilder,
    events: reqwest::Response,
}

impl OpenPage {
    pub async fn next(&mut self) -> Result<String> {
        while !self.events.chunk().await?.context("the event stream ended")?.starts_with(b"data") {}
        let page = self.page.try_clone().context("the request has a body")?;
        Ok(page.send().await?.error_for_status()?.text().await?)
    }
}
