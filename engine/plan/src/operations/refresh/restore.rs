//! Plans putting back the archives that a rebuild replaced.

use std::{collections::BTreeMap, sync::Arc};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    RefreshDetail, assumptions,
    pace::{Pins, records},
    save_step,
};
use crate::{
    finding::{Code, Finding},
    key::Key,
    model::{
        Amount, Definition, DefinitionDiff,
        structure::{ROLES, column},
    },
    picture::Segments,
    review::{Call, Lock, Planned, Review, Step},
    seen::Seen,
    words::count,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RestoreStep {
    Save,
    Upload,
}

impl Key for RestoreStep {}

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
    let mut replaced = Pins::new();
    for (segment, facts) in records(segments) {
        if let Some(pin) = pins.get(segment).filter(|pin| pin.is_replaced(&facts)) {
            replaced.insert(segment.to_owned(), pin.clone());
        }
    }
    replaced
}

/// `live` with each converted column as the old archives have it. Servers add everything else as they load them.
pub fn with_old_types(refresh: &RefreshDetail, live: &Definition) -> Definition {
    let mut wanted = live.clone();
    for (key, role) in ROLES {
        for spec in wanted.schema.get_mut(key).and_then(|specs| specs.as_array_mut()).into_iter().flatten() {
            let mut conversions = refresh.conversions.iter();
            let Some(conversion) = conversions.find(|conversion| spec["name"] == *conversion.column) else { continue };
            // A format and a default belong to their type, so they go back with it.
            let old = refresh.diff.as_ref().and_then(|diff| column(&diff.schema.before, &conversion.column));
            match old.filter(|old| old.data_type == conversion.from && old.role == role) {
                Some(old) => spec.clone_from(old.spec),
                None => spec["dataType"] = conversion.from.as_str().into(),
            }
        }
    }
    wanted
}

pub fn plan(seen: &RestoreSnapshot, job: &str) -> Planned<RestoreDetail> {
    let RefreshDetail { cluster, table, .. } = &seen.refresh;
    let old_types = with_old_types(&seen.refresh, &seen.live);
    let pins = seen.halves.values().flat_map(|(segments, pins)| replaced(segments, pins).into_values());
    let detail = RestoreDetail {
        cluster: cluster.clone(),
        table: table.clone(),
        refresh_job: job.to_owned(),
        backup: seen.refresh.backup_to.clone().unwrap_or_default(),
        diff: DefinitionDiff::new(&seen.live, &old_types, "The old archives have this type"),
        amount: pins.map(|pin| Amount::one(pin.rows, pin.bytes)).sum(),
    };
    let mut review = Review {
        title: format!("Restore the archives of {table} on {cluster}"),
        clusters: vec![cluster.clone()],
        locks: vec![Lock::write_table(cluster, table)],
        steps: steps(&detail),
        ..Review::default()
    };
    review.checks.check("The backup has every replaced archive", gaps(seen));
    review.checks.add([outcome(&detail)]);
    Planned { review, detail, assumptions: assumptions(table, &seen.live) }
}

fn steps(detail: &RestoreDetail) -> Vec<Step> {
    let RestoreDetail { cluster, table, backup, diff, amount, .. } = detail;
    let mut steps = Vec::new();
    if !diff.is_empty() {
        steps.push(save_step(RestoreStep::Save, cluster, table, diff));
    }
    let title = format!("Upload {} from {backup}", count(amount.segments, "archive"));
    steps.push(Step::new(RestoreStep::Upload, title, [Call::write(cluster, "POST /v2/segments")]));
    steps.push(Step::verify("Verify the checksums and the answers", [Call::read(cluster, "POST /query/sql")]));
    steps
}

/// A blocker unless the backup has every archive that is to be put back.
pub fn gaps(seen: &RestoreSnapshot) -> Option<Finding> {
    let backup = seen.refresh.backup_to.as_deref().unwrap_or_default();
    let unusable = Finding::blocker(Code::RestoreIncomplete, format!("The backup in {backup} cannot be used"));
    match &seen.missing {
        Ok(missing) if missing.is_empty() => None,
        Ok(missing) => Some(unusable.because(format!("It lacks {}.", count(missing.len(), "archive"))).about(missing)),
        Err(unread) => Some(unusable.because(&unread.reason)),
    }
}

fn outcome(detail: &RestoreDetail) -> Finding {
    if !detail.diff.is_empty() {
        Finding::warning(Code::RestoreTypes, "Data types change back")
            .because("Segments that were made since have the newer type, and queries on such a column fail.")
            .remedy("If the table's Refresh page lists any afterwards, refresh it.")
    } else if detail.amount.segments == 0 {
        Finding::blocker(Code::RestoreNothing, "No archive of this backup is replaced now")
    } else {
        Finding::note(Code::RestoreConfigStays, "The config and the schema stay as they are")
            .because("Another rebuild would have the same result.")
            .remedy("The table's Versions page can go back to an earlier one.")
    }
}
