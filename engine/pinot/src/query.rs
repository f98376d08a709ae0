//! Sends a query to one of the cluster's own brokers, and accepts only an answer that is whole.

use std::time::Duration;

use decant_plan::{model::digest::Scope, secrets::mask_text};
use serde_json::{Value, json};

use crate::{
    Pinot, PinotError, Result,
    http::{Request, parse, shortened},
    sql::identifier,
};

const BROKERS_TO_TRY: usize = 3;
/// Pinot's code for a query to a broker that is disabled, or of another tenant.
const BROKER_RESOURCE_MISSING: u64 = 410;
const USUAL_TIMEOUT: Duration = Duration::from_secs(15);
/// For the broker to say that the query has timed out.
const GRACE: Duration = Duration::from_secs(5);

pub(crate) struct Query<'a> {
    /// Without its type.
    table: &'a str,
    /// As the query has it. The halves of a table can have different brokers.
    name: String,
    scope: Scope,
    sql: String,
    pub timeout: Duration,
    /// It scans many rows, and should give way to the table's users.
    pub is_heavy: bool,
}

pub(crate) struct Answer {
    pub rows: Vec<Value>,
    /// The rows that passed the filter.
    pub scanned: u64,
}

impl<'a> Query<'a> {
    /// `SELECT {select} FROM the table{rest}`.
    pub fn new(table: &'a str, scope: Scope, select: &str, rest: &str) -> Self {
        // Naming the half keeps a hybrid table's time boundary from hiding rows.
        let name = match scope {
            Scope::Stored(kind) => kind.suffixed(table),
            Scope::Ordinary => table.to_owned(),
        };
        let sql = format!("SELECT {select} FROM {}{rest}", identifier(&name));
        Self { table, name, scope, sql, timeout: USUAL_TIMEOUT, is_heavy: false }
    }

    fn request(&self, path: &[&str]) -> Request {
        // A broker may handle nulls by default. One null would then make its whole row's hash null.
        let mut options = format!("timeoutMs={};enableNullHandling=false", self.timeout.as_millis());
        if self.scope != Scope::Ordinary {
            options += ";skipUpsert=true";
        }
        if self.is_heavy {
            // A broker that keeps to one replica would never show the others.
            options += ";maxExecutionThreads=1;isSecondaryWorkload=true;useFixedReplica=false";
        }
        let body = json!({"sql": self.sql, "queryOptions": options});
        Request::post(path).only_reads().about(self.table).timeout(self.timeout + GRACE).json(body)
    }
}

impl Pinot {
    /// Tries each way to a broker until one gives a whole answer.
    pub(crate) async fn query(&self, query: &Query<'_>) -> Result<Answer> {
        self.query_until(query, |answer| answer.is_ok()).await?.map_err(PinotError::Unusable)
    }

    /// The first broker's answer, or what is wrong with it. The outer error means that none could be asked.
    pub(crate) async fn query_once(&self, query: &Query<'_>) -> Result<Result<Answer, String>> {
        self.query_until(query, |_| true).await
    }

    /// Has one broker answer a query that has next to nothing to do. The inner error is what is wrong with the answer.
    pub async fn try_broker(&self, broker: &str, table: &str) -> Result<Result<(), String>> {
        let (table, kind) = decant_plan::model::split_table_name(table);
        let query = Query::new(table, kind.map_or(Scope::Ordinary, Scope::Stored), "$segmentName", " LIMIT 1");
        let url = self.broker_url(broker).await?;
        let reply = self.ask(&url, &query.request(&["query", "sql"])).await?;
        Ok(judged(&url, reply).map(drop))
    }

    /// Asks the configured broker, then those that serve the table, then the controller, which forwards.
    /// If none is good enough, the first outcome counts.
    async fn query_until(
        &self,
        query: &Query<'_>,
        is_enough: fn(&Result<Answer, String>) -> bool,
    ) -> Result<Result<Answer, String>> {
        let direct = query.request(&["query", "sql"]);
        let mut first = None;
        if let Some(broker) = &self.connection.broker {
            match self.ask(broker, &direct).await {
                // The table's users do not ask this broker, so its answer says nothing of what they get.
                Ok(reply) if lacks_the_table(&reply) => {}
                reply => match reply.map(|reply| judged(broker, reply)) {
                    Ok(answer) if is_enough(&answer) => return Ok(answer),
                    outcome => first = Some(outcome),
                },
            }
        }
        for id in self.brokers_of(&query.name).await.unwrap_or_default().into_iter().take(BROKERS_TO_TRY) {
            let outcome = async {
                let broker = self.broker_url(&id).await?;
                Ok(judged(&broker, self.ask(&broker, &direct).await?))
            };
            match outcome.await {
                Ok(answer) if is_enough(&answer) => return Ok(answer),
                outcome => first = first.or(Some(outcome)),
            }
        }
        let controller = self.controller();
        match self.ask(controller, &query.request(&["sql"])).await.map(|reply| judged(controller, reply)) {
            Ok(answer) if is_enough(&answer) => Ok(answer),
            outcome => first.unwrap_or(outcome),
        }
    }

    async fn ask(&self, base: &str, request: &Request) -> Result<Value> {
        let reply: Value = parse(request, self.send_to(base, request).await?).await?;
        self.require_own_broker(base, reply["brokerId"].as_str()).await?;
        Ok(reply)
    }
}

fn lacks_the_table(reply: &Value) -> bool {
    reply["exceptions"][0]["errorCode"] == BROKER_RESOURCE_MISSING
}

fn judged(origin: &str, reply: Value) -> Result<Answer, String> {
    whole(reply).map_err(|problem| format!("The answer from {origin} is incomplete: {problem}"))
}

/// Pinot answers 200 even when servers failed, with whatever the others returned.
fn whole(mut reply: Value) -> Result<Answer, String> {
    if let Some(exception) = reply["exceptions"].get(0) {
        return Err(shortened(&mask_text(exception["message"].as_str().unwrap_or("an unnamed error"))));
    }
    let asked = &reply["numServersQueried"];
    let answered = &reply["numServersResponded"];
    if asked.is_null() || asked != answered {
        return Err(format!("{answered} of {asked} servers responded."));
    }
    if reply["partialResult"] == true || reply["numGroupsLimitReached"] == true {
        return Err("it reached a limit of the servers.".to_owned());
    }
    if reply["rlsFiltersApplied"] == true {
        return Err("a row-level filter hides rows from Decant's account.".to_owned());
    }
    let scanned = reply["numDocsScanned"].as_u64().unwrap_or(0);
    let rows = reply.pointer_mut("/resultTable/rows").and_then(Value::as_array_mut).map(std::mem::take);
    Ok(Answer { rows: rows.unwrap_or_default(), scanned })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stand_in::{self, StandIn};

    #[tokio::test]
    async fn a_configured_broker_of_another_tenant_is_passed_over() {
        let refusal = json!({"exceptions": [{"errorCode": 410, "message": "BrokerResourceMissingError"}]});
        let other_tenant = StandIn::with([("/query/sql", 200, refusal)]).await;
        let answer = json!({"numServersQueried": 1, "numServersResponded": 1, "resultTable": {"rows": [[5]]}});
        let serving = StandIn::with([("/query/sql", 200, answer)]).await;
        let pinot = stand_in::controller(&[serving.port]).await.client(Some(&other_tenant));
        let query = Query::new("t", Scope::Ordinary, "COUNT(*)", "");
        assert_eq!(pinot.query_once(&query).await.unwrap().unwrap().rows, [json!([5])]);
    }

    #[test]
    fn a_partial_answer_is_no_answer() {
        let with = |key: &str, value: Value| {
            let mut reply = json!({"numServersQueried": 2, "numServersResponded": 2, "resultTable": {"rows": [[5]]}});
            reply[key] = value;
            whole(reply).map(|answer| answer.rows)
        };
        assert_eq!(with("exceptions", json!([])), Ok(vec![json!([5])]));
        assert_eq!(with("numServersResponded", json!(1)), Err("1 of 2 servers responded.".to_owned()));
        assert_eq!(with("exceptions", json!([{"message": "3 unavailable"}])), Err("3 unavailable".to_owned()));
        for limit in ["partialResult", "numGroupsLimitReached", "rlsFiltersApplied"] {
            assert!(with(limit, json!(true)).is_err(), "{limit}");
        }
        assert!(whole(json!({})).is_err());
    }
}
