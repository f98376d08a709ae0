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
    finding::{Code, Finding},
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

pub struct EarlierCopy {
    pub job: String,
    pub intent: CopyIntent,
    /// Every segment that the copy or its top-ups have set out to transfer.
    pub brought: SegmentVersions,
    /// Absent if the table that it created has been dropped.
    pub target: Seen<Option<CopiedTable>>,
}

pub struct CopiedTable {
    pub segments: Vec<Segment>,
    pub is_shallow: bool,
}

/// The source's offline half.
pub struct OfflineSource {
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

impl EarlierCopy {
    /// A plan without steps, and what the target holds unless a blocker says why that is unknown.
    fn outline(&self, title: String) -> (Planned<FollowUpDetail>, Option<&CopiedTable>) {
        let CopyIntent { from, to, table, .. } = &self.intent;
        let name = self.intent.target_table();
        let locks = vec![Lock::read_table(from, table), Lock::write_table(to, name)];
        let mut review = Review { title, clusters: self.intent.clusters(), locks, ..Review::default() };
        let blocker = match &self.target {
            Ok(Some(_)) => None,
            Ok(None) => Some(
                Finding::blocker(Code::FollowUpNoCopy, format!("The table that this copy created is not on {to}"))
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

/// How the copy's offline segments differ from the source's.
#[derive(Default)]
struct Difference<'a> {
    /// These three are the source's segments.
    same: Vec<&'a Segment>,
    changed: Vec<&'a Segment>,
    new: Vec<&'a Segment>,
    /// These three are the copy's.
    replaced: Vec<&'a Segment>,
    removed: Vec<&'a Segment>,
    foreign: Vec<&'a Segment>,
}

impl<'a> Difference<'a> {
    fn between(source: &'a [Segment], copy: &'a [Segment], earlier: &EarlierCopy) -> Self {
        let crcs = |segments: &'a [Segment]| -> HashMap<&str, Option<i64>> {
            segments.iter().map(|segment| (segment.name.as_str(), segment.crc)).collect()
        };
        let on_source = crcs(source);
        let on_copy = crcs(copy);
        let mut difference = Self::default();
        for segment in source {
            match on_copy.get(segment.name.as_str()) {
                Some(crc) if *crc == segment.crc => difference.same.push(segment),
                Some(_) => difference.changed.push(segment),
                None => difference.new.push(segment),
            }
        }
        for segment in copy {
            match on_source.get(segment.name.as_str()) {
                Some(crc) if *crc == segment.crc => {}
                _ if !earlier.has_brought(segment) => difference.foreign.push(segment),
                Some(_) => difference.replaced.push(segment),
                None => difference.removed.push(segment),
            }
        }
        difference
    }

    fn transferred(&self) -> Amount {
        Amount::of(self.new.iter().chain(&self.changed).copied())
    }

    fn discarded(&self) -> impl Iterator<Item = &Segment> {
        self.removed.iter().chain(&self.replaced).copied()
    }

    fn portions(&self) -> Vec<Portion> {
        let portions = [
            portion("New on the source", true, "Added", &self.new),
            portion("Changed on the source", true, "Replaced", &self.changed),
            portion("Gone from the source", false, "Removed from the copy", &self.removed),
            portion("Unchanged", false, "There already", &self.same),
        ];
        portions.into_iter().flatten().collect()
    }
}

/// `earlier` holds the target's offline segments, and `source` is absent if it has no offline half.
pub fn top_up(
    earlier: &EarlierCopy,
    source: &Seen<Option<OfflineSource>>,
    lose_rows: Option<u64>,
) -> Planned<FollowUpDetail> {
    let CopyIntent { from, to, table, .. } = &earlier.intent;
    let name = earlier.intent.target_table();
    let (mut plan, copy) = earlier.outline(format!("Top up {name} on {to} from {from}"));
    let checks = &mut plan.review.checks;
    let source = match source {
        Ok(Some(source)) => source,
        Ok(None) => {
            let title = format!("{from} has no offline table {table}, or it was not copied");
            let cause = "Only offline segments are topped up. A realtime copy follows the stream by itself.";
            checks.add([Finding::blocker(Code::TopUpNotOffline, title).because(cause)]);
            return plan;
        }
        Err(unread) => {
            checks.add([Finding::unreadable(from, unread)]);
            return plan;
        }
    };
    let Some(copy) = copy else { return plan };
    let difference = Difference::between(&source.segments, &copy.segments, earlier);
    let with_rows = difference.discarded().filter(|segment| !loss::holds_nothing(segment));
    let lost: Vec<OnlyCopy> = with_rows.map(OnlyCopy::whole).collect();
    checks.check("No row is lost", lost_rows(&lost, to, lose_rows));
    checks.check("The copy holds only what Decant brought", foreign_segments(&difference.foreign));
    checks.check("Both tables have the same schema", other_schema(&source.schema_differences));
    checks.add(extent(&difference));

    let transfer = match earlier.intent.transfer {
        Transfer::Shallow if !copy.is_shallow => Transfer::Through,
        chosen => chosen,
    };
    plan.review.confirmation = (!difference.removed.is_empty()).then(|| name.to_owned());
    plan.review.steps = top_up_steps(&CopyIntent { transfer, ..earlier.intent.clone() }, &difference);
    plan.detail = FollowUpDetail {
        transfer,
        portions: difference.portions(),
        transferred: difference.transferred(),
        removes: difference.removed.iter().map(|segment| segment.name.clone()).collect(),
        discards: Some(difference.discarded().map(|segment| (segment.name.clone(), segment.crc)).collect()),
        rows_only_here: loss::total_rows(&lost).filter(|rows| *rows > 0),
        ..plan.detail
    };
    plan
}

fn top_up_steps(intent: &CopyIntent, difference: &Difference) -> Vec<Step> {
    let CopyIntent { from, to, table, .. } = intent;
    let mut title = format!("Transfer {}", count(difference.transferred().segments, "segment"));
    let mut calls = steps::transfer_calls(intent);
    if !difference.removed.is_empty() {
        title += &format!(", and remove {}", difference.removed.len());
        calls.push(Call::write(to, format!("DELETE /segments/{}_OFFLINE/{{segment}}", intent.target_table())));
    }
    vec![
        Step::new(
            TopUpStep::Pin,
            "Pin the segment list",
            [Call::read(from, format!("GET /segments/{table}/zkmetadata"))],
        ),
        Step::new(TopUpStep::Transfer, title, calls.into_iter().chain([super::steps::boundary_call(intent)])),
        Step::verify(
            "Verify checksums and query results",
            [from, to].map(|cluster| Call::read(cluster, "POST /query/sql")),
        ),
    ]
}

fn foreign_segments(foreign: &[&Segment]) -> Option<Finding> {
    if foreign.is_empty() {
        return None;
    }
    let title = format!("{} of the copy did not come from the source", count(foreign.len(), "segment"));
    let finding = Finding::blocker(Code::TopUpForeignSegments, title)
        .because("They were pushed or rebuilt on the target, and a top-up would overwrite them or double their rows.")
        .remedy("Delete them, or plan a new copy.");
    Some(finding.about(foreign.iter().map(|segment| &segment.name)))
}

fn other_schema(differences: &[String]) -> Option<Finding> {
    if differences.is_empty() {
        return None;
    }
    let finding = Finding::warning(Code::TopUpSchemaDiffers, "The two schemas differ")
        .because("A top-up brings segments only.")
        .remedy("Change the target's schema first.");
    Some(finding.about(differences))
}

/// Says if the top-up removes segments, or does nothing at all.
fn extent(difference: &Difference) -> Option<Finding> {
    let removed = &difference.removed;
    if !removed.is_empty() {
        let finding =
            Finding::warning(Code::TopUpRemoves, format!("The copy loses {}", count(removed.len(), "segment")))
                .because("The source has purged or merged them. Until they are gone, queries count merged rows twice.")
                .remedy("Pinot keeps their files among the deleted segments for its usual time.");
        return Some(finding.about(removed.iter().map(|segment| &segment.name)));
    }
    if difference.transferred().segments == 0 {
        return Some(
            Finding::note(Code::TopUpNothing, "Nothing has changed").because("The job only verifies the copy again."),
        );
    }
    None
}

fn lost_rows(lost: &[OnlyCopy], cluster: &str, lose_rows: Option<u64>) -> Option<Finding> {
    if lost.is_empty() {
        return None;
    }
    let headline = loss::headline(lost, cluster);
    let finding = if loss::is_accepted(lost, lose_rows) {
        Finding::warning(Code::TopUpLosesRows, format!("{headline}, and will be lost"))
            .remedy("The job removes or replaces these segments, and no others.")
    } else {
        Finding::blocker(Code::TopUpLastCopy, headline).remedy(loss::how_to_accept(lost, lose_rows))
    };
    let cause = format!("The source has purged, merged or replaced {}, and a top-up would too.", words::list(lost));
    Some(finding.because(cause).about(lost))
}

/// `earlier` holds the segments of both halves.
pub fn deepen(earlier: &EarlierCopy) -> Planned<FollowUpDetail> {
    let to = &earlier.intent.to;
    let name = earlier.intent.target_table();
    let (mut plan, held) = earlier.outline(format!("Give {name} on {to} files of its own"));
    let Some(held) = held else { return plan };
    plan.review.checks.check(
        "It is a shallow copy",
        (!held.is_shallow).then(|| {
            Finding::blocker(Code::DeepenNotShallow, format!("{name} is not a shallow copy"))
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
