//! Tables from random traits go through random operations. A verified job must have left the rows that it promised,
//! and a comparison must find one changed cell.
//!
//! `DECANT_SEEDS=0..200` chooses the seeds. A seed draws from more traits on a complete Pinot.

mod columns;
mod operations;
mod oracle;
mod table;
mod twin;

use std::{ops::Range, thread};

use decant_live::{Console, Lab};
use fastrand::Rng;

use self::{operations::Operation, table::Table};

const OPERATIONS_IN_PLACE: usize = 2;

fn seeds() -> Range<u64> {
    let text = std::env::var("DECANT_SEEDS").unwrap_or("0..3".to_owned());
    let bounds = text.split_once("..").and_then(|(from, to)| Some(from.parse().ok()?..to.parse().ok()?));
    bounds.expect("DECANT_SEEDS is a range, such as 0..200")
}

async fn try_seed(seed: u64) {
    let lab = Lab::shared().await;
    let mut random = Rng::with_seed(seed);
    let table = Table::make(&lab, &mut random).await;
    let console = Console::with_store().await;
    console.add_lab(&lab).await;
    let mut operations = Operation::in_place(&lab, &table);
    random.shuffle(&mut operations);
    operations.truncate(OPERATIONS_IN_PLACE);
    operations.extend([Operation::Recover, Operation::Copy]);
    let mut outcomes = Vec::new();
    for operation in operations {
        outcomes.push(format!("{operation:?} {}", operation.run(&lab, &console, &table).await));
    }
    twin::require_a_changed_cell_to_be_found(&lab, &console, &table, &mut random).await;
    if outcomes.last().is_some_and(|copy| copy.ends_with("verified")) {
        outcomes.push(format!("CutOver {}", Operation::CutOver.run(&lab, &console, &table).await));
    }
    println!("Seed {seed}, {}: {}", table.traits.join(", "), outcomes.join(", "));
}

#[test]
#[ignore = "needs the lab: run ./x test live"]
fn verified_means_the_promised_rows() {
    let start = |seed: u64| {
        // The lab files a test's tables and logs under the name of its thread.
        let named = thread::Builder::new().name(format!("generated::seed_{seed}"));
        let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        (seed, named.spawn(move || runtime().block_on(Box::pin(try_seed(seed)))).unwrap())
    };
    let running = Vec::from_iter(seeds().map(start));
    assert!(!running.is_empty());
    let failed =
        Vec::from_iter(running.into_iter().filter_map(|(seed, thread)| thread.join().is_err().then_some(seed)));
    assert!(failed.is_empty(), "These seeds failed: {failed:?}");
}
