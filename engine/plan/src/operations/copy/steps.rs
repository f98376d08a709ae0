//! The steps of a copy, in the order in which the job takes them.

use serde::{Deserialize, Serialize};

use super::{CopyData, CopyIntent, Manifest, Transfer};
use crate::{
    key::Key,
    model::{Definition, TableConfig},
    review::{Call, Step},
    words::count,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CopyStep {
    CommitSource,
    Pin,
    Create,
    Pause,
    Anchor,
    Resume,
    Transfer,
    CarryTasks,
    CommitTarget,
}

impl Key for CopyStep {}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CopyRemedy {
    PinAgain,
    CommitAndPin,
    /// Holds the count, so that whoever chooses it states that.
    LoseRows(String),
}

impl Key for CopyRemedy {}

/// Whether the target must start consuming at the watermarks.
pub fn follows_stream(intent: &CopyIntent, definition: &Definition) -> bool {
    definition.realtime().is_some() && intent.data != CopyData::Definition
}

pub(super) fn list(intent: &CopyIntent, definition: &Definition, manifest: &Manifest) -> Vec<Step> {
    let streams = follows_stream(intent, definition);
    let whole = intent.data == CopyData::Whole;
    // An upsert or dedup table must know every old key before it sees a new row. Other tables start first, because
    // the stream could drop the watermark during a long transfer.
    let files_first = definition.realtime().is_none_or(TableConfig::is_keyed);
    let commits = !definition.realtime().is_some_and(TableConfig::refuses_forced_commits);
    let order = [
        (CopyStep::CommitSource, streams && intent.commit_source),
        (CopyStep::Pin, streams || whole),
        (CopyStep::Create, true),
        (CopyStep::Pause, streams),
        (CopyStep::Anchor, streams),
        (CopyStep::Transfer, whole && files_first),
        (CopyStep::Resume, streams),
        (CopyStep::Transfer, whole && !files_first),
        (CopyStep::CarryTasks, intent.keep_schedules),
        (CopyStep::CommitTarget, streams && commits),
    ];
    let mut steps = Vec::new();
    for (step, _) in order.into_iter().filter(|(_, is_needed)| *is_needed) {
        let mut described = describe(step, intent, streams, manifest);
        if step == CopyStep::Pause && !commits {
            described.calls.push(Call::write(&intent.to, "PUT /zk/put?path={its ideal state}"));
        }
        if step == CopyStep::Transfer && definition.configs.len() > 1 {
            described.calls.push(boundary_call(intent));
        }
        steps.push(described);
    }
    steps.push(verification(intent, streams, manifest));
    steps
}

/// The calls with which one file reaches the target.
pub(super) fn transfer_calls(intent: &CopyIntent) -> Vec<Call> {
    let CopyIntent { from, to, table: old, .. } = intent;
    let new = intent.target_table();
    let mut calls = match intent.transfer {
        Transfer::Through => vec![
            Call::read(from, format!("GET /segments/{old}/{{segment}}")),
            Call::write(to, format!("POST /v2/segments?tableName={new}")),
        ],
        Transfer::Pull => vec![Call::write(to, format!("POST /v2/segments?tableName={new} with the file's address"))],
        Transfer::Shallow => vec![Call::write(to, format!("POST /segments?tableName={new} with the file's address"))],
    };
    calls.push(Call::write(to, format!("PUT /tables/{new}, if its quota or its check of times refuses a segment")));
    calls
}

pub(super) fn boundary_call(intent: &CopyIntent) -> Call {
    Call::write(&intent.to, "PUT /zk/put?path={its ideal state}, for a time boundary that was set by hand")
}

fn describe(step: CopyStep, intent: &CopyIntent, streams: bool, manifest: &Manifest) -> Step {
    let CopyIntent { from, to, table: old, .. } = intent;
    let new = intent.target_table();
    let upload = || Call::write(to, format!("POST /v2/segments?tableName={new}&allowRefresh=false"));
    let records = || Call::read(to, format!("GET /segments/{new}/zkmetadata"));
    let (title, calls) = match step {
        CopyStep::CommitSource => (
            format!("Commit the consuming segments on {from}"),
            vec![Call::write(from, format!("POST /tables/{old}/forceCommit"))],
        ),
        CopyStep::Pin => (
            format!("Record {}the list of segments to copy", if streams { "the offsets and " } else { "" }),
            vec![
                Call::read(from, format!("GET /segments/{old}")),
                Call::read(from, format!("GET /segments/{old}/zkmetadata")),
            ],
        ),
        CopyStep::Create => (
            format!("Create the schema and table{}", if streams { ", keeping no rows yet" } else { "" }),
            vec![Call::write(to, "POST /schemas?override=false"), Call::write(to, "POST /tables")],
        ),
        CopyStep::Pause => {
            ("Pause the new table".to_owned(), vec![Call::write(to, format!("POST /tables/{new}/pauseConsumption"))])
        }
        CopyStep::Anchor => (
            "Set each partition to start where the copied segments end".to_owned(),
            vec![
                upload(),
                Call::write(to, format!("DELETE /segments/{new}_REALTIME/{{empty placeholder}}")),
                Call::write(to, format!("PUT /tables/{new}")),
            ],
        ),
        CopyStep::Resume => (
            "Start consuming at the watermarks".to_owned(),
            vec![Call::write(to, format!("POST /tables/{new}/resumeConsumption?consumeFrom=lastConsumed")), records()],
        ),
        CopyStep::Transfer => (
            format!(
                "{} about {}, {} at a time{}",
                if intent.transfer == Transfer::Shallow { "Refer to" } else { "Transfer" },
                count(manifest.all_segments().count(), "segment"),
                intent.parallel(),
                intent.megabytes_per_second.map(|cap| format!(" and at most {cap} MB/s")).unwrap_or_default(),
            ),
            transfer_calls(intent),
        ),
        CopyStep::CarryTasks => (
            "Carry the minion tasks' watermarks over".to_owned(),
            vec![Call::write(to, format!("PUT /zk/put?path={{MINION_TASK_METADATA of {new}}}"))],
        ),
        CopyStep::CommitTarget => (
            "Prove that the new table can commit".to_owned(),
            vec![Call::write(to, format!("POST /tables/{new}/forceCommit"))],
        ),
    };
    Step::new(step, title, calls)
}

fn verification(intent: &CopyIntent, streams: bool, manifest: &Manifest) -> Step {
    let CopyIntent { from, to, .. } = intent;
    let new = intent.target_table();
    if intent.data == CopyData::Definition {
        return Step::verify("Verify the schema and config", [Call::read(to, format!("GET /tables/{new}"))]);
    }
    let mut title = format!(
        "Verify {}checksums, and digest on each side {}",
        if streams { "offsets and " } else { "" },
        manifest.scan().text()
    );
    let mut calls = vec![
        Call::read(to, format!("GET /segments/{new}/zkmetadata")),
        Call::read(to, format!("GET /tables/{new}/externalview")),
        Call::read(from, "POST /query/sql"),
        Call::read(to, "POST /query/sql"),
    ];
    if intent.keep_schedules {
        title += ", then restore the schedules";
        calls.push(Call::write(to, format!("PUT /tables/{new}")));
    }
    Step::verify(title, calls)
}
