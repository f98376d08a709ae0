//! The checks of a refresh's receipt.

use std::collections::{BTreeMap, BTreeSet};

use super::{RefreshDetail, pace::Rebuild};
use crate::{
    finding::{Code, Finding},
    model::{Definition, DefinitionDiff, Remedy, RowCounts, Shape, Wanted},
    picture::{StaleGroup, Staleness},
    receipt::{Check, Outcome},
    seen::Seen,
    words::{self, count, number},
};

pub fn saved(diff: &DefinitionDiff, live: &Seen<Definition>) -> Check {
    Check::that("Config and schema", "As planned").judge(live, |live| match diff.unsaved_paths(live) {
        paths if paths.is_empty() => Ok("As planned".to_owned()),
        paths => Err(format!("They differ at {}", words::list(paths))),
    })
}

/// A rebuild runs the saved filter, transforms and types over every row, so those must be the reviewed ones.
pub fn unreviewed_definition(table: &str, diff: &DefinitionDiff, live: &Definition) -> Option<Finding> {
    let paths = diff.unsaved_paths(live);
    if paths.is_empty() {
        return None;
    }
    let finding = Finding::blocker(Code::RefreshDefinitionChanged, format!("{table} is no longer as it was reviewed"))
        .because(format!("A rebuild would overwrite archives with another {}.", words::list(&paths)))
        .remedy("Cancel this job, and plan again.");
    Some(finding.about(&paths))
}

pub fn loaded(detail: &RefreshDetail, stale: &Staleness) -> Check {
    let check =
        Check::that(format!("Loaded copies of {}", stale.table), "Every replica has the columns, types and indexes");
    let listed = |groups: Vec<&StaleGroup>| {
        words::list(
            groups.iter().map(|group| format!("{} ({})", group.reason.text(), count(group.replicas, "replica"))),
        )
    };
    let (fixable, lasting): (Vec<_>, Vec<_>) = stale.groups.iter().partition(|group| group.reason.can_be_fixed());
    let reloaded =
        detail.effects.iter().filter(|effect| effect.table == stale.table && effect.remedy == Remedy::Reload);
    let unseen: Vec<&String> = reloaded.filter(|effect| !effect.plain_to_see).map(|effect| &effect.change).collect();
    if !fixable.is_empty() {
        check.is(Outcome::Failed, listed(fixable))
    } else if stale.unknown + stale.in_error > 0 {
        check.is(
            Outcome::Unknown,
            format!("{} unanswered, and {} in error", count(stale.unknown, "replica"), stale.in_error),
        )
    } else if !stale.old_servers.is_empty() && !unseen.is_empty() {
        check.is(Outcome::Unknown, format!("Servers this old do not report: {}", words::list(unseen)))
    } else if lasting.is_empty() {
        check.is(Outcome::Passed, format!("{} current", count(stale.current, "replica")))
    } else {
        check.is(Outcome::Passed, format!("As far as Pinot can change them. What stays: {}", listed(lasting)))
    }
}

/// `found` are a broker's counts, which leave out a segment with no rows.
pub fn rows(table: &str, expected: &BTreeMap<String, u64>, found: &Seen<RowCounts>) -> Check {
    let whole = format!("{} in {}", count(expected.values().sum::<u64>(), "row"), count(expected.len(), "segment"));
    Check::that(format!("Rows of {table}"), &whole).judge(found, |found| {
        let mut wrong = Vec::new();
        for (segment, rows) in expected {
            let found = found.get(segment).copied().unwrap_or(0);
            if found != *rows {
                wrong.push(format!("{segment} has {found} of {rows}"));
            }
        }
        if wrong.is_empty() { Ok(whole.clone()) } else { Err(words::list(wrong)) }
    })
}

pub fn markers(table: &str, rebuild: &Rebuild) -> Check {
    let check = Check::that(format!("Archives of {table}"), "Each has been through the task since the change");
    match rebuild.left.as_slice() {
        [] => check.is(
            Outcome::Passed,
            format!("{} processed, {} replaced", number(rebuild.processed), number(rebuild.replaced)),
        ),
        left => check.is(Outcome::Failed, format!("Not {}", words::list(left))),
    }
}

/// Of an archive that was downloaded again and opened.
pub fn archive(segment: &str, wanted: &Wanted, crc: Option<i64>, shape: &Seen<Shape>) -> Check {
    let expected = "The recorded checksum, and the columns, types and indexes";
    Check::that(format!("Contents of {segment}"), expected).judge(shape, |shape| match wanted.fault(shape) {
        _ if shape.crc != crc => Err("Another checksum".to_owned()),
        Some(reason) => Err(reason.text()),
        None => Ok(format!("{} as planned", count(shape.columns.len(), "column"))),
    })
}

/// `not_back` are the segments that should have their old archive, and do not.
pub fn restored_archives(table: &str, back: usize, not_back: &BTreeSet<String>) -> Check {
    let check = Check::that(format!("Archives of {table}"), "None is still the rebuild's");
    if not_back.is_empty() {
        check.is(Outcome::Passed, format!("{} with the old checksum", count(back, "segment")))
    } else {
        check.is(Outcome::Failed, words::list(not_back))
    }
}

/// `back` has the old checksum of each restored segment.
pub fn restored_replicas(
    table: &str,
    back: &BTreeMap<String, Option<i64>>,
    loaded: &Seen<BTreeMap<String, Shape>>,
) -> Check {
    let check = Check::that(format!("Loaded copies of {table}"), "A server has the old checksum for each");
    let loaded = match loaded {
        Ok(loaded) => loaded,
        Err(unread) => return check.is(Outcome::Unknown, &unread.reason),
    };
    let has_another = |segment: &&String| loaded.get(*segment).is_some_and(|shape| shape.crc != back[*segment]);
    let late: Vec<&String> = back.keys().filter(has_another).collect();
    let unanswered: Vec<&String> = back.keys().filter(|segment| !loaded.contains_key(*segment)).collect();
    if !late.is_empty() {
        check.is(Outcome::Failed, format!("Not {}", words::list(late)))
    } else if !unanswered.is_empty() {
        check.is(Outcome::Unknown, format!("No server's admin port answered for {}", words::list(unanswered)))
    } else {
        check.is(Outcome::Passed, count(back.len(), "segment"))
    }
}
