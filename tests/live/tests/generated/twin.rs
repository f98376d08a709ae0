//! Compares a table with one that is built from the oracle's rows: first as they are, and then with one cell changed.

use decant_live::{Console, Design, Lab, eventually};
use fastrand::Rng;
use serde_json::{Value, json};

use super::{
    oracle::{self, Row},
    table::Table,
};

fn as_input(row: &Row) -> Value {
    row.iter().filter(|(_, cell)| !cell.is_null).map(|(name, cell)| (name.clone(), cell.value.clone())).collect()
}

pub async fn require_a_changed_cell_to_be_found(lab: &Lab, console: &Console, table: &Table, random: &mut Rng) {
    let name = &table.name.name;
    let about = table.traits.join(", ");
    let twin = format!("{name}twin");
    let mut design = Design::of_orders(&twin).offline().configured(|config| {
        config["tableIndexConfig"]["nullHandlingEnabled"] = json!(true);
        config["segmentsConfig"]["replication"] = json!("1");
    });
    design.schema = lab.east.get(&format!("/schemas/{name}")).await;
    design.schema["schemaName"] = json!(twin);
    design.create(lab, &lab.west).await;
    let original = eventually("the oracle reads the table", async || oracle::rows(&lab.east, name).await).await;
    let compare = format!("compare {name} --from east --to west --as {twin}");

    let mut rows = Vec::from_iter(original.iter().map(as_input));
    lab.push(&lab.west, &twin, "all", &rows).await;
    lab.west.await_stored(&twin, "OFFLINE", rows.len()).await;
    let built = oracle::rows(&lab.west, &twin).await.unwrap();
    assert_eq!(oracle::first_difference(&original, &built), None, "The twin of {about} is no twin");
    let same = console.run(&compare).await;
    assert_eq!(same.json["verdict"], "same", "{about}: {} {}", same.json["summary"], same.json["answers"]);

    // The value of another row is one that Pinot is known to tell from this one.
    let differs = |column: &str, one: &Row, other: &Row| one[column] != other[column];
    let mut columns = Vec::from_iter(table.columns.iter().map(|column| column.name));
    random.shuffle(&mut columns);
    let at = random.usize(..rows.len());
    let with_donor = |column| Some((column, original.iter().position(|row| differs(column, row, &original[at]))?));
    let (column, donor) = columns.into_iter().chain(["amount"]).find_map(with_donor).unwrap();
    rows[at][column] = rows[donor][column].clone();
    lab.push(&lab.west, &twin, "all", &rows).await;
    eventually("the twin has the changed cell", async || {
        let changed = oracle::rows(&lab.west, &twin).await?;
        if differs(column, &changed[at], &original[at]) { Ok(()) } else { Err(Value::Null) }
    })
    .await;

    let found = console.run(&compare).await;
    let answers = &found.json["answers"];
    assert_eq!(
        (found.code, &answers["only_on"]),
        (3, &json!([1, 1])),
        "{column} of {about}: {} {answers}",
        found.json["summary"]
    );
    assert_eq!(answers["differences"][0]["columns"], json!([column]), "{about}: {answers:#}");
}
