//! Judges the moving of replicas: what it would do, how far it has come, why it stands still, and how it ended.

mod board;
pub mod follow;
mod hazards;
mod outlook;
mod progress;
mod routes;
mod simulate;
pub mod stall;
mod target;
pub mod verify;

pub use board::{Board, Phase, TableBoard};
pub use hazards::{check_disks, check_options, check_table, commits_first};
pub use outlook::{Holdings, Outlook, ServerImpact, TableOutlook};
pub use progress::{Lagging, MoveProgress, ServerProgress};
pub use routes::{Move, Moves, Sizes};
pub use simulate::Stage;
pub use stall::MoveRemedy;
pub use target::Target;

use crate::{
    checks::answers::ExpectedHarm,
    finding::{Checks, Code, Finding},
    review::Call,
};

/// Merges findings of one kind, and lists the checks that found nothing if `all_ran`.
pub fn reviewed(found: Vec<Finding>, all_ran: bool) -> Checks {
    let mut passed = Vec::new();
    for (codes, claim) in hazards::CLAIMS {
        if all_ran && !found.iter().any(|finding| codes.iter().any(|code| finding.is(*code))) {
            passed.push(claim.to_owned());
        }
    }
    let mut checks = Checks { findings: Vec::new(), passed };
    checks.add(crate::finding::merged(found));
    checks
}

pub fn expected_harm(checks: &Checks) -> ExpectedHarm {
    let has = |code: Code| checks.findings.iter().any(|finding| finding.is(code));
    if [Code::RebalanceDowntime, Code::RebalanceRoutingMode, Code::RebalanceBestEfforts].into_iter().any(has) {
        ExpectedHarm::Any
    } else if has(Code::RebalanceCountsTwice) {
        ExpectedHarm::Surplus
    } else {
        ExpectedHarm::None
    }
}

/// The calls with which `table` is rebalanced.
pub fn calls(cluster: &str, table: &str) -> Vec<Call> {
    let table = crate::model::split_table_name(table).0;
    vec![
        Call::read(cluster, format!("POST /tables/{table}/rebalance?dryRun=true")),
        Call::write(cluster, format!("POST /tables/{table}/rebalance")),
    ]
}
