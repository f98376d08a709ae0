//! Reads what a plan needs to know of a table.

use std::collections::HashSet;

use decant_plan::{
    model::{Examination, Segment, TableType},
    operations::repair::{self, Goal, RepairDetail, RepairIntent, Snapshot},
    picture::Segments,
    review::Planned,
};

use crate::{
    Engine, Error, Result,
    kit::{integrity::Examiner, tables::TableState},
    watcher::Fresh,
};

/// A plan reads no more of a table than this, so that it is there within a minute.
const MOST_SEGMENTS: usize = 200;
const MOST_BYTES: u64 = 1_000_000_000;

/// It also spells the table's name in `intent` as Pinot does.
pub(super) async fn plan(engine: &Engine, goal: Goal, intent: &mut RepairIntent) -> Result<Planned<RepairDetail>> {
    let watcher = engine.watcher(&intent.cluster).await?;
    let (name, mut tables) =
        watcher.look(Fresh::States).await?.picture.halves_of(&intent.table).map_err(Error::NotFound)?;
    intent.table = name;
    if goal != Goal::Repair {
        tables.retain(|table| table.ends_with(&TableType::Realtime.suffixed("")));
        if tables.is_empty() {
            return Err(Error::Invalid(format!(
                "{} reads no stream, so it cannot be paused or resumed.",
                intent.table
            )));
        }
        if intent.discard {
            return Err(Error::Invalid("Only a repair discards segments.".to_owned()));
        }
    }
    let mut looks = Vec::new();
    for table in &tables {
        let first = TableState::with_records(&watcher, table).await?;
        let examined = match goal {
            Goal::Repair => examine(engine, &intent.cluster, &first).await?,
            _ => Default::default(),
        };
        let stream = watcher.read_stream(&first.table).await;
        if first.table.consumes() {
            // The picture keeps the answer, or the reason why there is none.
            _ = watcher.read_offsets(&first.table).await;
        }
        looks.push((TableState::with_records(&watcher, table).await?, stream, examined));
    }
    let mut halves = Vec::new();
    for (state, stream, (examination, is_wholly_examined)) in &looks {
        let config = state.table.unread().map_or(state.table.config.as_ref(), Err);
        let config = config.map_err(|unread| Error::Failed(unread.reason.clone()))?;
        halves.push(Snapshot {
            picture: &state.picture,
            table: &state.table,
            config,
            segments: &state.segments,
            stream: stream.clone(),
            examination: examination.clone(),
            is_wholly_examined: *is_wholly_examined,
        });
    }
    Ok(repair::plan(goal, intent, &halves))
}

/// Looks again at what is in error or was found faulty, and at the rest of a small table. Also says whether that was all.
async fn examine(engine: &Engine, cluster: &str, state: &TableState) -> Result<(Examination, bool)> {
    let examiner = Examiner::of(engine, cluster, &state.table.name).await?;
    let all = examiner.finished(|_| true).await?;
    let faulty = HashSet::<&String>::from_iter(state.table.faults.iter().map(|fault| &fault.segment));
    let is_suspect = |segment: &&Segment| faulty.contains(&segment.name) || is_in_error(&state.segments, &segment.name);
    let is_small = within_budget(all.iter()).len() == all.len();
    let chosen = if is_small { all } else { within_budget(all.iter().filter(is_suspect)) };

    let found = examiner.examine(&chosen).await?;
    let names = HashSet::<&str>::from_iter(chosen.iter().map(|segment| &*segment.name));
    let mut known = Examination { faults: state.table.faults.clone(), ..found.clone() };
    known.update(&found, |segment| names.contains(segment));
    Ok((known, is_small))
}

fn is_in_error(segments: &Segments, name: &str) -> bool {
    segments.layout().names().position(name).is_some_and(|at| !segments.in_error(at).is_empty())
}

/// The first is taken whatever its size.
fn within_budget<'a>(segments: impl Iterator<Item = &'a Segment>) -> Vec<Segment> {
    let mut bytes = 0;
    let has_room = |segment: &&Segment| {
        let has_room = bytes < MOST_BYTES;
        bytes += segment.bytes.unwrap_or(0);
        has_room
    };
    segments.take(MOST_SEGMENTS).take_while(has_room).cloned().collect()
}
