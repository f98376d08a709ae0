//! The steps of a copy, in the order in which the job takes them.

use super::{CopyData, CopyIntent, Manifest, Transfer};
use crate::{
    model::{Definition, TableConfig},
    review::{Call, Step},
    words::count,
};

pub const COMMIT_SOURCE: &str = "commit_source";
pub const PIN: &str = "pin";
pub const CREATE: &str = "create";
pub const PAUSE: &str = "pause";
pub const ANCHOR: &str = "anchor";
pub const RESUME: &str = "resume";
pub const TRANSFER: &str = "transfer";
pub const CARRY_TASKS: &str = "carry_tasks";
pub const COMMIT_TARGET: &str = "commit_target";
pub const VERIFY: &str = "verify";

/// Whether the target must start consuming at the watermarks.
pub fn follows_stream(intent: &CopyIntent, definition: &Definition) -> bool {
    definition.realtime().is_some() && intent.data != CopyData::Definition
}

pub(super) fn list(intent: &CopyIntent, definition: &Definition, manifest: &Manifest) -> Vec<Step> {
    let (streams, whole) = (follows_stream(intent, definition), intent.data == CopyData::Whole);
    // An upsert or dedup table must know every old key before it sees a new row. Other tables start first, because
    // the stream could drop the watermark during a long transfer.
    let files_first = definition.realtime().is_none_or(TableConfig::is_keyed);
    let commits = !definition.realtime().is_some_and(TableConfig::refuses_forced_commits);
    let order = [
        (COMMIT_SOURCE, streams && intent.commit_source),
        (PIN, streams || whole),
        (CREATE, true),
        (PAUSE, streams),
        (ANCHOR, streams),
        (TRANSFER, whole && files_first),
        (RESUME, streams),
        (TRANSFER, whole && !files_first),
        (CARRY_TASKS, intent.keep_schedules),
        (COMMIT_TARGET, streams && commits),
        (VERIFY, true),
    ];
    let needed = order.into_iter().filter(|(_, needed)| *needed);
    let mut steps: Vec<Step> = needed.map(|(key, _)| describe(key, intent, streams, manifest)).collect();
    for step in &mut steps {
        if step.key == PAUSE && !commits {
            step.calls.push(Call::write(&intent.to, "PUT /zk/put?path={its ideal state}"));
        } else if step.key == VERIFY && intent.keep_schedules {
            step.title += ", then restore the schedules";
            step.calls.push(Call::write(&intent.to, format!("PUT /tables/{}", intent.target_table())));
        }
    }
    steps
}

/// The calls with which one file reaches the target.
pub(super) fn transfer_calls(intent: &CopyIntent) -> Vec<Call> {
    let (from, to, old, new) = (&intent.from, &intent.to, &intent.table, intent.target_table());
    match intent.transfer {
        Transfer::Through => vec![
            Call::read(from, format!("GET /segments/{old}/{{segment}}")),
            Call::write(to, format!("POST /v2/segments?tableName={new}")),
        ],
        Transfer::Pull => vec![Call::write(to, format!("POST /v2/segments?tableName={new} with the file's address"))],
        Transfer::Shallow => vec![Call::write(to, format!("POST /segments?tableName={new} with the file's address"))],
    }
}

fn describe(key: &str, intent: &CopyIntent, streams: bool, manifest: &Manifest) -> Step {
    let (from, to, old, new) = (&intent.from, &intent.to, &intent.table, intent.target_table());
    let upload = || Call::write(to, format!("POST /v2/segments?tableName={new}&allowRefresh=false"));
    let records = || Call::read(to, format!("GET /segments/{new}/zkmetadata"));
    let (title, calls) = match key {
        COMMIT_SOURCE => (
            format!("Commit the consuming segments on {from}"),
            vec![Call::write(from, format!("POST /tables/{old}/forceCommit"))],
        ),
        PIN => (
            format!("Pin {}the segment list", if streams { "the offsets and " } else { "" }),
            vec![
                Call::read(from, format!("GET /segments/{old}")),
                Call::read(from, format!("GET /segments/{old}/zkmetadata")),
            ],
        ),
        CREATE => (
            format!("Create the schema and table{}", if streams { ", keeping no rows yet" } else { "" }),
            vec![Call::write(to, "POST /schemas?override=false"), Call::write(to, "POST /tables")],
        ),
        PAUSE => {
            ("Pause the new table".to_owned(), vec![Call::write(to, format!("POST /tables/{new}/pauseConsumption"))])
        }
        ANCHOR => (
            "Anchor each partition at its watermark".to_owned(),
            vec![
                upload(),
                Call::write(to, format!("DELETE /segments/{new}_REALTIME/{{empty placeholder}}")),
                Call::write(to, format!("PUT /tables/{new}")),
            ],
        ),
        RESUME => (
            "Start consuming at the watermarks".to_owned(),
            vec![Call::write(to, format!("POST /tables/{new}/resumeConsumption?consumeFrom=lastConsumed")), records()],
        ),
        TRANSFER => (
            format!(
                "{} about {}, {} at a time{}",
                if intent.transfer == Transfer::Shallow { "Refer to" } else { "Transfer" },
                count(manifest.all_segments().count(), "segment"),
                intent.parallel(),
                intent.megabytes_per_second.map(|cap| format!(" and at most {cap} MB/s")).unwrap_or_default(),
            ),
            transfer_calls(intent),
        ),
        CARRY_TASKS => (
            "Carry the minion tasks' watermarks over".to_owned(),
            vec![Call::write(to, format!("PUT /zk/put?path={{MINION_TASK_METADATA of {new}}}"))],
        ),
        COMMIT_TARGET => (
            "Prove that the new table can commit".to_owned(),
            vec![Call::write(to, format!("POST /tables/{new}/forceCommit"))],
        ),
        _ if intent.data == CopyData::Definition => {
            ("Verify the schema and config".to_owned(), vec![Call::read(to, format!("GET /tables/{new}"))])
        }
        _ => (
            format!("Verify {}checksums and query results", if streams { "offsets, " } else { "" }),
            vec![
                records(),
                Call::read(to, format!("GET /tables/{new}/externalview")),
                Call::read(from, "POST /query/sql"),
                Call::read(to, "POST /query/sql"),
            ],
        ),
    };
    Step::new(key, title, calls)
}
