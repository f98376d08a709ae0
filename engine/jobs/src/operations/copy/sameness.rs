//! Holds the target's answers to the source's: the copied segments by their digests, and what each side has consumed
//! by itself row by row.

use std::{collections::HashMap, time::Duration};

use decant_plan::{
    checks::{
        answers::{Change, Reading, Sameness, apart_from_blank, sample, without_columns, without_varying_columns},
        compare::{Answers, Bucket, Question, Verdict},
    },
    model::{
        Definition, Segment, TableConfig, TableType,
        digest::{HashFunction, Recipe, Scope},
    },
    operations::copy::{
        CopyData,
        anchor::follows,
        skipped,
        verify::{self, CopiedHalf},
    },
    receipt::{Check, Outcome},
    seen::Unread,
};

use super::run::CopyRun;
use crate::{
    Error, Result,
    kit::{
        answers::{self, Ask, Half, Side},
        definitions,
    },
    runner::DIGESTS_ALL,
};

/// Brokers learn of a segment or a time boundary a moment after the controller, and lack a segment during its commit.
/// A new upsert segment can count twice for 10 s.
const SETTLE_FOR: Duration = Duration::from_secs(12);
const REALTIME: TableType = TableType::Realtime;

async fn both_definitions(run: &CopyRun<'_>) -> Result<(Definition, Definition)> {
    tokio::try_join!(definitions::read(run.source()?, &run.intent.table), definitions::read(&run.target, run.name()))
}

pub(super) async fn copied_segments(run: &CopyRun<'_>, half: &CopiedHalf<'_>) -> Result<Check> {
    let name = format!("{} answers", half.kind.label());
    let look = || async {
        match digest_both(run, half, name.clone()).await {
            Err(error @ Error::Store(_)) => Err(error),
            Err(error) => Ok(Check::that(&name, "The same rows on both").is(Outcome::Unknown, error.to_string())),
            check => check,
        }
    };
    run.job.settle(SETTLE_FOR, look, |check| check.outcome == Outcome::Passed).await
}

async fn digest_both(run: &CopyRun<'_>, copied: &CopiedHalf<'_>, name: String) -> Result<Check> {
    let kind = copied.kind;
    let (mut old, mut new) = both_definitions(run).await?;
    if kind == REALTIME {
        [old, new] = [&old, &new].map(without_varying_columns);
    }
    let source = Half { pinot: run.source()?, table: &run.intent.table, kind, is_hybrid: old.configs.len() > 1 };
    let target = Half { pinot: &run.target, table: run.name(), kind, is_hybrid: new.configs.len() > 1 };
    let scope = Scope::Stored(kind);
    let hashes = tokio::try_join!(
        run.source()?.hash_function(source.table, scope),
        run.target.hash_function(target.table, scope)
    )?;
    let hash = if hashes.0 == hashes.1 { hashes.0 } else { HashFunction::Md5 };
    let recipe = Recipe { hash, terms: Question::of(&old, &new, Bucket::Day).terms };

    let kept = copied.kept_and_purged().0;
    let on_target =
        Vec::from_iter(kept.iter().map(|&pinned| Segment { name: copied.target_name(pinned), ..pinned.clone() }));
    let target_names: HashMap<&String, &String> =
        kept.iter().zip(&on_target).map(|(old, new)| (&old.name, &new.name)).collect();
    let mut on_source = source.segments().await?;
    on_source.retain(|segment| target_names.contains_key(&segment.name));
    let share = copied.manifest.scan().share(run.job.journal.read(&DIGESTS_ALL).await?.is_some());
    let chosen = sample(&on_source, share);
    let chosen_on_target = Vec::from_iter(chosen.iter().map(|name| target_names[name].clone()));

    // Each side's newer rows decide which of these it shows, so those are compared with the rest of the table.
    let is_upsert = old.configs.get(&kind).is_some_and(TableConfig::is_upsert);
    let read =
        async |half: &Half<'_>, cluster: &str, segments: &[Segment], chosen: &[String], ask| -> Result<Reading> {
            let mut reading = half.count(segments, vec![recipe.clone()]).await?;
            for segment in reading.segments.values_mut().filter(|_| is_upsert) {
                segment.visible = segment.stored;
            }
            let scan_name = format!("{} on {cluster}", kind.suffixed(half.table));
            half.digest(run.job, &scan_name, &mut reading, chosen, ask).await?;
            Ok(reading)
        };
    let (mut first, second) = tokio::try_join!(
        read(&source, &run.intent.from, &on_source, &chosen, Ask::OneReplica),
        read(&target, &run.intent.to, &on_target, &chosen_on_target, Ask::EveryReplica)
    )?;
    first.segments = first.segments.into_iter().map(|(name, segment)| (target_names[&name].clone(), segment)).collect();
    let labels = ["on the source", "on the target"];
    Ok(Sameness { first: &first, second: &second, change: Change::SameFiles, is_upsert: false, labels }.check(name))
}

/// Where the plan has the two consume other rows, this can show only that the target skipped no message.
pub(super) async fn consumed_rows(run: &CopyRun<'_>, planned: &TableConfig) -> Result<Check> {
    let intent = &run.intent;
    let has_all_history = intent.data == CopyData::Whole && !intent.range().is_limited();
    let is_alike = run.reviewed.realtime().is_some_and(|source| verify::ingests_alike(source, planned));
    if !is_alike || !intent.start_offsets.is_empty() || (planned.is_keyed() && !has_all_history) {
        return skipped_messages(run, planned).await;
    }
    let name = match (planned.is_upsert(), planned.is_dedup()) {
        (true, _) => "Upsert winners",
        (_, true) => "Rows kept by dedup",
        _ => "Consumed rows",
    };
    let look = || async {
        let judge = async |left_out: &[String]| {
            let answers = compare_streams(run, planned.is_upsert(), left_out).await.map_err(Unread::from);
            verify::consumed_rows(name, &answers)
        };
        let check = judge(&[]).await;
        let blank = if check.outcome == Outcome::Failed { blank_on_source(run).await? } else { Vec::new() };
        if blank.is_empty() {
            return Ok(check);
        }
        let check = judge(&blank).await;
        Ok(Check { found: format!("{}{}", check.found.trim_end_matches('.'), apart_from_blank(&blank)), ..check })
    };
    run.job.settle(SETTLE_FOR, look, |check| check.outcome == Outcome::Passed).await
}

async fn skipped_messages(run: &CopyRun<'_>, planned: &TableConfig) -> Result<Check> {
    let anchors = run.anchors().await?;
    let found = run.target.segments(run.name(), REALTIME).await.map(|listing| listing.segments).map_err(Unread::from);
    let partitions = Vec::from_iter(anchors.iter().map(|anchor| anchor.partition));
    let retained = run.target.retained(planned, &partitions).await;
    Ok(skipped::check(&anchors, &found, &retained))
}

/// The source's consumers do not know a column that came after them, and the target's do.
async fn blank_on_source(run: &CopyRun<'_>) -> Result<Vec<String>> {
    let source = Half { pinot: run.source()?, table: &run.intent.table, kind: REALTIME, is_hybrid: false };
    let consuming = source.segments().await?.into_iter().filter(|segment| !segment.status.is_complete());
    let names = Vec::from_iter(consuming.map(|segment| segment.name));
    source.blank_columns(&definitions::read(run.source()?, source.table).await?, &names).await
}

async fn compare_streams(run: &CopyRun<'_>, is_upsert: bool, left_out: &[String]) -> Result<Answers> {
    let (old, new) = both_definitions(run).await?;
    let [old, new] = [&old, &new].map(|side| without_columns(&without_varying_columns(side), left_out));
    let mut source = Side::whole(run.source()?, &run.intent.table, &old);
    let mut target = Side::whole(&run.target, run.name(), &new);
    if !is_upsert {
        let manifest = run.manifest().await?;
        let anchors = run.anchors().await?;
        let history = run.source()?.segments(source.table, REALTIME).await?.segments.into_iter();
        // One that never finished has no file, so any row that it answers with must be found missing.
        let is_history = |segment: &Segment| segment.status.is_complete() && !manifest.is_streamed(segment);
        source.left_out = history.filter(is_history).map(|segment| segment.name).collect();
        let copied = run.target.segments(target.table, REALTIME).await?.segments.into_iter();
        target.left_out = copied.filter(|segment| !follows(&anchors, segment)).map(|segment| segment.name).collect();
        source.scope = Scope::Stored(REALTIME);
        target.scope = Scope::Stored(REALTIME);
    }
    let mut answers = answers::diff([source, target], Bucket::Day, false).await?;
    // The target has the schema that was planned, whatever has been added to the source's since.
    answers.skipped.clear();
    if answers.judge().0 != Verdict::Different {
        answers.odd_segments[1] = Side::whole(&run.target, run.name(), &new).odd_winners().await?;
    }
    Ok(answers)
}
