//! The scenarios, and the ways of judging and meddling that they share.

pub mod comparisons;
pub mod copies;
pub mod moves;
pub mod refreshes;
pub mod repairs;
pub mod restarts;
pub mod snapshots;

use std::{collections::BTreeMap, fmt::Debug};

use decant_live::{Cluster, Lab, Sample, eventually};
use serde_json::{Value, json};

use super::scenario::Verdict;

const SMALL: &str = "--days 3 --rows-per-day 100";

/// The count of rows and the sum of `amount`, for each segment.
type Answers = BTreeMap<String, [i64; 2]>;

fn same<T: PartialEq + Debug>(what: &str, found: T, expected: T) -> Verdict {
    if found == expected { Ok(()) } else { Err(format!("{what}: {found:?}, where {expected:?} is right")) }
}

async fn answers(cluster: &Cluster, table: &str) -> Result<Answers, String> {
    let sql = format!("SELECT $segmentName, COUNT(*), SUM(amount) FROM {table} GROUP BY $segmentName LIMIT 100");
    let rows = cluster.query(&sql).await.map_err(|error| error.to_string())?;
    let mut answers = Answers::new();
    for row in rows.as_array().into_iter().flatten() {
        answers.insert(row[0].as_str().unwrap().to_owned(), [1, 2].map(|cell| row[cell].as_f64().unwrap() as i64));
    }
    Ok(answers)
}

/// The answers of an offline table, once they add up to so many rows.
async fn answers_of_rows(cluster: &Cluster, table: &str, rows: i64) -> Answers {
    eventually(&format!("{table} has {rows} rows"), async || {
        let answers = answers(cluster, table).await?;
        same("The rows", answers.values().map(|[count, _]| count).sum(), rows).map(|()| answers)
    })
    .await
}

/// A replica that is being moved or replaced can be missing from one answer, so this asks again for a while.
async fn still_answers(cluster: &Cluster, table: &str, expected: &Answers) -> Verdict {
    let mut verdict = Ok(());
    for _ in 0..20 {
        verdict = answers(cluster, table).await.and_then(|found| same("The answers", &found, expected));
        if verdict.is_ok() {
            break;
        }
        tokio::time::sleep(std::time::Duration::from_millis(500)).await;
    }
    verdict
}

async fn delete_first_segment(cluster: &Cluster, table: &str, half: &str) {
    let segment = &cluster.segment_names(table, half).await[0];
    cluster.send(reqwest::Method::DELETE, &format!("/segments/{table}_{half}/{segment}?retention=0d"), None).await;
}

/// Pushes a segment of 10 rows, whose name starts with `local`.
async fn push_local_segment(lab: &Lab, cluster: &str, table: &Sample) {
    lab.run(&format!("push {table} --cluster {cluster} --days 1 --rows-per-day 10 --prefix local")).await;
}

/// Somebody else's edit of a table's config, which no job may overwrite.
#[derive(Default)]
struct ColleaguesEdit {
    is_made: bool,
}

impl ColleaguesEdit {
    const CAUSES: &[&str] = &["changed", "timeoutMs"];

    async fn make(&mut self, cluster: &Cluster, table: &str, half: &str) {
        cluster.edit_config(table, half, |config| config["query"] = json!({"timeoutMs": 54_321})).await;
        self.is_made = true;
    }

    async fn is_kept(&self, cluster: &Cluster, table: &str, half: &str) -> Verdict {
        if !self.is_made {
            return Ok(());
        }
        let configs = cluster.get(&format!("/tables/{table}")).await;
        same("A colleague's timeout", &configs[half]["query"]["timeoutMs"], &json!(54_321))
    }
}

/// Edits a record behind the controller's back.
async fn edit_znode(lab: &Lab, path: &str, edit: impl FnOnce(&mut Value)) {
    let zookeeper = lab.zookeeper().await;
    let mut record = serde_json::from_slice(&zookeeper.get_data(path).await.unwrap().0).unwrap();
    edit(&mut record);
    zookeeper.set_data(path, record.to_string().as_bytes(), None).await.unwrap();
}
