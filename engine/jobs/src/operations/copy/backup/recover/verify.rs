//! Looks at the recovered table afresh, and holds its answers to the snapshot's.

use std::{collections::HashSet, time::Duration};

use decant_plan::{
    checks::{
        answers::{PromisedTable, sample},
        replicas::all_serving,
    },
    model::{Definition, Segment, TableConfig, TableType, digest::Scope},
    operations::copy::{
        backup::{
            replaced,
            stream::{Skipped, begun_at, with_gaps},
            verify::{self, expected},
        },
        name_on_target, skipped,
        verify::{CopiedHalf, commits},
    },
    receipt::{Check, Outcome},
    seen::Unread,
    words,
};

use super::{
    living,
    run::{REPLACED, Recovery},
    stream::STARTS,
};
use crate::{
    Error, Result,
    kit::{
        answers::{self, Ask, Half, Side},
        definitions,
        replicas::await_serving,
    },
    now,
    operations::copy::{
        limits,
        verify::{finish, segments_between_commits},
    },
    runner::DIGESTS_ALL,
};

/// Brokers learn of a segment or a time boundary a moment after the controller, and lack a segment during its commit.
const SETTLE_FOR: Duration = Duration::from_secs(12);
const REALTIME: TableType = TableType::Realtime;

pub(super) async fn everything(recovery: &Recovery<'_>) -> Result<Vec<Check>> {
    let copy = &recovery.copy;
    if let Some(obstacle) = recovery.table_is_gone().await? {
        return Err(copy.job.halt(vec![obstacle]).await);
    }
    limits::put_back(copy).await?;
    let live = &definitions::read(&copy.target, copy.name()).await?;
    let mut checks = Vec::new();
    for (&kind, config) in live.configs.iter().rev() {
        if recovery.detail.creates.contains(&kind) {
            checks.extend(Box::pin(new_half(recovery, live, kind, config)).await?);
        } else if let Some(lost) = recovery.contents.pinned.segments.get(&kind).filter(|lost| !lost.is_empty()) {
            checks.push(replicas(recovery, kind, config).await?);
            checks.push(answers_of(recovery, live, kind, &Vec::from_iter(lost), 0).await?);
        }
    }
    if let Some(left_out) = copy.journal.read(&REPLACED).await?.filter(|_| recovery.named_segments.is_empty()) {
        checks.push(replaced::check(&left_out, &recovery.contents.pinned, live));
    }
    if recovery.makes_a_table() {
        return finish(copy, copy.target_definition().await?, checks).await;
    }
    checks.push(verify::counted_once(&living::no_longer_lost(recovery).await?));
    Ok(checks)
}

async fn replicas(recovery: &Recovery<'_>, kind: TableType, config: &TableConfig) -> Result<Check> {
    let copy = &recovery.copy;
    let states = await_serving(copy.job, &copy.target, &kind.suffixed(copy.name())).await.map_err(Unread::from);
    if kind == REALTIME {
        answers::await_double_counts(copy.job, &[config]).await;
    }
    Ok(all_serving(format!("{} replicas", kind.label()), &states))
}

async fn new_half(
    recovery: &Recovery<'_>,
    live: &Definition,
    kind: TableType,
    config: &TableConfig,
) -> Result<Vec<Check>> {
    let copy = &recovery.copy;
    let mut checks = vec![replicas(recovery, kind, config).await?];
    if kind == REALTIME {
        checks.push(caught_up(recovery, live).await?);
    }
    let starts = copy.journal.read(&STARTS).await?.filter(|_| kind == REALTIME).unwrap_or_default();
    let pinned = copy.manifest().await?;
    let skipped = Skipped::before(&pinned.partitions, starts.clone());
    let manifest = &with_gaps(&pinned, &starts);
    let anchors = &copy.anchors().await?;
    let found = &segments_between_commits(copy, kind, anchors.len()).await.map_err(Unread::from);
    let retention_millis = config.retention_millis(kind);
    let half = CopiedHalf { kind, target_table: copy.name(), manifest, anchors, retention_millis, found, now: now() };
    checks.push(half.segments());
    if !half.pinned().is_empty() {
        checks.push(answers_of(recovery, live, kind, &half.kept_and_purged().0, skipped.messages).await?);
    }
    if kind == REALTIME {
        let mut offsets = skipped.stated_in(half.offsets(), &pinned, recovery.detail.snapshot.is_some());
        // Nobody has accepted that loss, and a drill is there to tell whether the snapshot still suffices.
        if recovery.detail.drill && skipped.messages > 0 {
            offsets.outcome = Outcome::Failed;
        }
        checks.push(offsets);
        let ids = Vec::from_iter(anchors.iter().map(|anchor| anchor.partition));
        checks.push(skipped::check(&begun_at(anchors, &starts), found, &copy.target.retained(config, &ids).await));
        if !config.refuses_forced_commits() {
            checks.push(commits(&begun_at(anchors, &starts), found, config.discards_rows()));
        }
        if config.is_upsert() {
            let odd = Side::whole(&copy.target, copy.name(), live).odd_winners().await.map_err(Unread::from);
            checks.push(Check::that("Upsert winners", "The same on every replica").judge(&odd, |odd| {
                match odd.is_empty() {
                    true => Ok("The same on every replica".to_owned()),
                    false => Err(format!("The replicas of {} show different rows", words::list(odd))),
                }
            }));
        }
    }
    Ok(checks)
}

/// Until it has, queries lack the rows that were in no archive, and an upsert table shows rows that they supersede.
async fn caught_up(recovery: &Recovery<'_>, live: &Definition) -> Result<Check> {
    let Recovery { copy, contents, .. } = recovery;
    let check = Check::that("Stream", "Read as far as it went when the verification began");
    let marks = contents.stream_marks(&copy.intent);
    let mut waiting = copy.job.waiting();
    waiting.say("Waiting for the consumers to catch up with the stream.".to_owned());
    match answers::await_stream_ends(&Side::whole(&copy.target, copy.name(), live), &marks).await {
        Ok(()) => Ok(check.is(Outcome::Passed, "Every consumer has caught up")),
        Err(Error::Failed(why)) => Ok(check.is(Outcome::Failed, why)),
        Err(error) => Err(error),
    }
}

/// `skipped` counts the messages that Kafka had dropped.
async fn answers_of(
    recovery: &Recovery<'_>,
    live: &Definition,
    kind: TableType,
    segments: &[&Segment],
    skipped: u64,
) -> Result<Check> {
    let name = format!("{} answers", kind.label());
    let look = || async {
        match digest(recovery, live, kind, segments, skipped, &name).await {
            Err(error @ Error::Store(_)) => Err(error),
            Err(error) => Ok(Check::that(&name, "The saved rows").is(Outcome::Unknown, error.to_string())),
            check => check,
        }
    };
    recovery.copy.job.settle(SETTLE_FOR, look, |check| check.outcome == Outcome::Passed).await
}

async fn digest(
    recovery: &Recovery<'_>,
    live: &Definition,
    kind: TableType,
    segments: &[&Segment],
    skipped: u64,
    name: &str,
) -> Result<Check> {
    let Recovery { copy, contents, .. } = recovery;
    let table = kind.suffixed(copy.name());
    let half = Half { pinot: &copy.target, table: copy.name(), kind, is_hybrid: live.configs.len() > 1 };
    let saved = contents.halves.get(&kind).and_then(|half| half.answers.as_ref());
    let hash = copy.target.hash_function(copy.name(), Scope::Stored(kind)).await?;
    let recipes = PromisedTable { name: table.clone(), ..PromisedTable::default() }.recipes(live, hash);
    let renamed =
        Vec::from_iter(segments.iter().map(|&segment| (name_on_target(kind, &segment.name, copy.name()), segment)));
    let expected = expected(saved, recipes, &renamed);

    // Every segment is counted, since newer rows explain those that an upsert table no longer shows.
    let mut present = half.segments().await?;
    let mut found = half.count(&present, expected.recipes.clone()).await?;
    let comparable: HashSet<&String> =
        if saved.is_some() { expected.digested().collect() } else { expected.segments.keys().collect() };
    present.retain(|segment| comparable.contains(&segment.name));
    let share = contents.pinned.scan().share(copy.job.journal.read(&DIGESTS_ALL).await?.is_some());
    half.digest(copy.job, &table, &mut found, &sample(&present, share), Ask::EveryReplica).await?;
    let is_upsert = live.configs.get(&kind).is_some_and(TableConfig::is_upsert);
    Ok(verify::answers(name, expected, &found, is_upsert, skipped))
}
