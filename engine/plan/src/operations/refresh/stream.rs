//! What a plan says about a change to how a table consumes.

use std::collections::BTreeMap;

use super::{HalfSnapshot, HalfWork, RefreshSnapshot, trial::Risks};
use crate::{
    checks::partitions::{ConsumerState, Partition},
    finding::{Code, Finding},
    model::{Retained, TableConfig},
    picture::Position,
    seen::Seen,
    words::{self, agree, count},
};

/// The stream as the old and the new settings find it. The positions were read first.
pub struct StreamMove {
    pub positions: Vec<Position>,
    pub old: Seen<BTreeMap<u32, Retained>>,
    pub new: Seen<BTreeMap<u32, Retained>>,
}

/// Whether the two name other topics or brokers. A stream that is added after the others moves nothing.
pub fn moves_stream(before: &TableConfig, after: &TableConfig) -> bool {
    differs(before, after, "topic.name") || differs(before, after, "broker.list")
}

fn differs(before: &TableConfig, after: &TableConfig, setting: &str) -> bool {
    !after.stream_settings(setting).starts_with(&before.stream_settings(setting))
}

pub(super) fn findings(seen: &RefreshSnapshot, half: &HalfSnapshot, work: &HalfWork, risks: Risks) -> Vec<Finding> {
    let table = &work.table;
    let partitions = Partition::all(&half.segments);
    let mut findings = Vec::from_iter(half.stream_move.as_ref().and_then(|moved| new_stream(seen, half, moved)));
    let stopped: Vec<String> = partitions.iter().filter(|one| one.state.is_stopped()).map(Partition::text).collect();
    if work.commits && !stopped.is_empty() {
        let verb = agree(stopped.len(), "has", "have");
        let title = format!("{} of {table} {verb} stopped consuming", count(stopped.len(), "partition"));
        findings.push(
            Finding::note(Code::RefreshRestartsConsumers, title)
                .because("The job starts them again with the change, where they stopped.")
                .about(&stopped),
        );
    }
    let is_paused = !partitions.is_empty() && partitions.iter().all(|one| one.state == ConsumerState::Ended);
    if is_paused && (risks.reads_otherwise || risks.needs_messages()) {
        findings.push(
            Finding::warning(Code::RefreshUntried, format!("The change to how {table} consumes cannot be tried"))
                .because("It is not consuming. When it resumes, every partition takes it at once.")
                .remedy("The job ends unverified. Resume it once the table consumes, and it checks the consumers."),
        );
    } else if work.commits && risks.needs_messages() {
        findings
            .push(Finding::note(Code::RefreshUntried, "Only messages can show that the change works").because(
                "If none arrives while the job runs, it ends unverified, and looks again when it is resumed.",
            ));
    }
    findings
}

fn new_stream(seen: &RefreshSnapshot, half: &HalfSnapshot, moved: &StreamMove) -> Option<Finding> {
    const PAUSE_FIRST: &str = "To start elsewhere in another stream, pause the table, make this change, and resume it \
        in Pinot with consumeFrom=smallest or largest.";
    let before = &seen.live.configs[&half.kind];
    let after = &seen.wanted.configs[&half.kind];
    let new = match (&moved.old, &moved.new) {
        (_, Ok(new)) => new,
        (Err(_), Err(_)) => return same_offsets(before, after),
        (Ok(_), Err(unread)) => {
            // Pinot may reach other brokers that Decant does not.
            let at_level = if differs(before, after, "broker.list") { Finding::warning } else { Finding::blocker };
            let finding = at_level(Code::RefreshStreamUnusable, "The stream cannot be read with the new settings")
                .because(format!("{} With the saved ones it can.", unread.reason))
                .remedy("Check the topic and the brokers. If Pinot cannot read it either, a partition stops for five minutes.");
            return Some(finding);
        }
    };
    let mut outside = BTreeMap::new();
    for position in &moved.positions {
        let holds = |logs: &BTreeMap<u32, Retained>, offset| {
            logs.get(&position.partition).is_some_and(|log| (log.earliest..=log.latest).contains(&offset))
        };
        // A position that has expired in the old stream is not the change's doing.
        if let Some(offset) = position.offset
            && !holds(new, offset)
            && moved.old.as_ref().map_or(true, |old| holds(old, offset))
        {
            outside.insert(position.partition, format!("{offset} of partition {}", position.partition));
        }
    }
    if outside.is_empty() {
        return same_offsets(before, after);
    }
    let finding = Finding::blocker(Code::RefreshStreamUnusable, "The new stream lacks the table's offsets")
        .because(format!("Pinot goes on at {}, so it would skip messages.", words::list(outside.values())))
        .remedy(PAUSE_FIRST);
    Some(finding)
}

fn same_offsets(before: &TableConfig, after: &TableConfig) -> Option<Finding> {
    differs(before, after, "topic.name").then(|| {
        Finding::warning(Code::RefreshOtherTopic, "Pinot goes on at the same offsets in the new topic")
            .because("Unless that has the same messages at the same offsets, rows are skipped or read twice.")
            .remedy("If it does not, pause the table first, and resume it in Pinot with consumeFrom.")
    })
}
