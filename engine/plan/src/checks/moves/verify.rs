//! Judges a finished rebalance by the ideal state and the external view, read afresh.

use super::Moves;
use crate::{
    model::{Layout, ReplicaState},
    receipt::Check,
    seen::Seen,
    words::{self, count, number},
};

/// What is wrong with one table, as phrases.
#[derive(Debug, Clone, Default)]
pub struct Faults {
    pub replicas: u64,
    pub off_target: Vec<String>,
    pub differences: Vec<String>,
    pub errors: Vec<String>,
}

impl Faults {
    /// `first` is an earlier ideal state. Segments that arrived since are not waited for.
    pub fn of(moves: &Moves, first: &Layout, ideal: &Layout, view: &Layout, enabled: bool) -> Self {
        let mut faults = Self { off_target: moves.unmet(ideal).map(str::to_owned).collect(), ..Self::default() };
        let positions = ideal.names().positions_in(view.names()).zip(ideal.names().positions_in(first.names()));
        for (at, (in_view, _)) in positions.enumerate().filter(|(_, (_, earlier))| earlier.is_some()) {
            let (name, wanted, seen) =
                (ideal.names().get(at), ideal.replicas(at), in_view.map_or(&[][..], |at| view.replicas(at)));
            faults.replicas += wanted.len() as u64;
            for replica in wanted.iter().filter(|replica| enabled && replica.state.is_up()) {
                let server = ideal.server(*replica);
                let state = seen.iter().find(|other| view.server(**other) == server).map(|other| other.state);
                // The view is read after the ideal state, so a consuming segment may have finished in between.
                if state != Some(replica.state) && state != Some(ReplicaState::Online) {
                    faults.differences.push(format!(
                        "{name} is {} on {server}",
                        state.map_or("absent", ReplicaState::label).to_lowercase()
                    ));
                }
            }
            for replica in seen {
                let server = view.server(*replica);
                if replica.state == ReplicaState::Error {
                    faults.errors.push(format!("{name} on {server}"));
                }
                if wanted.iter().all(|other| ideal.server(*other) != server) {
                    faults.differences.push(format!("{name} is still on {server}"));
                }
            }
        }
        faults
    }
}

pub fn checks(tables: &Seen<Vec<Faults>>) -> Vec<Check> {
    let judge = |name: &str, expected: &str, of: fn(&Faults) -> &Vec<String>, fine: &dyn Fn(&[Faults]) -> String| {
        Check::that(name, expected).judge(tables, |tables| match tables.iter().flat_map(of).next() {
            None => Ok(fine(tables)),
            Some(_) => Err(words::list(tables.iter().flat_map(of))),
        })
    };
    let all = |tables: &[Faults]| number(tables.iter().map(|table| table.replicas).sum());
    vec![
        judge("Target", "The ideal state is the target", |own| &own.off_target, &|tables| {
            format!("It is, in {}", count(tables.len(), "table"))
        }),
        judge("External view", "It equals the ideal state", |own| &own.differences, &|tables| {
            format!("{0} of {0} replicas", all(tables))
        }),
        judge("Replicas in error", "None", |own| &own.errors, &|_| "None".to_owned()),
    ]
}

/// `held` is the tables whose ideal state or external view still names the server.
pub fn emptied(server: &str, held: &Seen<Vec<String>>) -> Check {
    Check::that("Drained server", format!("No table names {server}")).judge(held, |held| {
        if held.is_empty() { Ok("None does".to_owned()) } else { Err(format!("It still holds {}", words::list(held))) }
    })
}
