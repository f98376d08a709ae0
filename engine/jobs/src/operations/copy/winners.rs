//! Compares the current rows of an upsert or dedup table with its copy's, while both go on consuming.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Mutex,
    time::Duration,
};

use decant_pinot::Pinot;
use decant_plan::{
    model::{Definition, TableConfig},
    operations::copy::verify::{self, Winners},
    receipt::{Check, Outcome},
    seen::{Seen, Unread},
};

use super::run::CopyRun;
use crate::Result;

/// The looks are counted and not timed, since on a large table one can take many seconds.
const LOOKS: usize = 8;
const LONGEST: Duration = Duration::from_secs(30 * 60);

/// The totals of both sides, from a moment when they had read equally far and neither was gaining rows.
#[derive(Clone, PartialEq)]
struct StillMoment {
    stored_rows: (Winners, Winners),
    totals: (Winners, Winners),
}

pub(super) async fn check(run: &CopyRun<'_>, planned: &Definition, config: &TableConfig) -> Check {
    let metrics = &numeric_metrics(planned);
    let judge = |totals: Seen<Option<(Winners, Winners)>>| verify::winners(&totals, config.is_upsert());
    let looks = &Mutex::new(Vec::new());
    let look = || async move {
        let seen = still_moment(run, metrics, config).await.map_err(Unread::from);
        let check = judge(seen.clone().map(|moment| moment.map(|moment| moment.totals)));
        looks.lock().expect("no look panics").push(seen);
        Ok(check)
    };
    let is_decided =
        |check: &Check| check.outcome == Outcome::Passed || looks.lock().expect("no look panics").len() >= LOOKS;
    match run.job.settle(LONGEST, look, is_decided).await {
        Ok(check) if check.outcome == Outcome::Passed => check,
        _ => judge(lasting_difference(&looks.lock().expect("no look panics"))),
    }
}

/// What to make of looks of which none found the two sides equal.
fn lasting_difference(looks: &[Seen<Option<StillMoment>>]) -> Seen<Option<(Winners, Winners)>> {
    // During a commit, a broker can lack a whole replica group for a moment.
    let failures: Vec<&Unread> = looks.iter().filter_map(|look| look.as_ref().err()).collect();
    if failures.len() * 2 > looks.len() {
        return Err(failures[0].clone());
    }
    // Replicas lag each other by a row or two, so a difference counts only if it stands still.
    let moments: Vec<&StillMoment> = looks.iter().flatten().flatten().collect();
    let repeated = moments.windows(2).find(|pair| pair[0] == pair[1]);
    Ok(repeated.map(|pair| pair[0].totals.clone()))
}

fn numeric_metrics(definition: &Definition) -> Vec<&str> {
    let metrics = definition.schema["metricFieldSpecs"].as_array().into_iter().flatten();
    let numeric =
        metrics.filter(|metric| matches!(metric["dataType"].as_str(), Some("INT" | "LONG" | "FLOAT" | "DOUBLE")));
    numeric.filter_map(|metric| metric["name"].as_str()).collect()
}

async fn still_moment(run: &CopyRun<'_>, metrics: &[&str], config: &TableConfig) -> Result<Option<StillMoment>> {
    let stored_rows = totals(run, &[], true).await?;
    let is_level = stored_rows.0 == stored_rows.1 || at_same_offsets(run, config).await;
    let current = totals(run, metrics, false).await?;
    let stood_still = totals(run, &[], true).await? == stored_rows;
    Ok((is_level && stood_still).then_some(StillMoment { stored_rows, totals: current }))
}

/// The source's, then the target's.
async fn totals(run: &CopyRun<'_>, metrics: &[&str], with_superseded: bool) -> Result<(Winners, Winners)> {
    Ok(tokio::try_join!(
        run.source.totals(&run.intent.table, metrics, with_superseded),
        run.target.totals(run.name(), metrics, with_superseded)
    )?)
}

/// Whether every replica on both sides has read each partition equally far.
async fn at_same_offsets(run: &CopyRun<'_>, config: &TableConfig) -> bool {
    let (source, target) =
        tokio::join!(offsets(&run.source, &run.intent.table, config), offsets(&run.target, run.name(), config));
    source.is_some() && source == target
}

/// Each partition's offset, if all its replicas report the same one.
async fn offsets(pinot: &Pinot, table: &str, config: &TableConfig) -> Option<BTreeMap<u32, u64>> {
    let mut reported = BTreeSet::new();
    for position in pinot.positions_of(table, config).await.ok()? {
        reported.insert((position.partition, position.offset?));
    }
    let by_partition: BTreeMap<u32, u64> = reported.iter().copied().collect();
    (!reported.is_empty() && by_partition.len() == reported.len()).then_some(by_partition)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_difference_counts_once_it_stands_still_and_mostly_failed_looks_are_unknown() {
        let moment = |stored: f64| {
            Ok(Some(StillMoment { stored_rows: (vec![stored], vec![stored]), totals: (vec![5.0], vec![6.0]) }))
        };
        let failed = || Err(Unread::because("no answer"));
        assert_eq!(lasting_difference(&[moment(7.0), moment(8.0), Ok(None)]), Ok(None));
        assert_eq!(lasting_difference(&[moment(7.0), failed(), moment(7.0)]), Ok(Some((vec![5.0], vec![6.0]))));
        assert!(lasting_difference(&[failed(), moment(7.0), failed()]).is_err());
    }
}
