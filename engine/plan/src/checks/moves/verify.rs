//! Judges moved tables by their ideal states and external views, read afresh.

use std::collections::HashMap;

use super::{Moves, Target};
use crate::{
    checks::replicas::{Condition, ReplicaStates},
    model::Layout,
    receipt::Check,
    seen::{Seen, Unread},
    words::{self, count, number},
};

/// A table's ideal state against what the job recorded of its target.
#[derive(Debug, Default)]
pub struct Comparison<'a> {
    faults: Vec<String>,
    /// Segments that the job did not move, and that are not where its target has them, or are not in its target.
    doubts: Vec<Doubt<'a>>,
}

#[derive(Debug)]
struct Doubt<'a> {
    segment: &'a str,
    servers: Vec<&'a str>,
    is_in_target: bool,
}

impl<'a> Comparison<'a> {
    /// A segment that has been deleted since, as by retention, is no fault.
    pub fn of(table: &str, moves: &Moves, target: &Target, ideal: &'a Layout) -> Self {
        let mut comparison = Self::default();
        let places: HashMap<_, _> = target.places().collect();
        if ideal.names().is_empty() && !(places.is_empty() && moves.segments.is_empty()) {
            comparison.faults.push(format!("{table} has no segment left"));
        }
        for (at, segment) in ideal.names().iter().enumerate() {
            let servers: Vec<&str> = ideal.servers_of(at).collect();
            let place = places.get(segment);
            let is_switched_off = ideal.replicas(at).iter().any(|replica| !replica.state.is_up());
            if is_switched_off && place.is_some_and(|place| place.all_up) {
                comparison.faults.push(format!("{segment} has a replica that is switched off"));
            }
            match (moves.destination(segment), place) {
                (Some(destination), _) if destination == servers => {}
                (Some(destination), _) => comparison.faults.push(misplaced(segment, &servers, &destination)),
                (None, Some(place)) if place.servers == servers => {}
                (None, Some(place)) if place.servers.len() > servers.len() => {
                    comparison.faults.push(misplaced(segment, &servers, &place.servers));
                }
                (None, _) => comparison.doubts.push(Doubt { segment, servers, is_in_target: place.is_some() }),
            }
        }
        comparison
    }

    /// Whether only Pinot can say if some segments are in their place.
    pub fn needs_dry_run(&self) -> bool {
        self.faults.is_empty() && !self.doubts.is_empty()
    }

    /// Pinot relocates segments by itself, and then `dry_run` has them where they are. A segment that the target
    /// does not know, as it arrived later, needs only its number of replicas.
    pub fn consult(&mut self, dry_run: &Layout) {
        for Doubt { segment, servers, is_in_target } in self.doubts.drain(..) {
            let Some(at) = dry_run.names().position(segment) else {
                self.faults.extend(dry_run.names().is_empty().then(|| format!("Pinot gives {segment} no place")));
                continue;
            };
            let wanted: Vec<&str> = dry_run.servers_of(at).collect();
            if wanted.len() > servers.len() || (is_in_target && wanted != servers) {
                self.faults.push(misplaced(segment, &servers, &wanted));
            }
        }
    }

    /// What is off the target, as phrases.
    pub fn faults(self) -> Seen<Vec<String>> {
        if self.needs_dry_run() {
            let segments = words::list(self.doubts.iter().map(|doubt| doubt.segment));
            return Err(Unread::because(format!("Pinot has not said where {segments} should be.")));
        }
        Ok(self.faults)
    }
}

fn misplaced(segment: &str, servers: &[&str], wanted: &[impl ToString]) -> String {
    let wanted = words::list(wanted.iter().map(ToString::to_string));
    format!("{segment} is assigned to {} in place of {wanted}", words::list(servers))
}

/// A table's external view against its ideal state, as phrases.
#[derive(Debug, Clone, Default)]
pub struct ViewFaults {
    pub replicas: u64,
    pub differences: Vec<String>,
    pub errors: Vec<String>,
}

impl ViewFaults {
    /// No replica of a table that is `meant_to_be_disabled` needs to be up.
    pub fn of(states: &ReplicaStates, meant_to_be_disabled: bool) -> Self {
        let mut faults = Self { replicas: states.assigned, ..Self::default() };
        for straggler in &states.stragglers {
            if straggler.condition == Condition::Failed {
                faults.errors.push(format!("{} on {}", straggler.segment, straggler.server));
            }
            if !meant_to_be_disabled && straggler.condition != Condition::SwitchedOff {
                faults.differences.push(straggler.to_string());
            }
        }
        for (segment, server) in &states.surplus {
            faults.differences.push(format!("{segment} is still on {server}"));
        }
        faults
    }

    /// Another look would show nothing better.
    pub fn is_final(&self) -> bool {
        self.differences.is_empty() || !self.errors.is_empty()
    }
}

/// What is wrong with one table.
#[derive(Debug, Clone)]
pub struct TableFaults {
    pub off_target: Seen<Vec<String>>,
    pub view: Seen<ViewFaults>,
}

pub fn checks(tables: &[TableFaults]) -> Vec<Check> {
    let off_target = gather(tables.iter().map(|table| table.off_target.as_ref()));
    let differences = gather(tables.iter().map(|table| table.view.as_ref().map(|view| &view.differences)));
    let errors = gather(tables.iter().map(|table| table.view.as_ref().map(|view| &view.errors)));
    let replicas = number(tables.iter().flat_map(|table| &table.view).map(|view| view.replicas).sum());
    let at_target = format!("It is, in {}", count(tables.len(), "table"));
    vec![
        Check::that("Target", "The ideal state is the target").judge(&off_target, |faults| verdict(faults, at_target)),
        Check::that("External view", "It equals the ideal state")
            .judge(&differences, |faults| verdict(faults, format!("{replicas} of {replicas} replicas"))),
        Check::that("Replicas in error", "None").judge(&errors, |faults| verdict(faults, "None".to_owned())),
    ]
}

/// A fault in one table outweighs a doubt about another.
fn gather<'a>(tables: impl Iterator<Item = Result<&'a Vec<String>, &'a Unread>>) -> Seen<Vec<&'a String>> {
    let mut faults = Vec::new();
    let mut first_unread = None;
    for table in tables {
        match table {
            Ok(found) => faults.extend(found),
            Err(unread) => first_unread = first_unread.or(Some(unread)),
        }
    }
    match first_unread {
        Some(unread) if faults.is_empty() => Err(unread.clone()),
        _ => Ok(faults),
    }
}

fn verdict(faults: &[&String], if_none: String) -> Result<String, String> {
    if faults.is_empty() { Ok(if_none) } else { Err(words::list(faults)) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        checks::moves::Sizes,
        picture::tests::{Cluster, layout},
        receipt::Outcome::{self, Failed, Passed, Unknown},
    };

    const BEFORE: &str = "1:a,b 2:a,b";
    /// The first segment moves, and the second stays.
    const TARGET: &str = "1:a,c 2:a,b";

    fn moves_to(target: &str) -> Moves {
        let picture = Cluster::with(BEFORE, BEFORE).picture();
        let segments = picture.tables[0].segments.as_ref().unwrap();
        Moves::between(segments, &layout(target), Sizes::of(segments, None))
    }

    fn outcome(moves: &Moves, target: &Target, ideal: &str, dry_run: Option<&str>) -> Outcome {
        let ideal = layout(ideal);
        let mut comparison = Comparison::of("t", moves, target, &ideal);
        if let Some(dry_run) = dry_run {
            comparison.consult(&layout(dry_run));
        }
        checks(&[TableFaults { off_target: comparison.faults(), view: Ok(ViewFaults::default()) }])[0].outcome
    }

    #[test]
    fn every_segment_is_held_to_the_target_whether_it_moved_or_not() {
        let target = Target::new(&layout(TARGET), false);
        for (ideal, dry_run, expected, case) in [
            (TARGET, None, Passed, "as planned"),
            ("1:a,c", None, Passed, "retention took a segment"),
            ("", None, Failed, "every segment is gone"),
            ("1:a,b 2:a,b", Some("1:a,b 2:a,b"), Failed, "the move was undone"),
            ("1:a,c 2:a", Some("1:a,c 2:a"), Failed, "a segment that stayed lost a replica"),
            ("1:a,c 2:a,b=OFFLINE", None, Failed, "a replica was switched off"),
            ("1:a,c 2:a,c", Some(TARGET), Failed, "a segment that stayed is on the wrong server"),
            ("1:a,c 2:a,c", Some("1:a,c 2:a,c"), Passed, "Pinot relocated it"),
            ("1:a,c 2:a,c", None, Unknown, "Pinot does not say whether it did"),
            ("1:a,c 2:a,b 3:a,b", Some("3:b,c"), Passed, "a new segment has its replicas"),
            ("1:a,c 2:a,b 3:a", Some("3:b,c"), Failed, "a new segment is a replica short"),
        ] {
            assert_eq!(outcome(&moves_to(TARGET), &target, ideal, dry_run), expected, "{case}");
        }
    }

    #[test]
    fn a_table_that_needed_no_move_has_a_target_too() {
        let target = Target::new(&layout(BEFORE), false);
        assert_eq!(outcome(&moves_to(BEFORE), &target, BEFORE, None), Passed);
        assert_eq!(outcome(&moves_to(BEFORE), &target, "1:a 2:a", None), Failed);
    }

    #[test]
    fn a_job_that_recorded_only_its_moves_asks_pinot_about_the_rest() {
        let judged = |ideal, dry_run| outcome(&moves_to(TARGET), &Target::default(), ideal, dry_run);
        assert_eq!(judged(TARGET, Some(TARGET)), Passed);
        assert_eq!(judged("1:a,c 2:a", Some(TARGET)), Failed);
        assert_eq!(judged(TARGET, Some("")), Failed);
        assert_eq!(judged(TARGET, None), Unknown);
    }

    #[test]
    fn a_table_that_is_unknown_hides_no_fault_of_another() {
        let ideal = layout("1:a,c 2:a,c");
        let states = ReplicaStates::of(&ideal, &ideal, &layout("1:a,b,c 2:a,c=ERROR"));
        let faulty = TableFaults { off_target: Ok(Vec::new()), view: Ok(ViewFaults::of(&states, false)) };
        let unknown = TableFaults { off_target: Err(Unread::because("No target.")), view: Err(Unread::because("?")) };
        let found: Vec<_> = checks(&[unknown, faulty]).into_iter().map(|check| (check.outcome, check.found)).collect();
        let expected =
            [(Unknown, "No target."), (Failed, "2 is in error on c and 1 is still on b"), (Failed, "2 on c")];
        assert_eq!(found, expected.map(|(outcome, text)| (outcome, text.to_owned())));
    }
}
