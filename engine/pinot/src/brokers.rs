//! Which brokers serve a table, and which servers each of them sends its queries to.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use decant_plan::checks::instances::Picks;
use futures::future::{join_all, try_join_all};
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::{
    Pinot, PinotError, Result,
    addresses::Scheme,
    error::optional,
    http::{Request, parse},
    sql::identifier,
};

const TIMEOUT: Duration = Duration::from_secs(10);
const SELECTOR: &str = "pinot.broker.adaptive.server.selector.type";

/// A call to a broker shows one choice of replicas, so each is asked until it has shown all of `sought`.
pub struct RoutingQuestion<'a> {
    /// With its type.
    pub table: &'a str,
    pub sought: &'a BTreeSet<String>,
    /// The most calls to one broker.
    pub calls: usize,
}

impl Pinot {
    /// The ids of those that have the table online in brokerResource's external view. Tags would say too much: a
    /// disabled broker keeps its tag, and a retagged one keeps its tables.
    pub(crate) async fn brokers_of(&self, table: &str) -> Result<Vec<String>> {
        self.fetch(Request::get(&["tables", table, "livebrokers"]).about(table)).await
    }

    pub(crate) async fn broker_url(&self, id: &str) -> Result<String> {
        let url = self.advertised_url(id).await?;
        let url = url.ok_or_else(|| PinotError::Unusable(format!("{id} has no address in its instance config.")))?;
        // A broker saves its TLS port only along with another change, so one that kept its port may still look plain.
        if self.scheme() == Scheme::Tls && url.starts_with("http:") && self.greet(&url).await.is_err() {
            return Ok(url.replacen("http:", "https:", 1));
        }
        Ok(url)
    }

    /// What each broker of a table picks. There is at least one.
    pub async fn routing(&self, question: &RoutingQuestion<'_>) -> Result<Vec<Picks>> {
        let ids = self.brokers_of(question.table).await?;
        let urls = try_join_all(ids.iter().map(|id| self.broker_url(id))).await?;
        let answers = join_all(urls.iter().map(|url| self.picks_of(url, question))).await;
        let reaches_none = answers.iter().all(Result::is_err);
        let answers = match (answers.into_iter().collect::<Result<Vec<_>>>(), &self.connection.broker) {
            // That address is set where the advertised ones are out of reach. It cannot speak for one that is silent.
            (Err(unreachable @ PinotError::Unreachable { .. }), Some(only)) if reaches_none => {
                vec![Some(self.picks_of(only, question).await?.ok_or(unreachable)?)]
            }
            (answers, _) => answers?,
        };
        let picks: Vec<Picks> = answers.into_iter().flatten().collect();
        if picks.is_empty() {
            return Err(PinotError::Unusable(format!("No broker serves {}.", question.table)));
        }
        Ok(picks)
    }

    /// `None` if the broker does not serve the table.
    async fn picks_of(&self, broker: &str, question: &RoutingQuestion<'_>) -> Result<Option<Picks>> {
        // The table or the broker may be set to keep to one replica. Only a query can switch that off.
        let query = format!("SELECT * FROM {} OPTION(useFixedReplica=false)", identifier(question.table));
        let request = Request::get(&["debug", "routingTable", "sql"]).query("query", query);
        let request = request.about(question.table).timeout(TIMEOUT);
        let mut servers = BTreeSet::new();
        for _ in 0..question.calls {
            let Some(reply) = optional(self.send_to(broker, &request).await)? else { return Ok(None) };
            servers.extend(parse::<BTreeMap<String, IgnoredAny>>(&request, reply).await?.into_keys());
            if servers.is_superset(question.sought) {
                return Ok(Some(Picks { servers, is_adaptive: false }));
            }
        }
        Ok(Some(Picks { servers, is_adaptive: self.is_adaptive(broker).await? }))
    }

    async fn is_adaptive(&self, broker: &str) -> Result<bool> {
        let request = Request::get(&["appconfigs"]).timeout(TIMEOUT);
        let settings: Value = match self.send_to(broker, &request).await {
            // Then it is taken to rotate, as Pinot does by default.
            Err(error) if matches!(error.status(), Some(401 | 403 | 404)) => return Ok(false),
            reply => parse(&request, reply?).await?,
        };
        Ok(settings["pinotConfig"][SELECTOR].as_str().is_some_and(|kind| !kind.eq_ignore_ascii_case("NO_OP")))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::stand_in::{self, StandIn};

    async fn broker_that_picks_a(selector: &str) -> StandIn {
        let settings = json!({"pinotConfig": {SELECTOR: selector}});
        StandIn::with([("/debug/routingTable/sql", 200, json!({"a": ["segment"]})), ("/appconfigs", 200, settings)])
            .await
    }

    async fn routing(pinot: &Pinot) -> Result<Vec<Picks>> {
        let sought = BTreeSet::from(["a".to_owned(), "b".to_owned()]);
        pinot.routing(&RoutingQuestion { table: "t_OFFLINE", sought: &sought, calls: 2 }).await
    }

    #[tokio::test]
    async fn an_adaptive_broker_is_known_as_one_and_a_broker_without_the_table_is_left_out() {
        let brokers =
            [broker_that_picks_a("no_op").await, broker_that_picks_a("HYBRID").await, StandIn::with([]).await];
        let controller = stand_in::controller(&brokers.each_ref().map(|broker| broker.port)).await;
        let picks = routing(&controller.client(None)).await.unwrap();
        assert_eq!(Vec::from_iter(picks.iter().map(|picks| picks.is_adaptive)), [false, true]);
        assert!(brokers[0].requests()[0].line.contains("useFixedReplica%3Dfalse"));
    }

    #[tokio::test]
    async fn a_configured_broker_of_another_tenant_says_nothing_of_routing() {
        let other_tenant = StandIn::with([]).await;
        let out_of_reach = stand_in::ClosedPort::new();
        let controller = stand_in::controller(&[out_of_reach.port]).await;
        let error = routing(&controller.client(Some(&other_tenant))).await.unwrap_err();
        assert!(error.to_string().contains("connection refused"), "{error}");
        assert_eq!(routing(&controller.client(Some(&broker_that_picks_a("NO_OP").await))).await.unwrap().len(), 1);
    }
}
