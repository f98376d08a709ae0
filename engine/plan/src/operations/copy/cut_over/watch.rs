//! What a cut-over tells the operator while it waits.

use super::{CutOverDetail, CutOverRemedy};
use crate::{
    Time,
    finding::{Code, Finding},
    model::{TableType, split_table_name},
    picture::{Kind, Picture},
    seen::Seen,
    words,
};

/// Whether a query has the table's name as a word, with or without its type or its database.
pub fn names_table(sql: &str, table: &str) -> bool {
    let table = table.rsplit('.').next().unwrap_or(table);
    let mut words = sql.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-');
    words.any(|word| split_table_name(word).0.eq_ignore_ascii_case(table))
}

/// `last_query` is when one was last seen running on the source.
fn queries(last_query: &Seen<Option<Time>>) -> String {
    match last_query {
        Ok(Some(at)) => format!("A query on the source was last seen at {}.", at.format("%F %T UTC")),
        Ok(None) => "No query on the source has been seen. Pinot shows only those that are running, so short ones can be missed.".to_owned(),
        Err(_) => "Pinot does not say whether the source is still queried. See its brokers' logs.".to_owned(),
    }
}

pub fn move_clients(detail: &CutOverDetail, last_query: &Seen<Option<Time>>) -> Finding {
    Finding::note(Code::CutOverMoveClients, format!("Move the clients and the pushes to {}", detail.to))
        .because(queries(last_query))
        .remedy("From the next step on, the source takes in no new rows from its stream.")
        .offering(CutOverRemedy::Moved, "They have moved")
}

pub fn grace(detail: &CutOverDetail, ends: Time, last_query: &Seen<Option<Time>>, now: Time) -> Finding {
    const WAY_BACK: &str = "To go back, cancel this job. The source then goes on where it stopped.";
    if now < ends {
        let title = format!("The source stays until {}", ends.format("%F %R UTC"));
        return Finding::note(Code::CutOverGrace, title).because(queries(last_query)).remedy(WAY_BACK);
    }
    let tables = words::list(detail.tables.iter().map(|moved| &moved.table));
    Finding::note(Code::CutOverGrace, "The grace period is over")
        .because(queries(last_query))
        .remedy(WAY_BACK)
        .offering(CutOverRemedy::Drop, format!("Drop {tables} from {}", detail.from))
}

/// For each paused source whose unread messages Kafka is near dropping, has dropped, or does not tell of.
pub fn way_back(detail: &CutOverDetail, source: &Picture) -> Vec<Finding> {
    let mut findings = Vec::new();
    for moved in &detail.tables {
        let name = &moved.table;
        let concerns = source.table(&TableType::Realtime.suffixed(name)).map(|table| source.concerns_of(table));
        for concern in concerns.into_iter().flatten() {
            let finding = if concern.is(Kind::EXPIRED) {
                Finding::warning(Code::CutOverWayBack, format!("The way back to {name} has closed"))
            } else if concern.is(Kind::EXPIRING) {
                Finding::warning(Code::CutOverWayBack, format!("The way back to {name} is about to close"))
            } else if concern.is(Kind::NO_KAFKA) {
                Finding::note(
                    Code::CutOverWayBack,
                    format!("It is not known how long the way back to {name} stays open"),
                )
            } else {
                continue;
            };
            findings.push(finding.because(format!("{}. {}", concern.title, concern.detail)));
        }
    }
    findings
}

#[cfg(test)]
mod tests {
    use super::names_table;

    #[test]
    fn a_table_is_found_in_a_query_however_it_is_written() {
        for sql in ["select 1 from Orders", r#"SELECT 1 FROM "orders_REALTIME" LIMIT 1"#, "SELECT 1 FROM shop.orders;"]
        {
            assert!(names_table(sql, "shop.orders"), "{sql}");
        }
        assert!(!names_table("SELECT 1 FROM orders_b", "orders"));
    }
}
