//! Chooses the remedies for a table's brokers, records, archives and replicas.

use std::collections::HashMap;

use super::{Remedies, Snapshot, SomeReplicas};
use crate::{
    finding::{Checks, Code, Finding},
    model::{Fault, ReplicaState},
    picture::Kind,
    words::{agree, count},
};

/// What is known against one segment.
#[derive(Default, Clone, Copy)]
struct Case<'a> {
    has_bad_archive: bool,
    has_unread_archive: bool,
    /// The odd servers, and their surplus of rows.
    odd: Option<(&'a [String], u64)>,
}

fn cases<'a>(seen: &'a Snapshot) -> HashMap<&'a str, Case<'a>> {
    let mut cases = HashMap::<&str, Case>::new();
    for found in &seen.examination.faults {
        let case = cases.entry(&found.segment).or_default();
        match &found.fault {
            Fault::BadArchive { .. } => case.has_bad_archive = true,
            Fault::OddReplicas { servers, surplus_rows } => case.odd = Some((servers, *surplus_rows)),
            Fault::OddWinners => {}
        }
    }
    for (segment, _) in &seen.examination.unread_archives {
        cases.entry(segment).or_default().has_unread_archive = true;
    }
    cases
}

pub(super) fn repair(seen: &Snapshot, may_discard: bool, remedies: &mut Remedies, checks: &mut Checks) {
    let segments = seen.segments;
    let layout = segments.layout();
    let concerns = seen.picture.concerns_of(seen.table);
    remedies.assigns_brokers = concerns.iter().any(|concern| concern.is(Kind::NO_BROKER) && concern.repairable);

    let cases = cases(seen);
    let mut unrecoverable = Vec::new();
    for at in (0..segments.len()).filter(|at| !segments.is_open(*at)) {
        let segment = segments.name(at).to_owned();
        let case = cases.get(&*segment).copied().unwrap_or_default();
        let in_error = segments.in_error(at);
        let has_copy = segments.serving(at) > 0;
        let has_no_source = match case.odd {
            // Only the archive can say which replica is right.
            Some(_) => case.has_bad_archive || case.has_unread_archive,
            None => case.has_bad_archive && !has_copy,
        };
        if has_no_source {
            // A server that is down may still have it.
            let is_nowhere = in_error.len() == layout.replicas(at).len();
            match segments.facts(at).and_then(|facts| facts.rows.count()).filter(|_| may_discard && is_nowhere) {
                Some(rows) => {
                    remedies.discarded_rows += rows;
                    remedies.discards.push(segment);
                }
                None => unrecoverable.push(segment),
            }
            continue;
        }
        if segments.lacks_record(at) && has_copy {
            remedies.unrecorded.push(segment.clone());
        } else if case.has_bad_archive {
            remedies.refills.push(segment.clone());
        }
        if let Some((odd, surplus_rows)) = case.odd {
            let online = layout
                .replicas(at)
                .iter()
                .filter(|replica| segments.state_in_view(at, **replica) == Some(ReplicaState::Online));
            let servers = online
                .map(|replica| layout.server(*replica).to_owned())
                .filter(|id| odd.is_empty() || odd.contains(id));
            remedies.refetches.push(SomeReplicas { segment: segment.clone(), servers: servers.collect() });
            remedies.surplus_rows += surplus_rows;
            remedies.discarded_rows += surplus_rows;
        }
        remedies.resets.extend((!in_error.is_empty()).then_some(SomeReplicas { segment, servers: in_error }));
    }
    checks.add(
        [
            unrecovered(seen, unrecoverable),
            replacements(remedies),
            discards(remedies),
            odd_winners(seen),
            unchecked(seen),
        ]
        .into_iter()
        .flatten(),
    );
}

fn unrecovered(seen: &Snapshot, segments: Vec<String>) -> Option<Finding> {
    segments.first()?;
    let some = count(segments.len(), "segment");
    let title = format!(
        "{some} of {} {} no copy that is known to be good",
        seen.table.name,
        agree(segments.len(), "has", "have")
    );
    let finding = Finding::warning(Code::RepairUnrecoverable, title)
        .because("The archive is missing, damaged or out of reach, and no replica serves or the replicas differ.")
        .remedy("Start the servers that are down, or push the segment again. One that is in error on every server can be discarded, which lets queries work again.");
    Some(finding.about(segments))
}

fn replacements(remedies: &Remedies) -> Option<Finding> {
    let segments = Vec::from_iter(remedies.refetches.iter().map(|replicas| &replicas.segment));
    segments.first()?;
    let title =
        format!("The archive replaces the odd replicas of {} of {}", count(segments.len(), "segment"), remedies.table);
    let finding = Finding::warning(Code::RepairReplaces, title)
        .because("The archive is whole and fits its record, so it is taken to be right. What those replicas have instead is lost.")
        .remedy("To keep that, copy the segment's folder from the server first.");
    Some(finding.about(segments))
}

fn discards(remedies: &Remedies) -> Option<Finding> {
    if remedies.discarded_rows == 0 {
        return None;
    }
    let title = format!("{} of {} will be deleted", count(remedies.discarded_rows, "row"), remedies.table);
    let cause = match (remedies.discards.is_empty(), remedies.refetches.is_empty()) {
        (true, _) => "A replica has them, and the archive that replaces it does not.",
        (false, true) => "They are in segments that nothing can load.",
        (false, false) => "They are in segments that nothing can load, or only in a replica that the archive replaces.",
    };
    let subjects = remedies.discards.iter().chain(remedies.refetches.iter().map(|replicas| &replicas.segment));
    Some(
        Finding::warning(Code::RepairDiscards, title)
            .because(cause)
            .remedy("Accept that count to go on.")
            .about(subjects),
    )
}

fn odd_winners(seen: &Snapshot) -> Option<Finding> {
    let odd = Vec::from_iter(seen.examination.faults.iter().filter(|found| found.fault == Fault::OddWinners));
    odd.first()?;
    let finding = Finding::warning(
        Code::RepairNoRemedy,
        format!("Decant cannot repair this: the replicas of {} show other rows for some keys", seen.table.name),
    )
    .because("They store the same rows, and each server decides in its memory which are superseded.")
    .remedy("Restart the table's servers one at a time, so that each works that out again. Then check the table.");
    Some(finding.about(odd.iter().map(|found| &found.segment)))
}

fn unchecked(seen: &Snapshot) -> Option<Finding> {
    let found = &seen.examination;
    let cause = match found.unread_archives.iter().chain(&found.unread_replicas).next() {
        _ if !seen.is_wholly_examined => "It is too large for that. The plan has what the last check found.",
        Some((_, why)) => why,
        None => return None,
    };
    let title = format!("The plan has not read every archive and replica of {}", seen.table.name);
    Some(Finding::note(Code::RepairUnchecked, title).because(cause).remedy("A check of the table reads them all."))
}
