//! Plans a comparison that runs as a job. Its only step is its verification.

use serde::{Deserialize, Serialize};

use crate::{
    checks::{
        answers::Scan,
        compare::{Bucket, Comparison, Verdict},
    },
    receipt::{Check, Outcome},
    review::{Call, Planned, Review, Step},
};

/// Of both tables together. More take longer than a page should wait.
const ROWS_OF_A_QUICK_ONE: u64 = 20_000_000;

/// Of each pair, the first is about the request's `from` and the second about its `to`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CompareDetail {
    pub clusters: [String; 2],
    pub tables: [String; 2],
    pub by: Bucket,
    /// In finished segments.
    pub rows: [u64; 2],
}

impl CompareDetail {
    pub fn is_long(&self) -> bool {
        self.rows.iter().sum::<u64>() > ROWS_OF_A_QUICK_ONE
    }

    pub fn label(&self, side: usize) -> String {
        format!("{} on {}", self.tables[side], self.clusters[side])
    }
}

pub fn plan(detail: CompareDetail) -> Planned<CompareDetail> {
    let mut clusters = detail.clusters.to_vec();
    clusters.dedup();
    let scan = Scan { rows: detail.rows.iter().sum() };
    let calls = clusters.iter().map(|cluster| Call::read(cluster, "POST /query/sql"));
    let review = Review {
        title: format!("Compare {} with {}", detail.label(0), detail.label(1)),
        steps: vec![Step::verify(
            format!("Digest {}, and find those that differ. If none does, digest every replica", scan.whole_text()),
            calls,
        )],
        clusters,
        ..Review::default()
    };
    Planned { review, detail, assumptions: Vec::new() }
}

pub fn check(found: &Comparison) -> Check {
    let outcome = match found.verdict {
        Verdict::Same | Verdict::Arriving => Outcome::Passed,
        Verdict::Different => Outcome::Failed,
        Verdict::Unknown => Outcome::Unknown,
    };
    Check::that("Answers", "The same rows in both").is(outcome, &found.summary)
}
