//! The audit log, to which entries are only ever added until they age out.

use decant_plan::words::key;
use serde_json::{Value, from_str, from_value, to_string};
use sqlx::{QueryBuilder, Row, SqlitePool, query, query_as, sqlite::SqliteRow};

use super::{Store, now_millis, time};
use crate::{Action, AuditEntry, Caller, Result, team::audit::AuditQuery};

const MOST_LETTER_GROUPS: usize = 40;

impl Store {
    pub async fn audit(
        &self,
        caller: &Caller,
        action: Action,
        clusters: &[String],
        subject: &str,
        text: &str,
    ) -> Result<()> {
        tracing::info!(
            who = caller.name,
            action = key(action),
            clusters = clusters.join(","),
            subject,
            detail = text,
            "Audit"
        );
        insert(&self.pool, caller, action, clusters, subject, text).await.map(drop)
    }

    /// Returns the entry's number.
    pub async fn audit_write(&self, caller: &Caller, cluster: &str, job: &str, call: &str) -> Result<i64> {
        insert(&self.quick, caller, Action::Wrote, &[cluster.to_owned()], job, call).await
    }

    pub async fn audit_answer(&self, number: i64, status: u16) -> Result<()> {
        query("UPDATE audit SET status = ? WHERE number = ?").bind(status).bind(number).execute(&self.quick).await?;
        Ok(())
    }

    pub async fn audit_entries(&self, wanted: &AuditQuery<'_>) -> Result<Vec<AuditEntry>> {
        let [who, cluster, text] = wanted.texts;
        let [since, until] = wanted.times.map(|at| at.map(|at| at.timestamp_millis()));
        let letters = letters_of([cluster, text].into_iter().flatten());
        let mut sql = QueryBuilder::new("SELECT audit.* FROM ");
        let number = if letters.is_empty() {
            sql.push("audit WHERE true");
            "number"
        } else {
            sql.push("audit_letters(")
                .push_bind(letters)
                .push(") CROSS JOIN audit ON number = audit_letters.rowid WHERE true");
            "audit_letters.rowid"
        };
        if let Some(who) = who {
            sql.push(" AND who = ").push_bind(who);
        }
        if let Some(action) = &wanted.action {
            sql.push(" AND action = ").push_bind(action);
        }
        if let Some(cluster) = cluster {
            sql.push(" AND EXISTS (SELECT 1 FROM json_each(audit.clusters) WHERE value = ")
                .push_bind(cluster)
                .push(" COLLATE NOCASE)");
        }
        if let Some(text) = text {
            sql.push(" AND instr(lower(audit.subject || ' ' || audit.text), lower(").push_bind(text).push("))");
        }
        let mut numbers = 0..wanted.before.unwrap_or(i64::MAX);
        if since.is_some() || until.is_some() {
            let times = since.unwrap_or(i64::MIN)..until.unwrap_or(i64::MAX);
            // The clock can be set back, so the numbers only bound the search.
            let bounds = query_as(
                "SELECT min(number), max(number) FROM audit INDEXED BY audit_by_time WHERE at >= ? AND at < ?",
            );
            let (Some(first), Some(last)): (Option<i64>, Option<i64>) =
                bounds.bind(times.start).bind(times.end).fetch_one(&self.pool).await?
            else {
                return Ok(Vec::new());
            };
            numbers = first..numbers.end.min(last + 1);
            sql.push(" AND +at >= ").push_bind(times.start).push(" AND +at < ").push_bind(times.end);
        }
        sql.push(format!(" AND {number} >= "))
            .push_bind(numbers.start)
            .push(format!(" AND {number} < "))
            .push_bind(numbers.end);
        sql.push(format!(" ORDER BY {number} DESC LIMIT ")).push_bind(wanted.limit);
        sql.build().fetch_all(&self.pool).await?.iter().map(entry).collect()
    }
}

/// The query for entries that have every three letters of these texts. It leaves out those that might be stored otherwise.
fn letters_of<'a>(texts: impl Iterator<Item = &'a str>) -> String {
    let is_plain =
        |letters: &&[u8]| letters.iter().all(|letter| letter.is_ascii_graphic() && !b"\"\\".contains(letter));
    let all = texts.flat_map(|text| text.as_bytes().windows(3).filter(is_plain).take(MOST_LETTER_GROUPS));
    Vec::from_iter(all.map(|letters| format!("\"{}\"", String::from_utf8_lossy(letters)))).join(" ")
}

async fn insert(
    pool: &SqlitePool,
    caller: &Caller,
    action: Action,
    clusters: &[String],
    subject: &str,
    text: &str,
) -> Result<i64> {
    let statement =
        query("INSERT INTO audit (at, who, door, action, clusters, subject, text) VALUES (?, ?, ?, ?, ?, ?, ?)");
    let statement = statement.bind(now_millis()).bind(&caller.name).bind(key(caller.door)).bind(key(action));
    Ok(statement.bind(to_string(clusters)?).bind(subject).bind(text).execute(pool).await?.last_insert_rowid())
}

fn entry(row: &SqliteRow) -> Result<AuditEntry> {
    Ok(AuditEntry {
        number: row.try_get("number")?,
        at: time(row.try_get("at")?),
        who: row.try_get("who")?,
        door: from_value(Value::String(row.try_get("door")?))?,
        action: from_value(Value::String(row.try_get("action")?))?,
        clusters: from_str(row.try_get("clusters")?)?,
        subject: row.try_get("subject")?,
        text: row.try_get("text")?,
        status: row.try_get("status")?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Channel, now};

    #[tokio::test]
    async fn the_index_of_letters_hides_no_entry() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&folder.path().join("db")).await.unwrap();
        let caller = Caller::system("Decant", Channel::Routine);
        let texts = ["PUT /zk/put?a=\"b\" OR NOT*", "Größe of Orders", "x"];
        for text in texts {
            store.audit(&caller, Action::Wrote, &["East".to_owned()], "job1", text).await.unwrap();
        }
        let found = async |cluster: Option<&str>, text: &str| {
            let query = AuditQuery {
                texts: [None, cluster, Some(text)],
                action: None,
                times: [None; 2],
                before: None,
                limit: 9,
            };
            Vec::from_iter(store.audit_entries(&query).await.unwrap().into_iter().map(|entry| entry.text))
        };
        for text in texts {
            let whole = Vec::from_iter(format!("job1 {text}").chars());
            for part in (1..9).flat_map(|length| whole.windows(length)).map(String::from_iter) {
                assert!(found(Some("east"), &part.to_ascii_uppercase()).await.contains(&text.to_owned()), "{part}");
            }
        }
        assert_eq!(found(None, "job1").await, [texts[2], texts[1], texts[0]]);
        assert!(found(Some("west"), "job1").await.is_empty() && found(None, "east").await.is_empty());
        store.forget_audit(now() + chrono::TimeDelta::days(1)).await.unwrap();
        assert!(found(None, "job1").await.is_empty());
    }
}
