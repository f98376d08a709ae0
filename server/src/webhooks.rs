//! Delivers alerts to a webhook, in order and at least once. Its URL is a secret, so only its name is logged.

use std::{sync::Arc, time::Duration};

use aws_lc_rs::hmac;
use backon::{ExponentialBuilder, Retryable};
use decant_app::{Console, paths};
use decant_jobs::{ALERT_LIFETIME, Alert, AlertKind, AlertSubject, now};
use decant_plan::{address::tidy, picture::Severity, words};
use reqwest::{StatusCode, Url, header};
use serde_json::{Value, json};

use crate::{outbound, settings::Webhook, web::Metrics};

const EVENTS: [(AlertKind, &str); 7] = [
    (AlertKind::ApprovalWanted, "Approval wanted"),
    (AlertKind::Stalled, "Stalled"),
    (AlertKind::Failed, "Failed"),
    (AlertKind::Unverified, "Unverified"),
    (AlertKind::Verified, "Verified"),
    (AlertKind::ConcernOpened, "Opened"),
    (AlertKind::ConcernCleared, "Cleared"),
];
const TIMEOUT: Duration = Duration::from_secs(15);
const LONGEST_WAIT: Duration = Duration::from_secs(300);

pub struct Sender {
    name: String,
    url: Url,
    for_slack: bool,
    key: Option<hmac::Key>,
    /// All, if it is empty.
    events: Vec<AlertKind>,
    /// It gets no incident that is less serious.
    severity: Severity,
    http: reqwest::Client,
}

enum Undelivered {
    /// The receiver will never take this alert, which must not hold up the next.
    Rejected(String),
    Failed(String),
}

impl Sender {
    pub fn new(name: &str, webhook: Webhook) -> Result<Self, String> {
        let url = Url::parse(tidy(&webhook.url)).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or("Give it a url that starts with https:// or http://.")?;
        let event = |text: &String| {
            let known = EVENTS.map(|(kind, _)| kind);
            let found = known.into_iter().find(|kind| words::key(*kind).eq_ignore_ascii_case(tidy(text)));
            found.ok_or_else(|| format!("The events are {}.", known.map(words::key).join(", ")))
        };
        Ok(Self {
            name: name.to_owned(),
            for_slack: match webhook.format.map(|format| tidy(&format).to_ascii_lowercase()).as_deref() {
                None | Some("json") => false,
                Some("slack") => true,
                Some(_) => return Err("Its format is json or slack.".to_owned()),
            },
            key: webhook.secret.map(|secret| hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes())),
            events: webhook.events.iter().map(event).collect::<Result<_, _>>()?,
            severity: match webhook.severity.map(|severity| tidy(&severity).to_ascii_lowercase()).as_deref() {
                None | Some("warning") => Severity::Warning,
                Some("critical") => Severity::Critical,
                Some(_) => return Err("Its severity is warning or critical.".to_owned()),
            },
            http: outbound::client(url.as_str(), outbound::AGENT, TIMEOUT).map_err(|error| outbound::cause(&error))?,
            url,
        })
    }

    pub async fn run(self, console: Console, metrics: Arc<Metrics>) {
        let deliver_all = async {
            loop {
                if let Err(error) = self.deliver_next(&console, &metrics).await {
                    tracing::warn!(webhook = self.name, "Alerts cannot be read. {error}");
                    tokio::time::sleep(TIMEOUT).await;
                }
            }
        };
        tokio::select! {
            () = console.engine.closing() => {}
            () = deliver_all => {}
        }
    }

    async fn deliver_next(&self, console: &Console, metrics: &Metrics) -> decant_jobs::Result<()> {
        let (number, alert) = console.engine.next_alert(&self.name).await?;
        let link = console.url(&match &alert.subject {
            AlertSubject::Plan { job: Some(job), .. } => paths::job(job),
            AlertSubject::Plan { plan, .. } => paths::plan(plan),
            AlertSubject::Incident { incident, .. } => paths::incident(incident),
        });
        let body = if self.for_slack { slack_message(&alert, &link) } else { document(&alert, &link) }.to_string();
        let is_fresh = || now() - alert.at < ALERT_LIFETIME;
        if is_fresh() && self.wants(&alert) {
            let attempt = || async {
                let outcome = self.send(&body).await;
                metrics.count_delivery(&self.name, outcome.is_ok());
                outcome.inspect_err(|undelivered| self.log(&alert, undelivered))
            };
            let pauses = ExponentialBuilder::new().with_max_delay(LONGEST_WAIT).without_max_times();
            // Each failure is in the log already.
            _ = attempt.retry(pauses).when(|why| matches!(why, Undelivered::Failed(_)) && is_fresh()).await;
        }
        console.engine.finish_alert(&self.name, number).await
    }

    fn wants(&self, alert: &Alert) -> bool {
        let is_too_mild = matches!(alert.subject, AlertSubject::Incident { severity, .. } if severity > self.severity);
        !is_too_mild && (self.events.is_empty() || self.events.contains(&alert.event))
    }

    fn log(&self, alert: &Alert, undelivered: &Undelivered) {
        match undelivered {
            Undelivered::Rejected(why) => {
                tracing::warn!(webhook = self.name, alert = alert.id, "An alert was rejected: {why}");
            }
            Undelivered::Failed(why) => {
                tracing::warn!(webhook = self.name, alert = alert.id, "An alert will be sent again: {why}");
            }
        }
    }

    async fn send(&self, body: &str) -> Result<(), Undelivered> {
        let mut request = self.http.post(self.url.clone()).header(header::CONTENT_TYPE, "application/json");
        if let Some(key) = &self.key {
            request = request
                .header("x-decant-signature", format!("sha256={}", hex::encode(hmac::sign(key, body.as_bytes()))));
        }
        match request.body(body.to_owned()).send().await.map(|response| response.status()) {
            Ok(status) if status.is_success() => Ok(()),
            Ok(
                status @ (StatusCode::BAD_REQUEST | StatusCode::PAYLOAD_TOO_LARGE | StatusCode::UNPROCESSABLE_ENTITY),
            ) => Err(Undelivered::Rejected(status.to_string())),
            Ok(status) => Err(Undelivered::Failed(status.to_string())),
            Err(error) => Err(Undelivered::Failed(outbound::cause(&error.without_url()))),
        }
    }
}

fn document(alert: &Alert, link: &str) -> Value {
    let mut document = json!(alert);
    document["url"] = link.into();
    document
}

/// Escaped, so that no name can mention a channel or make a link.
fn slack_message(alert: &Alert, link: &str) -> Value {
    let plain = |text: &str| text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let event = EVENTS.iter().find(|(kind, _)| *kind == alert.event).map_or("", |(_, label)| label);
    let event = match (&alert.subject, alert.event) {
        (AlertSubject::Plan { .. }, _) => event.to_owned(),
        (AlertSubject::Incident { severity, .. }, AlertKind::ConcernOpened) => {
            format!("{} on {}", words::capitalised(&words::key(severity)), plain(&alert.clusters.join(", ")))
        }
        (AlertSubject::Incident { .. }, _) => format!("{event} on {}", plain(&alert.clusters.join(", "))),
    };
    let message = alert.message.as_deref().map(|message| format!("\n{}", plain(message))).unwrap_or_default();
    json!({"text": format!("*{event}:* <{link}|{}>{message}", plain(&alert.title))})
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_mention_a_channel() {
        let alert = json!({
            "id": "a", "event": "stalled", "at": now(), "title": "Copy a>b", "operation": "copy", "clusters": [],
            "plan": "p", "message": "<!channel> & more",
        });
        let message = slack_message(&serde_json::from_value(alert).unwrap(), "https://decant.example/jobs/j");
        assert_eq!(
            message["text"],
            "*Stalled:* <https://decant.example/jobs/j|Copy a&gt;b>\n&lt;!channel&gt; &amp; more"
        );
    }
}
