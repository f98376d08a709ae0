//! Tests a connection without writing anything.

use std::time::Duration;

use decant_plan::{model::Release, receipt::Outcome, words::count};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Pinot, PinotError, Result,
    http::{Request, parse},
};

const TIMEOUT: Duration = Duration::from_secs(8);
const SERVERS_TO_TRY: usize = 5;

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
        let answers =
            futures::future::join_all(self.connection.controllers.iter().map(|url| self.ping_controller(url))).await;
        let mut lines = Vec::new();
        let mut has_stranger = false;
        // In order, so that the first that answers says which cluster is meant.
        for (url, mut answer) in self.connection.controllers.iter().zip(answers) {
            if answer.is_ok()
                && let Err(error @ PinotError::Stranger(_)) = self.require_own_controller(url).await
            {
                answer = Err(error);
            }
            has_stranger |= matches!(answer, Err(PinotError::Stranger(_)));
            lines.push(tried("Controller", answer));
        }
        if has_stranger || lines.iter().all(|line| line.outcome == Outcome::Failed) {
            return Report { usable: false, lines };
        }
        let tables = self.tables().await;
        let mut usable = tables.is_ok();
        lines.push(tried("Reading", tables.map(|tables| format!("Allowed: {}", count(tables.len(), "table")))));
        if usable {
            let (version, writing, broker, servers, zookeeper) = tokio::join!(
                self.version_line(),
                self.writing_line(),
                self.ping_broker(),
                self.servers_line(),
                self.zookeeper_line()
            );
            usable = !matches!(broker, Some(Err(PinotError::Stranger(_))));
            let unset =
                || line("Broker", Outcome::Skipped, "Not set. Queries go to the brokers that the controller names.");
            let broker = broker.map_or_else(unset, |answer| tried("Broker", answer));
            lines.extend([writing, version, broker, zookeeper, servers]);
        }
        Report { usable, lines }
    }

    async fn ping(&self, base: &str) -> Result<String> {
        match self.send_to(base, &Request::get(&["health"]).timeout(TIMEOUT)).await {
            Ok(_) => Ok(format!("{base} answers")),
            Err(error) if error.status() == Some(404) => Err(PinotError::Unusable(format!(
                "{base} answers, but not as Pinot does. Check the port and the path."
            ))),
            Err(error @ PinotError::Unreachable { .. }) => Err(self.wrong_scheme(base).await.unwrap_or(error)),
            Err(error) => Err(error),
        }
    }

    /// A port that is spoken to in the wrong way mostly just hangs up or stays silent, so the other way is tried.
    async fn wrong_scheme(&self, base: &str) -> Option<PinotError> {
        let (other, speaks) = match base.split_once("://")? {
            ("https", rest) => (format!("http://{rest}"), "plain HTTP, not TLS"),
            (_, rest) => (format!("https://{rest}"), "TLS, not plain HTTP"),
        };
        let is_spoken = match self.greet(&other).await {
            // Some gateways refuse plain HTTP on their TLS port in plain HTTP.
            Ok(status) => status != 400,
            Err(error) => crate::error::comes_from_a_tls_peer(&error),
        };
        is_spoken.then(|| PinotError::Unusable(format!("{base} speaks {speaks}. Give {other} instead.")))
    }

    async fn ping_controller(&self, base: &str) -> Result<String> {
        let answer = self.ping(base).await?;
        // Every role has a health check.
        match self.send_to(base, &Request::get(&["cluster", "info"]).timeout(TIMEOUT)).await {
            Err(error) if error.status() == Some(404) => Err(self.wrong_role(base, "controller", 9000).await),
            _ => Ok(answer),
        }
    }

    async fn wrong_role(&self, base: &str, wanted: &str, usual_port: u16) -> PinotError {
        let request = Request::get(&["appconfigs"]).timeout(TIMEOUT);
        let settings: Result<Value> = async { parse(&request, self.send_to(base, &request).await?).await }.await;
        let settings = settings.unwrap_or_default();
        let keys = Vec::from_iter(settings["pinotConfig"].as_object().into_iter().flat_map(|settings| settings.keys()));
        let roles = [
            ("controller.", "controller"),
            ("pinot.broker.", "broker"),
            ("pinot.server.", "server"),
            ("pinot.minion.", "minion"),
        ];
        // Every role also has the settings of the whole cluster, so its own are only the most.
        let share = |prefix: &str| keys.iter().filter(|key| key.starts_with(prefix)).count();
        let found = roles
            .into_iter()
            .filter(|(prefix, role)| *role != wanted && share(prefix) > 0)
            .max_by_key(|(prefix, _)| share(prefix));
        let is = found.map_or("another part of Pinot".to_owned(), |(_, role)| format!("a {role}"));
        PinotError::Stranger(format!(
            "{base} is {is}, not a {wanted}. Give a {wanted}'s address, whose port is usually {usual_port}."
        ))
    }

    /// Servers' admin ports say what no controller does, such as whether they are ready and how full their disks are.
    async fn servers_line(&self) -> Line {
        let ids = match self.live_servers().await {
            Ok(ids) if ids.is_empty() => return line("Servers", Outcome::Skipped, "None is live."),
            Ok(ids) => ids,
            Err(error) => return line("Servers", Outcome::Unknown, error.to_string()),
        };
        let tests = ids.iter().take(SERVERS_TO_TRY).map(|id| async move {
            let no_address = || PinotError::Unusable(format!("{id} has no address in its instance config."));
            self.test_admin_port(&self.advertised_url(id).await?.ok_or_else(no_address)?).await
        });
        let outcomes = futures::future::join_all(tests).await;
        let asked = outcomes.len();
        let errors = Vec::from_iter(outcomes.into_iter().filter_map(Result::err));
        let refusal = errors.iter().find(|error| matches!(error.status(), Some(401 | 403)));
        match (refusal, errors.first()) {
            (Some(error), _) => line("Servers", Outcome::Failed, format!("An admin port refuses Decant. {error}")),
            (None, Some(error)) => line("Servers", Outcome::Unknown, error.to_string()),
            (None, None) => line("Servers", Outcome::Passed, format!("Reached {}", count(asked, "admin port"))),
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
            match self.test_broker(broker).await {
                Err(error) if matches!(error.status(), Some(404 | 405)) => {
                    Err(self.wrong_role(broker, "broker", 8099).await)
                }
                tested => tested.map(|()| answer),
            }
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::stand_in::StandIn;

    #[tokio::test]
    async fn an_admin_port_that_refuses_decant_is_named() {
        let server = StandIn::with([("/appconfigs", 403, Value::Null)]).await;
        let controller = StandIn::with([
            ("/liveinstances", 200, json!({"instances": ["Server_a"]})),
            ("/cluster/info", 200, json!({"clusterName": "c"})),
            ("Server_a", 200, json!({"simpleFields": {"HELIX_HOST": "127.0.0.1", "adminPort": server.port}})),
        ]);
        let line = controller.await.client(None).servers_line().await;
        assert_eq!(line.outcome, Outcome::Failed);
        assert!(line.detail.contains(&format!("{} answered 403", server.url())), "{line:?}");
    }
}
