//! Plans putting back the archives that a rebuild replaced.

use std::{collections::BTreeMap, sync::Arc};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    RefreshDetail, VERIFY, assumptions,
    pace::{Pins, records},
    save_step,
};
use crate::{
    finding::Finding,
    model::{Amount, Definition, DefinitionDiff, structure::ROLES},
    picture::Segments,
    review::{Call, Lock, Planned, Review, Step},
    seen::Seen,
    words::count,
};

pub const UPLOAD: &str = "upload";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RestoreIntent {
    /// The refresh that made the backup.
    pub job: String,
}

pub struct RestoreSnapshot {
    pub refresh: RefreshDetail,
    pub live: Definition,
    /// By table.
    pub halves: BTreeMap<String, (Arc<Segments>, Pins)>,
    /// The replaced segments that the backup lacks.
    pub missing: Seen<Vec<String>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RestoreDetail {
    pub cluster: String,
    pub table: String,
    pub refresh_job: String,
    pub backup: String,
    pub diff: DefinitionDiff,
    pub amount: Amount,
}

/// The pins of the segments whose archive the task has replaced. One that was pushed anew since is left alone.
pub fn replaced(segments: &Segments, pins: &Pins) -> Pins {
    let pinned = records(segments)
        .filter_map(|(name, facts)| Some((name, pins.get(name).filter(|pin| pin.is_replaced(facts))?)));
    pinned.map(|(name, pin)| (name.to_owned(), pin.clone())).collect()
}

/// `live` with the data types that the old archives have. Servers add everything else as they load them.
pub fn with_old_types(refresh: &RefreshDetail, live: &Definition) -> Definition {
    let mut wanted = live.clone();
    for (key, _) in ROLES {
        for spec in wanted.schema.get_mut(key).and_then(|specs| specs.as_array_mut()).into_iter().flatten() {
            if let Some(conversion) = refresh.conversions.iter().find(|own| spec["name"] == *own.column) {
                spec["dataType"] = conversion.from.as_str().into();
            }
        }
    }
    wanted
}

pub fn plan(seen: &RestoreSnapshot, job: &str) -> Planned<RestoreDetail> {
    let RefreshDetail { cluster, table, backup_to, .. } = seen.refresh.clone();
    let diff =
        DefinitionDiff::new(&seen.live, &with_old_types(&seen.refresh, &seen.live), "The old archives have this type");
    let pins = seen.halves.values().flat_map(|(segments, pins)| replaced(segments, pins).into_values());
    let (amount, backup): (Amount, _) =
        (pins.map(|pin| Amount::one(pin.rows, pin.bytes)).sum(), backup_to.unwrap_or_default());
    let upload = Step::new(
        UPLOAD,
        format!("Upload {} from {backup}", count(amount.segments, "archive")),
        [Call::write(&cluster, "POST /v2/segments")],
    );
    let verify =
        Step::new(VERIFY, "Verify the checksums and the row counts", [Call::read(&cluster, "POST /query/sql")]);
    let mut review = Review {
        title: format!("Restore the archives of {table} on {cluster}"),
        clusters: vec![cluster.clone()],
        locks: vec![Lock::write_table(&cluster, &table)],
        steps: (!diff.is_empty())
            .then(|| save_step(&cluster, &table, &diff))
            .into_iter()
            .chain([upload, verify])
            .collect(),
        ..Review::default()
    };
    let unusable = || Finding::blocker("restore.incomplete", format!("The backup in {backup} cannot be used"));
    let gaps = match &seen.missing {
        Ok(missing) if missing.is_empty() => None,
        Ok(missing) => {
            Some(unusable().because(format!("It lacks {}.", count(missing.len(), "archive"))).about(missing))
        }
        Err(unread) => Some(unusable().because(&unread.reason)),
    };
    review.checks.check("The backup has every replaced archive", gaps);
    review.checks.add(match (amount.segments, diff.is_empty()) {
        (0, true) => Some(Finding::blocker("restore.nothing", "No archive of this backup is replaced now")),
        (_, true) => Some(
            Finding::note("restore.config_stays", "The config and the schema stay as they are")
                .because("Another rebuild would have the same result.")
                .remedy("The table's Versions page can go back to an earlier one."),
        ),
        (_, false) => Some(
            Finding::warning("restore.types", "Data types change back")
                .because("Segments that were made since have the newer type, and queries on such a column fail.")
                .remedy("If the table's Refresh page lists any afterwards, refresh it."),
        ),
    });
    let assumptions = assumptions(&table, &seen.live);
    Planned {
        review,
        detail: RestoreDetail { cluster, table, refresh_job: job.to_owned(), backup, diff, amount },
        assumptions,
    }
}
