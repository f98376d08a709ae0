//! Finds the columns that servers fill in, and whether those have today's default or formula.

use std::time::Duration;

use decant_pinot::Pinot;
use decant_plan::{
    checks::answers::Filled,
    model::{
        Definition, RowCounts, TableType,
        digest::Expected,
        structure::{Column, column, columns},
    },
    operations::refresh::{
        HalfWork, Side,
        refill::{self, Outdated, Refill, StoredColumns, as_servers_fill},
    },
    picture::{Reports, Table},
    receipt::Check,
    seen::{Seen, Unread},
};
use tokio::time::timeout;

use super::RefreshRun;
use crate::{
    Error, Result,
    kit::{
        answers::{Ask, Half},
        definitions,
        tables::TableState,
    },
};

/// A plan looks at the oldest segments, which are the ones to lack a column. The job looks at all.
const SEGMENTS_FOR_ANY_PLAN: usize = 20;
const SEGMENTS_FOR_A_CHANGE: usize = 200;
/// Servers may be out of reach.
const LONGEST_SEARCH: Duration = Duration::from_secs(20);

/// Of at most so many segments, oldest first.
pub(super) async fn stored_columns(pinot: &Pinot, state: &TableState, most: usize) -> Result<StoredColumns> {
    let segments = &state.segments;
    let mut positions: Vec<usize> = refill::with_rows(segments).collect();
    positions.sort_by_key(|at| segments.facts(*at).map(|facts| facts.arrived_millis));
    let names: Vec<&str> = positions.iter().take(most).map(|at| segments.layout().names().get(*at)).collect();
    let mut stored = StoredColumns::default();
    stored.add(pinot.loaded_shapes(&state.table.name, &names).await?);
    Ok(stored)
}

/// The rows of each of these segments that lack today's value on some replica.
async fn unlike(pinot: &Pinot, table: &Table, filled: &Filled, segments: &[String]) -> Seen<RowCounts> {
    let half = Half { pinot, table: table.raw_name(), kind: table.kind, is_hybrid: false };
    half.unlike(filled, segments, Ask::EveryReplica).await
}

/// What a plan needs to know. What it cannot read is left to the job and its verification.
pub(super) struct Search<'a> {
    pub pinot: &'a Pinot,
    pub state: &'a TableState,
    pub live: &'a Definition,
    pub wanted: &'a Definition,
}

impl Search<'_> {
    /// `lacking` are the columns that some replicas have yet to fill in at all.
    pub async fn run(&self, reports: &Reports, lacking: &[String]) -> (StoredColumns, Vec<Outdated>) {
        let Self { pinot, state, live, wanted } = *self;
        let kind = state.table.kind;
        let before = Side { schema: &live.schema, config: &live.configs[&kind] };
        let after = Side { schema: &wanted.schema, config: &wanted.configs[&kind] };
        let changed = refill::changed_columns(before, after);
        // A server that has work to do may be about to apply a default, whatever it is reloaded for.
        let may_have_work = reports.values().flatten().any(|report| report.has_work != Some(false));
        let is_routine = live == wanted;
        if changed.is_empty() && !may_have_work && !is_routine {
            return Default::default();
        }
        let most = if changed.is_empty() { SEGMENTS_FOR_ANY_PLAN } else { SEGMENTS_FOR_A_CHANGE };
        let Ok(Ok(stored)) = timeout(LONGEST_SEARCH, stored_columns(pinot, state, most)).await else {
            return Default::default();
        };
        let is_left_alone = |old: &Column| {
            let stays = column(&wanted.schema, old.name).is_some_and(|new| new.data_type == old.data_type);
            stays && !changed.contains(&old.name) && !lacking.iter().any(|name| name == old.name)
        };
        let filled_in: Vec<Column> =
            columns(&live.schema).filter(|old| stored.is_filled(old.name) && is_left_alone(old)).collect();
        let mut outdated = Vec::new();
        for old in filled_in {
            let filled = as_servers_fill(old, before.config, &live.schema);
            let is_derived = match &filled.expected {
                // Whether it got its formula or its default depends on the order in which the columns came.
                Ok(Expected::Derived(formula)) if formula.inputs().any(|input| stored.is_filled(input)) => continue,
                Ok(expected) => matches!(expected, Expected::Derived(_)),
                Err(_) => continue,
            };
            let rows = self.rows_unlike(&filled, &stored.lacking(old.name)).await;
            if rows > 0 {
                let refill = Refill { column: old.name.to_owned(), downloads: is_derived || !may_have_work };
                outdated.push(Outdated { refill, rows });
            }
        }
        (stored, outdated)
    }

    /// What has been found in time is enough.
    async fn rows_unlike(&self, filled: &Filled, segments: &[String]) -> u64 {
        let mut found = RowCounts::new();
        let ask = async {
            for segment in segments.chunks(1) {
                found.extend(unlike(self.pinot, &self.state.table, filled, segment).await.unwrap_or_default());
            }
        };
        _ = timeout(LONGEST_SEARCH, ask).await;
        found.values().sum()
    }
}

/// The plan looks only at the oldest segments, and may not have reached a server.
pub(super) async fn refuse_chained_columns(
    run: &RefreshRun<'_>,
    kind: TableType,
    stored: &StoredColumns,
) -> Result<()> {
    let live = definitions::read(&run.watcher.pinot(), &run.detail.table).await?;
    let side = live.configs.get(&kind).map(|config| Side { schema: &live.schema, config });
    match side.and_then(|side| refill::chained_column(side, stored)) {
        Some(column) => Err(Error::Failed(format!(
            "Loading the archives anew would leave {column} with only its default, so old segments keep their values."
        ))),
        None => Ok(()),
    }
}

/// Whether each refilled column has its new values wherever servers fill it in.
pub(super) async fn checks(run: &RefreshRun<'_>, work: &HalfWork) -> Result<Vec<Check>> {
    let pinot = run.watcher.pinot();
    let state = TableState::with_records(&run.watcher, &work.table).await?;
    let live = definitions::read(&pinot, &run.detail.table).await?;
    let stored = stored_columns(&pinot, &state, usize::MAX).await?;
    let mut checks = Vec::new();
    for Refill { column: name, .. } in &work.refills {
        let names = refill::with_rows(&state.segments).map(|at| state.segments.layout().names().get(at));
        let segments: Vec<String> =
            names.filter(|segment| stored.has(segment, name) != Some(true)).map(str::to_owned).collect();
        let counts = match column(&live.schema, name).zip(live.configs.get(&state.table.kind)) {
            Some((column, config)) => {
                let filled = as_servers_fill(column, config, &live.schema);
                unlike(&pinot, &state.table, &filled, &segments).await
            }
            None => Err(Unread::because("The column has been removed.")),
        };
        checks.push(refill::check(&work.table, name, &stored, &counts));
    }
    Ok(checks)
}
