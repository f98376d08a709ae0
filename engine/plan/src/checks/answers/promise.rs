//! What an operation says that it will do to the answers of the tables that it works on in place.

use serde_json::Value;

use crate::model::{
    Definition, Formula, TableConfig, TableType,
    digest::{Expected, HashFunction, Recipe, Term},
    formula::varies,
    split_table_name,
    structure::{self, Column, ROLES, columns, expression},
};

#[derive(Debug, Clone, Default)]
pub struct Promise {
    pub cluster: String,
    pub tables: Vec<PromisedTable>,
    pub expected_harm: ExpectedHarm,
}

/// What the plan has warned that queries will suffer while the job runs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum ExpectedHarm {
    #[default]
    None,
    /// They may count rows twice, and lose none.
    Surplus,
    Any,
}

/// One half of a table. Whatever is not named here must read the same afterwards.
#[derive(Debug, Clone, Default)]
pub struct PromisedTable {
    /// With its type.
    pub name: String,
    /// Its segments get new files, so a new CRC does not mean that somebody else has replaced one.
    pub is_rebuilt: bool,
    pub removed: Vec<String>,
    /// Each column, with its new type.
    pub converted: Vec<(String, String)>,
    pub filled: Vec<Filled>,
}

/// A column that servers fill in: a new one, or one whose default or formula changes.
#[derive(Debug, Clone, PartialEq)]
pub struct Filled {
    pub term: Term,
    /// The error says why no query can check it.
    pub expected: Result<Expected, String>,
    /// Otherwise a segment may also keep the values that it has.
    pub is_new: bool,
}

impl Filled {
    /// `stored` is the schema of what the segments have, and `config` the one that servers will load them by.
    pub fn of(column: Column, config: &TableConfig, stored: &Value) -> Self {
        let is_stored = |name: &str| structure::column(stored, name).is_some();
        let expected = match expression(config, column).map(Formula::parse) {
            Some(None) => Err(format!("No query can repeat the formula of {}.", column.name)),
            Some(Some(formula)) if formula.inputs().all(is_stored) => Ok(Expected::Derived(formula)),
            _ => Ok(Expected::Default(column.default_value())),
        };
        Self { term: Term::of(column), expected, is_new: !is_stored(column.name) }
    }
}

impl Promise {
    /// For work that changes no answer. The tables have their types.
    pub fn same_answers<'a>(
        cluster: &str,
        tables: impl IntoIterator<Item = &'a String>,
        expected_harm: ExpectedHarm,
    ) -> Self {
        let tables = tables.into_iter().map(|name| PromisedTable { name: name.clone(), ..PromisedTable::default() });
        Self { cluster: cluster.to_owned(), tables: tables.collect(), expected_harm }
    }
}

impl PromisedTable {
    /// The first is for all that must stay. Then there is one for each of `refilled`.
    pub fn recipes(&self, before: &Definition, hash: HashFunction) -> Vec<Recipe> {
        let is_realtime = split_table_name(&self.name).1 == Some(TableType::Realtime);
        let before = if is_realtime { &without_varying_columns(before) } else { before };
        let kept = columns(&before.schema).filter(|column| !self.changes(column.name));
        let lasting = kept.map(|column| self.as_promised(Term::of(column)));
        let mut recipes = vec![Recipe { hash, terms: lasting.collect() }];
        for filled in self.refilled() {
            recipes.push(Recipe { hash, terms: vec![self.as_promised(filled.term.clone())] });
        }
        recipes
    }

    pub fn changes(&self, column: &str) -> bool {
        self.filled.iter().any(|filled| filled.term.column == column) || self.removed.iter().any(|name| name == column)
    }

    pub fn refilled(&self) -> impl Iterator<Item = &Filled> {
        self.filled.iter().filter(|filled| !filled.is_new)
    }

    /// A cast changes nothing once the column has its new type, so one recipe serves before and after.
    fn as_promised(&self, term: Term) -> Term {
        match self.converted.iter().find(|(column, _)| *column == term.column) {
            Some((_, to)) => Term { data_type: to.clone(), cast_to: Some(to.clone()), ..term },
            None => term,
        }
    }
}

/// Leaves out the columns that each consumer fills with the time, or by chance. Even replicas differ in those.
pub fn without_varying_columns(definition: &Definition) -> Definition {
    let is_varying =
        |column: &Column| definition.realtime().and_then(|config| expression(config, *column)).is_some_and(varies);
    let varying = Vec::from_iter(columns(&definition.schema).filter(is_varying).map(|column| column.name.to_owned()));
    without_columns(definition, &varying)
}

pub fn without_columns(definition: &Definition, names: &[String]) -> Definition {
    let mut lasting = definition.clone();
    for (key, _) in ROLES {
        if let Some(Value::Array(specs)) = lasting.schema.get_mut(key) {
            specs.retain(|spec| names.iter().all(|name| spec["name"] != *name));
        }
    }
    lasting
}
