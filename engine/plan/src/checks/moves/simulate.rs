//! Takes the steps that Pinot's rebalancer would, to learn the fullest disks and the fewest replicas on the way.

use std::collections::{BTreeMap, HashMap};

use super::{
    Moves,
    routes::{Sets, without},
};
use crate::model::{
    Options,
    options::{BATCH, DOWNTIME, FLOOR, LOW_DISK},
};

/// Tiny batches on a huge table take more steps than are worth simulating. The figures are then the worst possible.
const MOST_VISITS: usize = 5_000_000;
/// Beyond this many moving segments, only the figures are kept.
const MOST_ITEMISED: usize = 500;

#[derive(Debug, Clone, Copy)]
pub struct Rules {
    /// The replicas of each segment that a step must leave in place.
    pub floor: usize,
    pub low_disk: bool,
    pub batch: Option<usize>,
    pub strict: bool,
}

impl Rules {
    /// The error is the replication, if the floor is not below it.
    pub fn new(moves: &Moves, options: &Options, strict: bool) -> Result<Self, usize> {
        if options.flag(DOWNTIME) {
            return Ok(Self { floor: 0, low_disk: false, batch: None, strict: false });
        }
        let replicas = moves.segments.iter().map(|moving| moves.to(moving).len()).min().unwrap_or(usize::MAX);
        let asked = options.number(FLOOR);
        let floor = match usize::try_from(asked) {
            Ok(floor) if floor >= replicas => return Err(replicas),
            Ok(floor) => floor,
            Err(_) => replicas.saturating_sub(asked.unsigned_abs() as usize),
        };
        let fewest_now = moves.segments.iter().map(|moving| moves.from(moving).len()).min().unwrap_or(0);
        let floor = floor.min(fewest_now);
        Ok(Self { floor, low_disk: options.flag(LOW_DISK), batch: options.number(BATCH).try_into().ok(), strict })
    }
}

/// The segments that one step changes, with their servers after it.
pub type Stage = BTreeMap<String, Vec<String>>;

#[derive(Debug, Clone, Default)]
pub struct Simulated {
    /// Absent if there are too many to simulate.
    pub steps: Option<u64>,
    /// Of any moving segment, at any time. Absent if nothing moves.
    pub fewest_serving: Option<usize>,
    /// For each server, the most bytes above what it holds now. A step's drops may come after all of its adds.
    pub peak_growth: Vec<u64>,
    /// Empty for a large rebalance.
    pub stages: Vec<Stage>,
}

struct Simulation<'a> {
    moves: &'a Moves,
    rules: Rules,
    sets: Sets,
    /// Each unfinished move, with its present set.
    open: Vec<(usize, u32)>,
}

/// What Pinot keeps in mind during one step.
#[derive(Default)]
struct Round {
    /// For each server, the replicas that it has beyond its target.
    surplus: Vec<i64>,
    added: Vec<usize>,
    /// Segments with the same present and target servers go the same way.
    decided: HashMap<(u32, u32), u32>,
    /// Under strict routing: for each next set, the servers that serve all of its segments meanwhile.
    shared: HashMap<u32, Vec<u16>>,
}

/// `serves` says for each server whether it answers queries.
pub fn simulate(moves: &Moves, rules: Rules, serves: &[bool]) -> Simulated {
    let mut sets = Sets::default();
    for set in &moves.sets {
        sets.number(set);
    }
    let open = moves.segments.iter().enumerate().map(|(at, moving)| (at, moving.from)).collect();
    let mut simulation = Simulation { moves, rules, sets, open };
    let mut forecast = Simulated { peak_growth: vec![0; moves.servers.len()], ..Simulated::default() };
    let mut growth = vec![0_i64; moves.servers.len()];
    let mut visits = 0;
    let mut steps = 0;
    while !simulation.open.is_empty() {
        visits += simulation.open.len();
        let changes = simulation.step();
        if changes.is_empty() || visits > MOST_VISITS {
            return worst_case(moves, rules, serves);
        }
        let mut highest = growth.clone();
        let mut stage = Stage::new();
        for (at, before, after) in changes {
            let moving = &moves.segments[at];
            let before = simulation.set(before);
            let after = simulation.set(after);
            for server in without(after, before) {
                highest[server] += moving.bytes as i64;
                growth[server] += moving.bytes as i64;
            }
            for server in without(before, after) {
                growth[server] -= moving.bytes as i64;
            }
            let serving =
                after.iter().filter(|server| before.contains(server) && serves[usize::from(**server)]).count();
            forecast.fewest_serving = Some(forecast.fewest_serving.map_or(serving, |fewest| fewest.min(serving)));
            if moves.segments.len() <= MOST_ITEMISED {
                stage.insert(
                    moving.name.clone(),
                    after.iter().map(|at| moves.servers[usize::from(*at)].clone()).collect(),
                );
            }
        }
        for (peak, now) in forecast.peak_growth.iter_mut().zip(highest) {
            *peak = (*peak).max(now.max(0) as u64);
        }
        if !stage.is_empty() {
            forecast.stages.push(stage);
        }
        steps += 1;
    }
    Simulated { steps: Some(steps), ..forecast }
}

fn worst_case(moves: &Moves, rules: Rules, serves: &[bool]) -> Simulated {
    let mut peak_growth = vec![0; moves.servers.len()];
    for moving in &moves.segments {
        for server in moves.adds(moving) {
            peak_growth[server] += moving.bytes;
        }
    }
    let down = |moving| moves.from(moving).iter().filter(|server| !serves[usize::from(**server)]).count();
    let fewest_serving = moves.segments.iter().map(|moving| rules.floor.saturating_sub(down(moving))).min();
    Simulated { steps: None, fewest_serving, peak_growth, stages: Vec::new() }
}

impl Simulation<'_> {
    fn set(&self, number: u32) -> &[u16] {
        &self.sets.all[number as usize]
    }

    /// Returns each move that advanced, with its set before and after.
    fn step(&mut self) -> Vec<(usize, u32, u32)> {
        let servers = self.moves.servers.len();
        let mut step = Round { surplus: vec![0; servers], added: vec![0; servers], ..Round::default() };
        for (at, now) in &self.open {
            for server in self.set(*now) {
                step.surplus[usize::from(*server)] += 1;
            }
            for server in self.set(self.moves.segments[*at].to) {
                step.surplus[usize::from(*server)] -= 1;
            }
        }
        let moves = self.moves;
        let whole_partitions = self.rules.strict && self.rules.batch.is_some();
        let group = |(at, now): &(usize, u32)| (*now, moves.segments[*at].to, moves.segments[*at].partition());
        let mut open = std::mem::take(&mut self.open);
        if whole_partitions {
            open.sort_by_cached_key(group);
        }
        let mut changes = Vec::new();
        for together in open.chunk_by_mut(|a, b| whole_partitions && group(a) == group(b)) {
            let next = self.next_set(&mut step, together[0].1, moves.segments[together[0].0].to);
            let full = |server: usize| {
                let added = step.added[server];
                self.rules.batch.is_some_and(|batch| added > 0 && added + together.len() > batch)
            };
            if without(self.set(next), self.set(together[0].1)).any(full) {
                continue;
            }
            for (at, now) in together {
                if self.advance(&mut step, *now, next) {
                    changes.push((*at, std::mem::replace(now, next), next));
                }
            }
        }
        open.retain(|(at, now)| *now != moves.segments[*at].to);
        self.open = open;
        changes
    }

    fn next_set(&mut self, step: &mut Round, now: u32, target: u32) -> u32 {
        if let Some(next) = step.decided.get(&(now, target)) {
            return *next;
        }
        let current = self.set(now);
        let wanted = self.set(target);
        let neediest = |among: &[u16], next: &[u16], size: usize| {
            let mut others: Vec<usize> = without(among, next).collect();
            others.sort_by_key(|server| step.surplus[*server]);
            others.into_iter().take(size.saturating_sub(next.len())).map(|server| server as u16)
        };
        let mut next: Vec<u16> = current.iter().copied().filter(|server| wanted.contains(server)).collect();
        next.extend(neediest(current, &next, self.rules.floor));
        if !self.rules.low_disk || next.len() == current.len() {
            next.extend(neediest(wanted, &next, wanted.len()));
        }
        next.sort_unstable();
        *step.decided.entry((now, target)).or_insert(self.sets.number(&next))
    }

    fn advance(&self, step: &mut Round, now: u32, next: u32) -> bool {
        let before = self.set(now);
        let after = self.set(next);
        if self.rules.strict {
            let shared = step.shared.get(&next).map_or(after, Vec::as_slice);
            let staying: Vec<u16> = shared.iter().copied().filter(|server| before.contains(server)).collect();
            if step.shared.contains_key(&next) && staying.len() < self.rules.floor {
                return false;
            }
            step.shared.insert(next, staying);
        }
        for server in without(after, before) {
            step.surplus[server] += 1;
            step.added[server] += 1;
        }
        for server in without(before, after) {
            step.surplus[server] -= 1;
        }
        now != next
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, sample::subsequence, test_runner::RngSeed};

    use super::{super::Move, *};

    const SERVERS: u16 = 6;

    fn moves() -> impl Strategy<Value = Moves> {
        let set = |size: usize| subsequence(Vec::from_iter(0..SERVERS), size);
        (1..4_usize, 1..4_usize).prop_flat_map(move |(old, new)| vec((set(old), set(new), 1..100_u64), 1..25)).prop_map(
            |all| {
                let mut sets = Sets::default();
                let differing = all.iter().enumerate().filter(|(_, (from, to, _))| from != to);
                let moving = |(at, (from, to, bytes)): (usize, &(Vec<u16>, Vec<u16>, u64))| Move {
                    name: format!("t__{}__{at:02}__x", at / 9),
                    from: sets.number(from),
                    to: sets.number(to),
                    bytes: *bytes,
                };
                Moves {
                    segments: differing.map(moving).collect(),
                    servers: (0..SERVERS).map(|n| n.to_string()).collect(),
                    sets: sets.all,
                }
            },
        )
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Default::default() })]

        #[test]
        fn every_step_keeps_the_floor_and_the_batch_and_the_last_reaches_the_target(
            moves in moves(), floor in -3..3_i64, batch in 0..4_i64, low_disk: bool, strict: bool,
        ) {
            let options = Options::default().with(FLOOR, floor).with(LOW_DISK, low_disk);
            let options = options.with(BATCH, if batch == 0 { -1 } else { batch });
            let Ok(rules) = Rules::new(&moves, &options, strict) else { return Ok(()) };
            let forecast = simulate(&moves, rules, &[true; SERVERS as usize]);
            let names = |set: &[u16]| Vec::from_iter(set.iter().map(u16::to_string));
            let mut placed: Stage = moves.segments.iter().map(|moving| (moving.name.clone(), names(moves.from(moving)))).collect();
            let mut fewest = None::<usize>;
            for stage in &forecast.stages {
                let mut added = HashMap::<&String, i64>::new();
                for (segment, after) in stage {
                    let before = placed.insert(segment.clone(), after.clone()).unwrap();
                    let kept = after.iter().filter(|server| before.contains(server)).count();
                    prop_assert!(kept >= rules.floor);
                    prop_assert!(!low_disk || kept == before.len() || kept == after.len(), "a drop and an add together");
                    after.iter().filter(|server| !before.contains(server)).for_each(|new| *added.entry(new).or_default() += 1);
                    fewest = Some(fewest.map_or(kept, |fewest| fewest.min(kept)));
                }
                prop_assert!(strict || batch == 0 || added.values().all(|count| *count <= batch));
            }
            prop_assert!(moves.segments.iter().all(|moving| placed[&moving.name] == names(moves.to(moving))));
            prop_assert_eq!((forecast.steps, forecast.fewest_serving), (Some(forecast.stages.len() as u64), fewest));
            let worst = worst_case(&moves, rules, &[true; SERVERS as usize]);
            prop_assert!(forecast.peak_growth.iter().zip(&worst.peak_growth).all(|(peak, bound)| peak <= bound));
        }
    }
}
