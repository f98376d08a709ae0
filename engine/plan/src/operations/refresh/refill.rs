//! How a changed default or formula reaches old segments.
//!
//! A column that came after a segment is not in its archive, and each server fills it in. A reload fills it again if
//! its default has changed. A server does not remember its formula, so for a new one it must start from the archive.
//! A column that the archive has keeps its values, even through a rebuild.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Effect, HalfSnapshot, HalfWork, RefreshDetail, Side, segments_in};
use crate::{
    checks::answers::Filled,
    finding::{Code, Finding},
    model::{
        Amount, Formula, Remedy, ReplicaState, RowCounts, Shape, TableConfig, TableType,
        digest::Expected,
        structure::{Column, column, columns, expression, items},
    },
    picture::Segments,
    receipt::{Check, Outcome},
    seen::Seen,
    words::{self, count},
};

/// Which columns the archives have, for the segments that a server has described.
#[derive(Debug, Clone, Default)]
pub struct StoredColumns(BTreeMap<String, BTreeSet<String>>);

impl StoredColumns {
    pub fn add(&mut self, shapes: BTreeMap<String, Shape>) {
        // A server lists no column until it has swapped a committed segment for its files.
        for (segment, shape) in shapes.into_iter().filter(|(_, shape)| !shape.columns.is_empty()) {
            let stored = shape.columns.into_iter().filter(|(_, column)| !column.is_filled);
            self.0.insert(segment, stored.map(|(name, _)| name).collect());
        }
    }

    /// `None` if that is not known.
    pub fn has(&self, segment: &str, column: &str) -> Option<bool> {
        Some(self.0.get(segment)?.contains(column))
    }

    /// The segments that are known to lack it.
    pub fn lacking(&self, column: &str) -> Vec<String> {
        self.0.iter().filter(|(_, stored)| !stored.contains(column)).map(|(segment, _)| segment.clone()).collect()
    }

    /// Whether servers fill it in somewhere, as far as is known.
    pub fn is_filled(&self, column: &str) -> bool {
        self.0.values().any(|stored| !stored.contains(column))
    }
}

/// A column that the job has servers fill in again.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refill {
    pub column: String,
    /// A plain reload is not enough.
    pub downloads: bool,
}

/// A column in which servers have filled in something else than they would today.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Outdated {
    pub refill: Refill,
    pub rows: u64,
}

/// The finished segments that have rows, by their positions.
pub fn with_rows(segments: &Segments) -> impl Iterator<Item = usize> {
    segments_in(segments, ReplicaState::Online).filter(|at| segments.amount_of(*at).rows > 0)
}

/// The formula by which a server fills a column in. It overlooks one that stands in the schema.
pub fn server_formula<'a>(config: &'a TableConfig, name: &str) -> Option<&'a str> {
    let mut transforms = items(&config.0["ingestionConfig"]["transformConfigs"]);
    transforms.find(|transform| transform["columnName"] == name)?["transformFunction"].as_str()
}

/// What has changed about the way in which a column gets its values.
struct Recipe {
    what: &'static str,
    /// What brings it to a column that servers fill in, if anything does.
    refill: Option<Refill>,
}

fn changed_recipe(before: Side, after: Side, new: Column) -> Option<Recipe> {
    let old = column(before.schema, new.name).filter(|old| old.data_type == new.data_type)?;
    let by = |what, downloads| Some(Recipe { what, refill: Some(Refill { column: new.name.to_owned(), downloads }) });
    if server_formula(before.config, old.name) != server_formula(after.config, new.name) {
        by("formula", true)
    } else if old.role != new.role {
        // A server fails every plain reload of a column that it has filled in for another role.
        by("role", true)
    } else if old.default_value() != new.default_value() {
        by("default", false)
    } else if expression(before.config, old) != expression(after.config, new) {
        Some(Recipe { what: "formula", refill: None })
    } else {
        None
    }
}

/// The existing columns that an edit has get their values in another way.
pub fn changed_columns<'a>(before: Side, after: Side<'a>) -> Vec<&'a str> {
    columns(after.schema).filter(|new| changed_recipe(before, after, *new).is_some()).map(|new| new.name).collect()
}

/// As `Filled::of`, for a column that servers fill in, and no minion.
pub fn as_servers_fill(column: Column, config: &TableConfig, stored: &Value) -> Filled {
    let mut filled = Filled::of(column, config, stored);
    if server_formula(config, column.name).is_none() {
        filled.expected = Ok(Expected::Default(column.default_value()));
    }
    filled
}

/// A filled column whose formula reads another. From the archive, a server would give it only its default.
pub fn chained_column<'a>(after: Side<'a>, stored: &StoredColumns) -> Option<&'a str> {
    let reads_filled = |derived: &Column| {
        let Some(formula) = server_formula(after.config, derived.name) else { return false };
        let reads = |input: &Column| match Formula::parse(formula) {
            Some(formula) => formula.inputs().any(|name| name == input.name),
            None => formula.contains(input.name),
        };
        columns(after.schema).any(|input| input.name != derived.name && stored.is_filled(input.name) && reads(&input))
    };
    columns(after.schema).filter(|derived| stored.is_filled(derived.name)).find(reads_filled).map(|found| found.name)
}

/// The effects of changed defaults, formulas and roles, and the refills that bring them about.
pub(super) fn plan(before: Side, after: Side, half: &HalfSnapshot, table: &str) -> (Vec<Effect>, Vec<Refill>) {
    let segments = &half.segments;
    let chained = chained_column(after, &half.stored);
    let mut effects = Vec::new();
    let mut refills = Vec::new();
    for new in columns(after.schema) {
        let (change, refill, is_edit) = match changed_recipe(before, after, new) {
            Some(Recipe { what, refill }) => (format!("{} has another {what}", new.name), refill, true),
            None => {
                let Some(found) = half.outdated.iter().find(|found| found.refill.column == new.name) else { continue };
                (format!("{} has an earlier default or formula", new.name), Some(found.refill.clone()), false)
            }
        };
        let refill = refill.filter(|refill| !refill.downloads || chained.is_none());
        let is_stored = |at: &usize| half.stored.has(segments.layout().names().get(*at), new.name) == Some(true);
        let (kept, reached): (Vec<usize>, Vec<usize>) =
            with_rows(segments).partition(|at| refill.is_none() || is_stored(at));
        let effect = |remedy, why: String, positions: &[usize]| Effect {
            table: table.to_owned(),
            change: change.clone(),
            remedy,
            why,
            commits: is_edit && half.kind == TableType::Realtime,
            plain_to_see: true,
            only_where_filled: true,
            amount: positions.iter().map(|at| segments.amount_of(*at)).sum::<Amount>(),
            ..Effect::default()
        };
        if is_edit && (!kept.is_empty() || reached.is_empty()) {
            let why = match chained.filter(|_| refill.is_none()) {
                Some(chained) => format!("Loading the archives anew would leave {chained} with only its default."),
                None => "Neither a reload nor a rebuild changes the values that these segments have.".to_owned(),
            };
            effects.push(effect(Remedy::NewSegmentsOnly, why, &kept));
        }
        if let Some(refill) = refill.filter(|_| !reached.is_empty()) {
            let how = if refill.downloads { "download it and fill the column" } else { "fill it" };
            let why = format!("Where the archive lacks the column, servers {how} in again.");
            effects.push(effect(Remedy::Reload, why, &reached));
            refills.push(refill);
        }
    }
    (effects, refills)
}

/// Says that answers change although nobody has asked for that in this edit.
pub(super) fn findings(half: &HalfSnapshot, work: &HalfWork) -> impl Iterator<Item = Finding> {
    let refilled = half.outdated.iter().filter(|outdated| work.refills.contains(&outdated.refill));
    refilled.map(|Outdated { refill: Refill { column, .. }, rows }| {
        Finding::warning(Code::RefreshRefills, format!("{column} will change in at least {}", count(*rows, "row")))
            .because("Servers filled it in by a default or formula that has changed since. They now apply today's.")
            .remedy("If the old values are right, put the old default or formula back instead.")
    })
}

/// Whether a segment must be reloaded for the refills of its table, and if so, whether from its archive.
pub fn download_for(refills: &[Refill], stored: &StoredColumns, segment: &str) -> Option<bool> {
    let due = refills.iter().filter(|refill| stored.has(segment, &refill.column) != Some(true));
    due.map(|refill| refill.downloads).max()
}

impl RefreshDetail {
    /// `table` has its type.
    pub fn refills(&self, table: &str) -> &[Refill] {
        self.halves.iter().find(|half| half.table == table).map_or(&[], |half| &half.refills)
    }
}

/// `unlike` counts the rows without today's value, in the segments that are not known to store the column.
pub fn check(table: &str, column: &str, stored: &StoredColumns, unlike: &Seen<RowCounts>) -> Check {
    let check = Check::that(format!("New values of {column} in {table}"), "Wherever the archive lacks the column");
    let unlike = match unlike {
        Ok(unlike) => unlike,
        Err(unread) => return check.is(Outcome::Unknown, &unread.reason),
    };
    let (old, unknown): (Vec<&String>, Vec<&String>) =
        unlike.keys().partition(|segment| stored.has(segment, column) == Some(false));
    if !old.is_empty() {
        check.is(Outcome::Failed, format!("Not in {}", words::list(old)))
    } else if !unknown.is_empty() {
        check.is(Outcome::Unknown, format!("No server says whether the archive of {} has it", words::list(unknown)))
    } else {
        check.is(Outcome::Passed, format!("In {}", count(stored.lacking(column).len(), "segment")))
    }
}
