//! The steps of a copy, in the order in which the job takes them.

use super::{CopyData, CopyIntent, Manifest};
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
pub const COMMIT_TARGET: &str = "commit_target";
pub const VERIFY: &str = "verify";

/// Whether the target must start consuming at the watermarks.
pub fn follows_stream(intent: &CopyIntent, definition: &Definition) -> bool {
    definition.realtime().is_some() && intent.data != CopyData::Definition
}

pub(super) fn list(intent: &CopyIntent, definition: &Definition, manifest: &Manifest) -> Vec<Step> {
    let (streams, whole) = (follows_stream(intent, definition), intent.data == CopyData::Whole);
    // An upsert table must know every old key before it sees a new row. Other tables start first, because the
    // stream could drop the watermark during a long transfer.
    let files_first = definition.realtime().is_none_or(TableConfig::is_upsert);
    let order = [
        (COMMIT_SOURCE, streams && intent.commit_source),
        (PIN, streams || whole),
        (CREATE, true),
        (PAUSE, streams),
        (ANCHOR, streams),
        (TRANSFER, whole && files_first),
        (RESUME, streams),
        (TRANSFER, whole && !files_first),
        (COMMIT_TARGET, streams),
        (VERIFY, true),
    ];
    order.into_iter().filter(|(_, needed)| *needed).map(|(key, _)| describe(key, intent, streams, manifest)).collect()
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
                "Transfer about {}, {} at a time",
                count(manifest.all_segments().count(), "segment"),
                intent.parallel()
            ),
            vec![Call::read(from, format!("GET /segments/{old}/{{segment}}")), upload()],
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
