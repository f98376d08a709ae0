//! Each operation's commands, and its plan in words.

mod check;
mod compare;
mod copy;
mod rebalance;
mod refresh;
mod repair;
mod replace;
mod restart;
mod tiers;

use decant_jobs::{Plan, for_each_operation};

use super::{Client, Exit, Failure, apply::InWords};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Copy a table to another cluster
    Copy(copy::Copy),
    /// Copy many tables, or a whole tenant, as one job
    Migrate(copy::migration::Migrate),
    /// Bring an earlier copy's offline segments up to date
    TopUp(copy::TopUp),
    /// Give a shallow copy files of its own
    Deepen(copy::FollowUp),
    /// Remove what a copy created
    Undo(copy::Undo),
    /// Take a copy or a migration to its end, where the source is dropped
    CutOver(copy::cut_over::CutOver),
    /// Save tables to a store, while they ingest
    Snapshot(copy::backup::Snapshot),
    /// List what the stores hold, or a cluster's dropped tables
    Snapshots(copy::backup::Snapshots),
    /// Bring back a lost table, or the segments that a table has lost
    Recover(copy::backup::Recover),
    /// Rebalance a table or a tenant, or drain a server
    Rebalance(rebalance::Rebalance),
    /// Change a table's tier policy, or move what is due under the saved one
    Tiers(tiers::Tiers),
    /// Change a table's config or schema, and bring its segments up to date
    Refresh(refresh::Refresh),
    /// Put back the archives that a rebuild replaced
    Restore(refresh::Restore),
    /// Say whether queries would stay complete if these instances stopped. Exits with 3 if not
    SafeToStop(replace::SafeToStop),
    /// Replace a server with a new one that has its data in place
    Replace(replace::Replace),
    /// Restart instances, a role, a tenant or the whole cluster, in safe waves
    Restart(restart::Restart),
    /// Take a server that is about to stop out of routing, until it has returned and caught up
    PreStop(restart::PreStop),
    /// Let queries reach servers that were left out of routing, once they have caught up
    PutBack(restart::PutBack),
    /// Empty servers together, wait for their stop, and drop them
    Retire(rebalance::Retire),
    /// Compare two tables. Exits with 3 if their answers differ
    Compare(compare::Compare),
    /// Read a table's archives and compare its replicas. Exits with 3 if it finds a fault
    Check(check::Check),
    /// Mend what is wrong with a table
    Repair(repair::Repair),
    /// Stop a table's consumers, once they have committed
    Pause(repair::Pause),
    /// Have a paused table consume again
    Resume(repair::Resume),
}

impl Command {
    pub async fn run(self, client: &Client) -> Result<Exit, Failure> {
        match self {
            Self::Copy(command) => command.run(client).await,
            Self::Migrate(command) => command.run(client).await,
            Self::TopUp(command) => command.run(client).await,
            Self::Deepen(command) => command.deepen(client).await,
            Self::Undo(command) => command.run(client).await,
            Self::CutOver(command) => command.run(client).await,
            Self::Snapshot(command) => command.run(client).await,
            Self::Snapshots(command) => command.run(client).await,
            Self::Recover(command) => command.run(client).await,
            Self::Rebalance(command) => command.run(client).await,
            Self::Tiers(command) => command.run(client).await,
            Self::Refresh(command) => command.run(client).await,
            Self::Restore(command) => command.run(client).await,
            Self::SafeToStop(command) => command.run(client).await,
            Self::Replace(command) => command.run(client).await,
            Self::Restart(command) => command.run(client).await,
            Self::PreStop(command) => command.run(client).await,
            Self::PutBack(command) => command.run(client).await,
            Self::Retire(command) => command.run(client).await,
            Self::Compare(command) => command.run(client).await,
            Self::Check(command) => command.run(client).await,
            Self::Repair(command) => command.run(client).await,
            Self::Pause(command) => command.run(client).await,
            Self::Resume(command) => command.run(client).await,
        }
    }
}

/// An [`InWords`] as a value, so that all operations fit in one array.
struct Entry {
    name: &'static str,
    describe: fn(&Plan) -> decant_jobs::Result<String>,
    has_instructions: bool,
}

fn entry_of(plan: &Plan) -> Option<Entry> {
    fn entry<O: InWords>() -> Entry {
        Entry {
            name: O::NAME,
            describe: |plan| Ok(O::describe(&plan.detail()?)),
            has_instructions: O::HAS_INSTRUCTIONS,
        }
    }
    for_each_operation!(entry).into_iter().find(|entry| entry.name == plan.operation)
}

/// The operation's own part of a plan, in words.
pub fn describe(plan: &Plan) -> decant_jobs::Result<String> {
    match entry_of(plan) {
        Some(entry) => (entry.describe)(plan),
        None => Ok("\nThis release cannot show the rest of the plan. Open its page.\n".to_owned()),
    }
}

pub fn has_instructions(plan: &Plan) -> bool {
    entry_of(plan).is_some_and(|entry| entry.has_instructions)
}
