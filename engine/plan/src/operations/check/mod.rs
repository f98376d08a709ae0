//! Plans a check of a table's archives and replicas. Its only step is its verification.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    checks::answers::Scan,
    model::Amount,
    review::{Call, Planned, Review, Step},
    words::count,
};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CheckIntent {
    pub cluster: String,
    /// Without its type, it means both halves of a hybrid table.
    pub table: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckDetail {
    pub cluster: String,
    /// With their types.
    pub tables: Vec<String>,
    /// Of the finished segments.
    pub amount: Amount,
}

pub fn plan(name: &str, detail: CheckDetail) -> Planned<CheckDetail> {
    let CheckDetail { cluster, amount, .. } = &detail;
    let title = format!(
        "Read {} to their end, and digest each replica of {}",
        count(amount.segments, "archive"),
        Scan { rows: amount.rows }.whole_text()
    );
    let calls = ["GET /segments/{table}/{segment}", "POST /query/sql"].map(|request| Call::read(cluster, request));
    let review = Review {
        title: format!("Check {name} on {cluster}"),
        clusters: vec![cluster.clone()],
        steps: vec![Step::verify(title, calls)],
        ..Review::default()
    };
    Planned { review, detail, assumptions: Vec::new() }
}
