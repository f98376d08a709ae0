//! What a refresh promises about the table's answers, and where that may not be what the user expects.

use super::{
    HalfWork, RefreshDetail, RefreshSnapshot,
    refill::{as_servers_fill, server_formula},
};
use crate::{
    checks::answers::{ExpectedHarm, Filled, Promise, PromisedTable},
    finding::{Code, Finding},
    model::{
        Definition, Formula, split_table_name,
        structure::{Column, column, columns, expression},
    },
    words::{self, count},
};

impl RefreshDetail {
    pub fn promise(&self) -> Promise {
        let tables = self.halves.iter().filter_map(|work| self.promised(work));
        Promise { cluster: self.cluster.clone(), tables: tables.collect(), expected_harm: ExpectedHarm::None }
    }

    fn promised(&self, work: &HalfWork) -> Option<PromisedTable> {
        let diff = self.diff.as_ref()?;
        let before = diff.before();
        let after = diff.after();
        let kind = split_table_name(&work.table).1?;
        let config = after.configs.get(&kind)?;
        let old_config = before.configs.get(&kind)?;
        let mut filled = Vec::new();
        for new in columns(&after.schema) {
            let old = column(&before.schema, new.name);
            let is_refilled = old.is_some_and(|old| {
                let has_new_default = old.data_type == new.data_type && old.default_value() != new.default_value();
                has_new_default || expression(old_config, old) != expression(config, new)
            });
            let is_refilled = is_refilled || work.refills.iter().any(|refill| refill.column == new.name);
            if old.is_none() || is_refilled || work.lacking.iter().any(|name| name == new.name) {
                let fill = if work.rebuilds { Filled::of } else { as_servers_fill };
                filled.push(fill(new, config, &before.schema));
            }
        }
        let removed = columns(&before.schema).filter(|old| column(&after.schema, old.name).is_none());
        let conversions = self.conversions.iter().filter(|conversion| conversion.table == work.table);
        Some(PromisedTable {
            name: work.table.clone(),
            is_rebuilt: work.rebuilds,
            removed: removed.map(|old| old.name.to_owned()).collect(),
            converted: conversions.map(|conversion| (conversion.column.clone(), conversion.to.clone())).collect(),
            filled,
        })
    }
}

fn absent_inputs<'a>(definition: &Definition, formula: &'a Formula) -> Vec<&'a str> {
    formula.inputs().filter(|input| column(&definition.schema, input).is_none()).collect()
}

pub(super) fn findings(seen: &RefreshSnapshot, detail: &RefreshDetail) -> Vec<Finding> {
    let rows: u64 = seen.halves.iter().map(|half| half.segments.amount.rows).sum();
    let of_formula = |new: Column| {
        seen.wanted.configs.values().find_map(|config| {
            let text = expression(config, new)?;
            let is_overlooked = server_formula(config, new.name).is_none() && !detail.rebuilds();
            if is_overlooked { Some(formula_in_schema(new, rows)) } else { formula(&seen.live, text, new, rows) }
        })
    };
    let is_refilled =
        |name: &str| detail.halves.iter().flat_map(|half| &half.refills).any(|refill| refill.column == name);
    let of_column = |new: Column| match column(&seen.live.schema, new.name) {
        Some(old) if is_refilled(new.name) => time_unit(old, new, rows).or_else(|| of_formula(new)),
        Some(old) => time_unit(old, new, rows),
        None => of_formula(new),
    };
    columns(&seen.wanted.schema).filter(|_| rows > 0).filter_map(of_column).collect()
}

fn formula_in_schema(new: Column, rows: u64) -> Finding {
    Finding::warning(Code::RefreshFormulaInput, format!("{} gets only its default in {}", new.name, count(rows, "row")))
        .because("Its formula stands in the schema, which servers overlook when they fill a column in.")
        .remedy("Move it to the config's ingestionConfig.transformConfigs.")
}

fn time_unit(old: Column, new: Column, rows: u64) -> Option<Finding> {
    if old.counts_time_like(new) {
        return None;
    }
    // With the same type, the new format may be the correction of a wrong one.
    let at_level = if old.data_type == new.data_type { Finding::warning } else { Finding::blocker };
    let finding = at_level(
        Code::RefreshTimeUnit,
        format!("{} would stand for other instants in {}", new.name, count(rows, "row")),
    )
    .because(format!(
        "Its format goes from {} to {}, and Pinot converts no stored value.",
        old.time_format()?,
        new.time_format()?
    ))
    .remedy("Add a new column in that format, derived from this one.");
    Some(finding)
}

fn formula(live: &Definition, text: &str, new: Column, rows: u64) -> Option<Finding> {
    let Some(formula) = Formula::parse(text) else {
        let finding =
            Finding::warning(Code::RefreshFormulaUnchecked, format!("The values of {} cannot be checked", new.name))
                .because("No query can repeat its formula, so the job ends unverified.")
                .remedy("Write the formula in plain SQL, with nothing that depends on the time or on chance.");
        return Some(finding);
    };
    let absent = absent_inputs(live, &formula);
    (!absent.is_empty()).then(|| {
        Finding::warning(
            Code::RefreshFormulaInput,
            format!("{} gets only its default in {}", new.name, count(rows, "row")),
        )
        .because(format!("Its formula reads {}, which the segments do not have.", words::list(&absent)))
        .remedy("Check the spelling. A field of the stream reaches only the rows that arrive from now on.")
    })
}
