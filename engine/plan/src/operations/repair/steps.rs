//! Puts the remedies in order: the cheapest first, and each after those that it needs.

use serde::{Deserialize, Serialize};

use super::{Goal, Remedies, RepairDetail, SomeReplicas};
use crate::{
    key::Key,
    review::{Call, Step},
    words::{self, count},
};

/// Each text is a table with its type.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RepairStep {
    Note,
    Pause(String),
    Resume(String),
    Brokers(String),
    Restart(String),
    Commit(String),
    Records(String),
    Refill(String),
    Reset(String),
    Refetch(String),
    Discard(String),
    CatchUp(String),
    Sweep(String),
}

impl Key for RepairStep {}

pub(super) fn all(detail: &RepairDetail) -> Vec<Step> {
    let read = |request: &str| [Call::read(&detail.cluster, request)];
    let mut steps = vec![Step::new(
        RepairStep::Note,
        "Note the segments and offsets that must stay",
        read("GET /segments/{table}/zkmetadata"),
    )];
    steps.extend(detail.halves.iter().flat_map(|half| of_half(detail, half)));
    let title = match detail.goal {
        Goal::Pause => "Verify that nothing consumes, and that queries get every row",
        _ => "Verify that the concerns are gone, and that no row is lost or doubled",
    };
    steps.push(Step::verify(title, read("POST /query/sql")));
    steps
}

pub(super) fn of_half(detail: &RepairDetail, half: &Remedies) -> Vec<Step> {
    use RepairStep::*;
    let table = &half.table;
    let step = |key: fn(String) -> RepairStep, is_needed: bool, title: String, requests: &[&str]| {
        let calls = requests.iter().map(|request| Call::write(&detail.cluster, *request));
        is_needed.then(|| Step::new(key(table.clone()), title, calls))
    };
    let segments = |names: &[String]| count(names.len(), "segment");
    let replicas = |some: &[SomeReplicas]| count(some.iter().map(|one| one.servers.len()).sum::<usize>(), "replica");
    let canary = |many: usize| if many > 1 { ", one first" } else { "" };
    let resume = "POST /tables/{table}/resumeConsumption";
    let reset = "POST /segments/{table}/{segment}/reset";
    let delete = "DELETE /segments/{table}/{segment}";

    let restart = match detail.goal {
        Goal::Pause => step(
            Pause,
            true,
            format!("Pause {table}, and wait for its segments to commit"),
            &["POST /tables/{table}/pauseConsumption"],
        ),
        Goal::Resume => step(Resume, true, format!("Resume {table} where it stopped"), &[resume]),
        Goal::Repair => {
            let partitions = format!(
                "{} {}",
                words::agree(half.restarts.len(), "partition", "partitions"),
                words::list(&half.restarts)
            );
            step(
                Restart,
                !half.restarts.is_empty(),
                format!("Start consumers for {partitions} of {table}, after its last finished rows"),
                &[reset, resume],
            )
        }
    };
    let (early, late) = if half.is_keyed { (None, restart) } else { (restart, None) };
    let starts_consumers = !half.restarts.is_empty() || !half.commits.is_empty();
    let steps = [
        step(
            Brokers,
            half.assigns_brokers,
            format!("Give {table} to the brokers of its tenant"),
            &["POST /tables/{table}/rebuildBrokerResourceFromHelixTags"],
        ),
        early,
        step(
            Commit,
            !half.commits.is_empty(),
            format!(
                "Commit {} of {table}{}, so that every replica consumes the next",
                segments(&half.commits),
                canary(half.commits.len())
            ),
            &["POST /tables/{table}/forceCommit"],
        ),
        step(
            Records,
            !half.unrecorded.is_empty(),
            format!("Recreate the ZooKeeper metadata of {} of {table}", segments(&half.unrecorded)),
            &["POST /v2/segments"],
        ),
        step(
            Refill,
            !half.refills.is_empty(),
            format!(
                "Put {} of {table} back into the deep store from a replica, and read each back",
                segments(&half.refills)
            ),
            &["PUT /zk/put", "POST /v2/segments"],
        ),
        step(
            Reset,
            !half.resets.is_empty(),
            format!("Load {} of {table} again{}", replicas(&half.resets), canary(half.resets.len())),
            &[reset],
        ),
        step(
            Refetch,
            !half.refetches.is_empty(),
            format!("Replace {} of {table} by the archive, a segment at a time", replicas(&half.refetches)),
            &["POST /segments/{table}/{segment}/reload"],
        ),
        step(
            Discard,
            !half.discards.is_empty(),
            format!("Delete {} of {table} that nothing can load", segments(&half.discards)),
            &[delete],
        ),
        late,
        step(CatchUp, starts_consumers, format!("Wait until {table} has read what was waiting"), &[]),
        step(
            Sweep,
            !half.dead.is_empty(),
            format!("Remove {} of {table}, with no rows", count(half.dead.len(), "dead segment")),
            &[delete],
        ),
    ];
    steps.into_iter().flatten().collect()
}
