//! Chooses the remedies for a table's consumers, and counts the messages that they would skip.

use std::collections::BTreeMap;

use super::{Remedies, Snapshot, SomeReplicas};
use crate::{
    checks::partitions::{ConsumerState, Partition},
    finding::{Checks, Code, Finding},
    model::{LlcName, StreamFacts},
    picture::Segments,
    seen::Seen,
    words::{self, count},
};

/// Where each of these partitions goes on. One that has no segment begins at 0. Absent if its record does not say.
fn starts(segments: &Segments, partitions: &[u32]) -> BTreeMap<u32, Option<u64>> {
    let all = Partition::all(segments);
    let start = |id: u32| match all.iter().find(|partition| partition.id == id).map(Partition::newest) {
        Some(newest) if newest.is_open => newest.start_offset,
        Some(newest) => newest.end_offset,
        None => Some(0),
    };
    partitions.iter().map(|id| (*id, start(*id))).collect()
}

/// The messages that Kafka has dropped from where these partitions would be read next.
pub fn skipped_messages(segments: &Segments, stream: &StreamFacts, partitions: &[u32]) -> u64 {
    let skipped =
        |(id, start): (u32, Option<u64>)| Some(stream.unconsumed.get(&id)?.log.earliest.saturating_sub(start?));
    starts(segments, partitions).into_iter().filter_map(skipped).sum()
}

/// The blocker for a job whose consumers would skip more than its plan said.
pub fn growth(accepted: u64, now: u64) -> Option<Finding> {
    (now > accepted).then(|| {
        Finding::blocker(
            Code::RepairSkips,
            format!("Kafka has dropped {} that the table has not read", count(now, "message")),
        )
        .because(format!("The plan stated {accepted}."))
        .remedy("Cancel this job and plan again, to accept the new count.")
    })
}

pub(super) fn repair(seen: &Snapshot, remedies: &mut Remedies, checks: &mut Checks) {
    let ingestion = &seen.table.ingestion;
    remedies.dead.clone_from(&ingestion.dead_segments);
    if !seen.table.consumes() {
        return;
    }
    remedies.restarts.extend(ingestion.ended.iter().chain(&ingestion.lacking));
    remedies.restarts.extend(ingestion.gave_up.iter().chain(&ingestion.in_error).map(|affected| affected.partition));
    remedies.restarts.sort_unstable();
    remedies.dead.extend(ingestion.gave_up.iter().map(|affected| affected.segment.clone()));

    // A partition that some replica still consumes is not restarted. Its replica in error is reset, and so reads its
    // segment again. One that gave up cannot be, so the segment is committed. A segment can need both.
    let can_commit = !seen.config.refuses_forced_commits();
    let mut reread = remedies.restarts.clone();
    for partition in Partition::all(seen.segments).iter().filter(|one| matches!(one.state, ConsumerState::Degraded(_)))
    {
        let segment = partition.newest().name.clone();
        let Some(at) = seen.segments.layout().names().position(&segment) else { continue };
        let servers = seen.segments.in_error(at);
        // A replica that starts again would lack those messages. After a commit it fetches its peer's rows.
        let would_skip =
            seen.stream.as_ref().is_ok_and(|stream| skipped_messages(seen.segments, stream, &[partition.id]) > 0);
        if can_commit && (would_skip || !seen.segments.switched_off(at).is_empty()) {
            remedies.commits.push(segment.clone());
        } else if !servers.is_empty() {
            reread.push(partition.id);
        }
        remedies.resets.extend((!servers.is_empty()).then_some(SomeReplicas { segment, servers }));
    }
    count_skips(seen, &reread, remedies, checks);
    checks.add(may_double(seen, &ingestion.lacking));
}

pub(super) fn resume(seen: &Snapshot, remedies: &mut Remedies, checks: &mut Checks) {
    let name = &seen.table.name;
    let Some(pause) = seen.table.pause() else {
        let title = format!("{name} is not paused");
        return checks
            .add([Finding::blocker(Code::RepairNoRemedy, title).remedy("If it does not consume, plan a repair.")]);
    };
    if let Some(reason) = pause.reason.as_ref().filter(|reason| *reason != "ADMINISTRATIVE") {
        let finding = Finding::warning(Code::ResumePausedByPinot, format!("Pinot itself has paused {name}"))
            .because(format!("Its reason is: {}.", reason.to_lowercase().replace('_', " ")))
            .remedy("Remove that reason first, or Pinot pauses the table again.");
        checks.add([finding]);
    }
    let known = Vec::from_iter(Partition::all(seen.segments).iter().map(|partition| partition.id));
    let is_read = |id: &u32| !seen.segments.ideal.paused_streams.contains(&seen.config.stream_partition(*id).0);
    let partitions = seen.stream.as_ref().map_or(known.clone(), |stream| stream.partitions.iter().copied().collect());
    remedies.restarts = partitions.into_iter().filter(is_read).collect();
    let restarts = remedies.restarts.clone();
    count_skips(seen, &restarts, remedies, checks);
    checks.add(may_double(seen, &Vec::from_iter(restarts.into_iter().filter(|id| !known.contains(id)))));
}

pub(super) fn pause(seen: &Snapshot, checks: &mut Checks) {
    let name = &seen.table.name;
    let partitions = Partition::all(seen.segments);
    let stopped =
        Vec::from_iter(partitions.iter().filter(|partition| partition.state.is_stopped()).map(Partition::text));
    let refusal = match () {
        () if seen.config.refuses_forced_commits() => Some((
            "Pinot refuses to commit its segments early, since its replicas could then differ.".to_owned(),
            "Stop the topic's producers instead.",
        )),
        () if !stopped.is_empty() => Some((format!("{}.", words::list(&stopped)), "Repair it first.")),
        () => None,
    };
    let refusal = refusal.map(|(cause, remedy)| {
        Finding::blocker(Code::PauseRefused, format!("{name} cannot be paused")).because(cause).remedy(remedy)
    });
    checks.check("Every consumer can commit what it holds", refusal);
    let margin = match &seen.stream {
        Ok(stream) => {
            let dropping = stream.unconsumed.iter().filter(|(_, unconsumed)| unconsumed.log.earliest > 0);
            let kept = dropping.map(|(id, unconsumed)| (unconsumed.log.latest - unconsumed.log.earliest, *id)).min();
            kept.map_or("It has dropped nothing from this topic yet.".to_owned(), |(kept, id)| {
                format!(
                    "It keeps about {} of partition {id}. Decant pages when unread ones are near the end of that.",
                    count(kept, "message")
                )
            })
        }
        Err(unread) => format!("Decant cannot see how much that is, and so cannot warn in time. {unread}"),
    };
    let title = "The pause must end before the stream drops what is unread";
    checks.add([Finding::note(Code::PauseMargin, title).because(margin)]);
}

fn count_skips(seen: &Snapshot, partitions: &[u32], remedies: &mut Remedies, checks: &mut Checks) {
    if partitions.is_empty() {
        return;
    }
    remedies.skipped_messages =
        seen.stream.as_ref().map_or(0, |stream| skipped_messages(seen.segments, stream, partitions));
    let skips = (remedies.skipped_messages > 0).then(|| {
        let title = format!("{} will never be read", count(remedies.skipped_messages, "message"));
        Finding::warning(Code::RepairSkips, title)
            .because(format!("Kafka has dropped them, so {} goes on after them.", seen.table.name))
            .remedy("Accept that count to go on. More are lost for as long as nothing consumes.")
    });
    let doubt = doubt(&seen.stream, &starts(seen.segments, partitions)).map(|why| {
        Finding::warning(Code::RepairStreamUnknown, format!("Consumers of {} may skip messages", seen.table.name))
            .because(why)
            .remedy("See for yourself that the stream still has them. The receipt shows any gap between segments.")
    });
    remedies.is_stream_unknown = doubt.is_some();
    checks.check("The stream still has every unread message", skips.into_iter().chain(doubt));
}

fn doubt(stream: &Seen<StreamFacts>, starts: &BTreeMap<u32, Option<u64>>) -> Option<String> {
    let stream = match stream {
        Ok(stream) => stream,
        Err(unread) => return Some(unread.reason.clone()),
    };
    starts.iter().find_map(|(id, start)| match (stream.unconsumed.get(id), start) {
        (None, _) => Some(format!("Kafka has no partition {id}.")),
        (_, None) => Some(format!("No record says where partition {id} stopped.")),
        (Some(unconsumed), Some(start)) => (*start > unconsumed.log.latest)
            .then(|| format!("Partition {id} ends before offset {start}, as when a topic has been created again.")),
    })
}

/// A task or an upload can have put a partition's rows into segments that do not name it.
fn may_double(seen: &Snapshot, from_the_start: &[u32]) -> Option<Finding> {
    let has_other_segments = seen.segments.layout().names().iter().any(|name| LlcName::parse(name).is_none());
    let is_risk = !from_the_start.is_empty()
        && !seen.config.is_keyed()
        && (has_other_segments || seen.config.tasks().next().is_some());
    is_risk.then(|| {
        Finding::warning(Code::RepairMayDouble, format!("{} may get rows twice", seen.table.name))
            .because(format!(
                "It has no segment of partition {}, which is therefore read from its start. Merged or uploaded segments may have those rows.",
                words::list(from_the_start)
            ))
            .remedy("Go on if the partition is new.")
    })
}
