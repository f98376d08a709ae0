//! Reads every row of a table from its broker, in another way than Decant does.

use std::collections::BTreeMap;

use decant_live::Cluster;
use serde_json::Value;

#[derive(Debug, Clone, PartialEq)]
pub struct Cell {
    /// A null has its column's default.
    pub value: Value,
    pub is_null: bool,
}

pub type Row = BTreeMap<String, Cell>;

/// In the order of their ids.
pub async fn rows(cluster: &Cluster, table: &str) -> Result<Vec<Row>, Value> {
    let schema = cluster.get(&format!("/schemas/{table}")).await;
    let fields = schema.as_object().unwrap().values().filter_map(Value::as_array).flatten();
    let fields = Vec::from_iter(fields.filter(|field| field["name"].is_string()));
    let selected = Vec::from_iter(fields.iter().map(|field| format!("\"{}\"", name(field)))).join(", ");
    let found = cluster.query(&format!("SELECT {selected} FROM \"{table}\" LIMIT 10000")).await?;
    let mut rows = Vec::new();
    for values in found.as_array().into_iter().flatten() {
        let cell =
            |(field, value): (&&Value, &Value)| (name(field).to_owned(), Cell { value: value.clone(), is_null: false });
        rows.push(Row::from_iter(fields.iter().zip(values.as_array().unwrap()).map(cell)));
    }
    rows.sort_by_key(|row| row["id"].value.as_i64());

    for column in fields.into_iter().map(name) {
        let nulls =
            cluster.query(&format!("SELECT id FROM \"{table}\" WHERE \"{column}\" IS NULL LIMIT 10000")).await?;
        let ids = Vec::from_iter(nulls.as_array().into_iter().flatten().map(|found| &found[0]));
        for row in rows.iter_mut().filter(|row| ids.contains(&&row["id"].value)) {
            row.get_mut(column).unwrap().is_null = true;
        }
    }
    Ok(rows)
}

fn name(field: &Value) -> &str {
    field["name"].as_str().unwrap()
}

/// The first pair of rows that differ, for a report.
pub fn first_difference(expected: &[Row], found: &[Row]) -> Option<String> {
    let at = (0..expected.len().max(found.len())).find(|at| expected.get(*at) != found.get(*at))?;
    Some(format!("{} rows for {}, and {:?} for {:?}", found.len(), expected.len(), found.get(at), expected.get(at)))
}
