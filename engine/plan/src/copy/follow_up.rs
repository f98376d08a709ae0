//! Plans work on an earlier copy: topping it up with what has changed, and making a shallow one deep.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    CopyIntent, Portion, Transfer,
    loss::{self, OnlyCopy, SegmentVersions},
    steps,
};
use crate::{
    finding::Finding,
    key::Key,
    model::{Amount, Segment},
    review::{Call, Lock, Planned, Review, Step},
    seen::Seen,
    words::{self, count},
};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FollowUpIntent {
    /// The id of the copy job.
    pub job: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TopUpIntent {
    /// The id of the copy job.
    pub job: String,
    /// Remove or replace segments although up to this many of their rows exist nowhere else.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lose_rows: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TopUpStep {
    Pin,
    Transfer,
}

impl Key for TopUpStep {}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DeepenStep {
    Transfer,
}

impl Key for DeepenStep {}

pub struct Earlier {
    pub job: String,
    pub intent: CopyIntent,
    /// Every segment that the copy or its top-ups have set out to transfer.
    pub brought: SegmentVersions,
    /// Absent if the table that it created has been dropped.
    pub target: Seen<Option<Held>>,
}

pub struct Held {
    pub segments: Vec<Segment>,
    pub is_shallow: bool,
}

/// The source's offline half.
pub struct Offered {
    pub segments: Vec<Segment>,
    /// Where its schema differs from the target's.
    pub schema_differences: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FollowUpDetail {
    pub copy_job: String,
    pub from: String,
    pub to: String,
    pub target_table: String,
    pub transfer: Transfer,
    pub portions: Vec<Portion>,
    pub transferred: Amount,
    /// The segments that the target loses, because the source has.
    pub removes: Vec<String>,
    /// Those, and the ones that are replaced. A plan without the list covers whatever Decant has brought.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub discards: Option<SegmentVersions>,
    /// Their rows, if there are any and their number is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rows_only_here: Option<u64>,
}

impl Earlier {
    /// A plan without steps, and what the target holds unless a blocker says why that is unknown.
    fn outline(&self, title: String) -> (Planned<FollowUpDetail>, Option<&Held>) {
        let (CopyIntent { from, to, table, .. }, name) = (&self.intent, self.intent.target_table());
        let locks = vec![Lock::read_table(from, table), Lock::write_table(to, name)];
        let mut review = Review { title, clusters: self.intent.clusters(), locks, ..Review::default() };
        let blocker = match &self.target {
            Ok(Some(_)) => None,
            Ok(None) => Some(
                Finding::blocker("follow_up.no_copy", format!("The table that this copy created is not on {to}"))
                    .because("It has been dropped, or was never created.")
                    .remedy("Plan a new copy."),
            ),
            Err(unread) => Some(Finding::unreadable(to, unread)),
        };
        review.checks.check(format!("{name} is still the table that the copy created"), blocker);
        let detail = FollowUpDetail {
            copy_job: self.job.clone(),
            from: from.clone(),
            to: to.clone(),
            target_table: name.to_owned(),
            ..FollowUpDetail::default()
        };
        (Planned { review, detail, assumptions: Vec::new() }, self.target.as_ref().ok().and_then(Option::as_ref))
    }

    fn has_brought(&self, segment: &Segment) -> bool {
        self.brought.contains(&(segment.name.clone(), segment.crc))
    }
}

fn portion(what: &str, arrives: bool, fate: &str, segments: &[&Segment]) -> Option<Portion> {
    let amount = Amount::of(segments.iter().copied());
    (amount.segments > 0).then(|| Portion { what: what.to_owned(), arrives, fate: fate.to_owned(), amount })
}

/// `earlier` holds the target's offline segments, and `source` is absent if it has no offline half.
pub fn top_up(earlier: &Earlier, source: &Seen<Option<Offered>>, lose_rows: Option<u64>) -> Planned<FollowUpDetail> {
    let (CopyIntent { from, to, table, .. }, name) = (&earlier.intent, earlier.intent.target_table());
    let (mut plan, held) = earlier.outline(format!("Top up {name} on {to} from {from}"));
    let checks = &mut plan.review.checks;
    let (source, held) = match (source, held) {
        (Ok(Some(source)), Some(held)) => (source, held),
        (Ok(None), _) => {
            checks.add([Finding::blocker(
                "top_up.not_offline",
                format!("{from} has no offline table {table}, or it was not copied"),
            )
            .because("Only offline segments are topped up. A realtime copy follows the stream by itself.")]);
            return plan;
        }
        (source, _) => {
            checks.add(source.as_ref().err().map(|unread| Finding::unreadable(from, unread)));
            return plan;
        }
    };
    let crcs = |segments: &[Segment]| -> HashMap<String, Option<i64>> {
        segments.iter().map(|own| (own.name.clone(), own.crc)).collect()
    };
    let (on_source, on_target) = (crcs(&source.segments), crcs(&held.segments));
    let (same, differing): (Vec<&Segment>, Vec<&Segment>) =
        source.segments.iter().partition(|own| on_target.get(&own.name) == Some(&own.crc));
    let (changed, new): (Vec<&Segment>, Vec<&Segment>) =
        differing.iter().partition(|own| on_target.contains_key(&own.name));
    let unmatched = held.segments.iter().filter(|own| on_source.get(&own.name) != Some(&own.crc));
    let (ours, foreign): (Vec<&Segment>, Vec<&Segment>) = unmatched.partition(|own| earlier.has_brought(own));
    let removed: Vec<&Segment> =
        ours.iter().copied().filter(|segment| !on_source.contains_key(&segment.name)).collect();
    let lost: Vec<OnlyCopy> =
        ours.iter().copied().filter(|segment| !loss::holds_nothing(segment)).map(OnlyCopy::whole).collect();
    checks.check("No row is lost", lost_rows(&lost, to, lose_rows));

    checks.check(
        "The copy holds only what Decant brought",
        (!foreign.is_empty()).then(|| {
            Finding::blocker(
                "top_up.foreign_segments",
                format!("{} of the copy did not come from the source", count(foreign.len(), "segment")),
            )
            .because(
                "They were pushed or rebuilt on the target, and a top-up would overwrite them or double their rows.",
            )
            .remedy("Delete them, or plan a new copy.")
            .about(foreign.iter().map(|segment| &segment.name))
        }),
    );
    checks.check(
        "Both tables have the same schema",
        (!source.schema_differences.is_empty()).then(|| {
            Finding::warning("top_up.schema_differs", "The two schemas differ")
                .because("A top-up brings segments only.")
                .remedy("Change the target's schema first.")
                .about(&source.schema_differences)
        }),
    );
    checks.add((!removed.is_empty()).then(|| {
        Finding::warning("top_up.removes", format!("The copy loses {}", count(removed.len(), "segment")))
            .because("The source has purged or merged them. Until they are gone, queries count merged rows twice.")
            .remedy("Pinot keeps their files among the deleted segments for its usual time.")
            .about(removed.iter().map(|segment| &segment.name))
    }));
    checks.add((differing.is_empty() && removed.is_empty()).then(|| {
        Finding::note("top_up.nothing", "Nothing has changed").because("The job only verifies the copy again.")
    }));

    let transfer = match earlier.intent.transfer {
        Transfer::Shallow if !held.is_shallow => Transfer::Through,
        chosen => chosen,
    };
    plan.review.confirmation = (!removed.is_empty()).then(|| name.to_owned());
    let mut calls = steps::transfer_calls(&CopyIntent { transfer, ..earlier.intent.clone() });
    calls.extend(removed.first().map(|_| Call::write(to, format!("DELETE /segments/{name}_OFFLINE/{{segment}}"))));
    plan.review.steps = vec![
        Step::new(
            TopUpStep::Pin,
            "Pin the segment list",
            [Call::read(from, format!("GET /segments/{table}/zkmetadata"))],
        ),
        Step::new(
            TopUpStep::Transfer,
            match removed.len() {
                0 => format!("Transfer {}", count(differing.len(), "segment")),
                some => format!("Transfer {}, and remove {some}", count(differing.len(), "segment")),
            },
            calls,
        ),
        Step::verify(
            "Verify checksums and query results",
            [from, to].map(|cluster| Call::read(cluster, "POST /query/sql")),
        ),
    ];
    let portions = [
        portion("New on the source", true, "Added", &new),
        portion("Changed on the source", true, "Replaced", &changed),
        portion("Gone from the source", false, "Removed from the copy", &removed),
        portion("Unchanged", false, "There already", &same),
    ];
    plan.detail = FollowUpDetail {
        transfer,
        portions: portions.into_iter().flatten().collect(),
        transferred: Amount::of(differing),
        removes: removed.iter().map(|segment| segment.name.clone()).collect(),
        discards: Some(ours.iter().map(|segment| (segment.name.clone(), segment.crc)).collect()),
        rows_only_here: loss::total_rows(&lost).filter(|rows| *rows > 0),
        ..plan.detail
    };
    plan
}

fn lost_rows(lost: &[OnlyCopy], cluster: &str, lose_rows: Option<u64>) -> Option<Finding> {
    if lost.is_empty() {
        return None;
    }
    let headline = loss::headline(lost, cluster);
    let finding = if loss::is_accepted(lost, lose_rows) {
        Finding::warning("top_up.loses_rows", format!("{headline}, and will be lost"))
            .remedy("The job removes or replaces these segments, and no others.")
    } else {
        Finding::blocker("top_up.last_copy", headline).remedy(loss::how_to_accept(lost, lose_rows))
    };
    let cause = format!("The source has purged, merged or replaced {}, and a top-up would too.", words::list(lost));
    Some(finding.because(cause).about(lost))
}

/// `earlier` holds the segments of both halves.
pub fn deepen(earlier: &Earlier) -> Planned<FollowUpDetail> {
    let (to, name) = (&earlier.intent.to, earlier.intent.target_table());
    let (mut plan, held) = earlier.outline(format!("Give {name} on {to} files of its own"));
    let Some(held) = held else { return plan };
    plan.review.checks.check(
        "It is a shallow copy",
        (!held.is_shallow).then(|| {
            Finding::blocker("deepen.not_shallow", format!("{name} is not a shallow copy"))
                .because("Its files are its own already.")
        }),
    );
    let referred: Vec<&Segment> = held.segments.iter().filter(|segment| earlier.has_brought(segment)).collect();
    plan.detail.portions.extend(portion(
        "Copied segments",
        true,
        "From the source, or else from the target's servers",
        &referred,
    ));
    plan.detail.transferred = Amount::of(referred);
    plan.review.steps = vec![
        Step::new(
            DeepenStep::Transfer,
            format!("Store the files of {}, which stay loaded", count(plan.detail.transferred.segments, "segment")),
            steps::transfer_calls(&CopyIntent { transfer: Transfer::Through, ..earlier.intent.clone() }),
        ),
        Step::verify(
            "Verify that the deep store has every file, then take the mark off the config",
            [
                Call::read(to, format!("GET /segments/{name}/{{segment}}")),
                Call::write(to, format!("PUT /tables/{name}")),
            ],
        ),
    ];
    plan
}
