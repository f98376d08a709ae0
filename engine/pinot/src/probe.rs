//! Tests a connection without writing anything.

use std::time::Duration;

use decant_plan::{model::Release, receipt::Outcome, words::count};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Pinot, PinotError, Result, http::Request};

const TIMEOUT: Duration = Duration::from_secs(8);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    /// A controller answers and lets us read tables, and no address is another cluster's. Everything else is optional.
    pub usable: bool,
    pub lines: Vec<Line>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Line {
    pub subject: String,
    pub outcome: Outcome,
    pub detail: String,
}

fn line(subject: &str, outcome: Outcome, detail: impl Into<String>) -> Line {
    Line { subject: subject.to_owned(), outcome, detail: detail.into() }
}

fn tried(subject: &str, result: Result<String>) -> Line {
    result.map_or_else(
        |error| line(subject, Outcome::Failed, error.to_string()),
        |detail| line(subject, Outcome::Passed, detail),
    )
}

impl Pinot {
    pub async fn probe(&self) -> Report {
        let answers = futures::future::join_all(self.connection.controllers.iter().map(|url| self.ping(url))).await;
        let mut lines = Vec::new();
        let mut has_stranger = false;
        // In order, so that the first that answers says which cluster is meant.
        for (url, mut answer) in self.connection.controllers.iter().zip(answers) {
            if answer.is_ok()
                && let Err(error @ PinotError::Stranger(_)) = self.require_own_controller(url).await
            {
                has_stranger = true;
                answer = Err(error);
            }
            lines.push(tried("Controller", answer));
        }
        if has_stranger || lines.iter().all(|line| line.outcome == Outcome::Failed) {
            return Report { usable: false, lines };
        }
        let tables = self.tables().await;
        let mut usable = tables.is_ok();
        lines.push(tried("Reading", tables.map(|tables| format!("Allowed: {}", count(tables.len(), "table")))));
        if usable {
            let (version, writing, broker, zookeeper) =
                tokio::join!(self.version_line(), self.writing_line(), self.ping_broker(), self.zookeeper_line());
            usable = !matches!(broker, Some(Err(PinotError::Stranger(_))));
            let unset =
                || line("Broker", Outcome::Skipped, "Not set. Queries go to the brokers that the controller names.");
            let broker = broker.map_or_else(unset, |answer| tried("Broker", answer));
            lines.extend([writing, version, broker, zookeeper]);
        }
        Report { usable, lines }
    }

    async fn ping(&self, base: &str) -> Result<String> {
        match self.send_to(base, &Request::get(&["health"]).timeout(TIMEOUT)).await {
            Ok(_) => Ok(format!("{base} answers")),
            Err(error) if error.status() == Some(404) => Err(PinotError::Unusable(format!(
                "{base} answers, but not as Pinot does. Check the port and the path."
            ))),
            Err(error) => Err(error),
        }
    }

    async fn version_line(&self) -> Line {
        let version = match self.version().await {
            Ok(Some(version)) => version,
            Ok(None) => return line("Version", Outcome::Unknown, "The controller does not say"),
            Err(error) => return line("Version", Outcome::Unknown, error.to_string()),
        };
        if Release::parse(&version).is_some_and(Release::is_supported) {
            line("Version", Outcome::Passed, format!("Pinot {version}"))
        } else {
            line(
                "Version",
                Outcome::Failed,
                format!("Pinot {version}. Decant is made for 1.3 and later, so operations may fail."),
            )
        }
    }

    async fn writing_line(&self) -> Line {
        match self.may_create_table("any").await {
            Ok(true) => line("Writing", Outcome::Passed, "Allowed"),
            Ok(false) => line(
                "Writing",
                Outcome::Skipped,
                "Not allowed on every table. This cluster can still be the source of a copy.",
            ),
            Err(error) => line("Writing", Outcome::Unknown, error.to_string()),
        }
    }

    async fn ping_broker(&self) -> Option<Result<String>> {
        let broker = self.connection.broker.as_ref()?;
        let tested = async {
            let answer = self.ping(broker).await?;
            self.test_broker(broker).await.map(|()| answer)
        };
        Some(tested.await)
    }

    async fn zookeeper_line(&self) -> Line {
        let Some(access) = &self.connection.zookeeper else {
            return line("ZooKeeper", Outcome::Skipped, "Not set. Decant reads through the controller.");
        };
        let found = async {
            let name = self.helix_name().await?;
            self.zookeeper(&name).await?;
            Ok(format!("{} holds the cluster {name}", access.address))
        };
        tried("ZooKeeper", found.await)
    }
}
