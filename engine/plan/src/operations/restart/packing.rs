//! Packs things into few waves under rules of what may not go together. It knows nothing of Pinot.
//!
//! This is graph colouring, which has no quick exact method. Taking things one by one finds the fewest waves if they
//! come in a good order, so several orders are tried.

use std::collections::{HashMap, HashSet};

/// Rounds in which the best packing so far is taken apart and packed again. That never makes it worse.
const REPACKINGS: usize = 8;

/// One wave may hold members with at most `most` different labels.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Rule {
    /// Each thing's number, with its label.
    pub members: Vec<(usize, usize)>,
    pub most: usize,
}

impl Rule {
    pub fn at_most(most: usize, members: impl IntoIterator<Item = usize>) -> Self {
        Self { members: members.into_iter().map(|member| (member, member)).collect(), most }
    }

    fn fewest_waves(&self) -> usize {
        HashSet::<usize>::from_iter(self.members.iter().map(|(_, label)| *label)).len().div_ceil(self.most)
    }
}

/// Each of `orders` lists every thing, and things are numbered from 0. There is at least one order.
pub(super) fn pack(rules: &[Rule], orders: &[Vec<usize>], largest: usize) -> Vec<Vec<usize>> {
    let things = orders[0].len();
    let mut rules_of = vec![Vec::new(); things];
    let mut fewest = things.div_ceil(largest);
    for (number, rule) in rules.iter().enumerate() {
        fewest = fewest.max(rule.fewest_waves());
        for (member, label) in &rule.members {
            rules_of[*member].push((number, *label));
        }
    }
    let packer = Packer { rules, rules_of, largest };
    let mut best = packer.first_fit(&orders[0]);
    for attempt in 1..orders.len() + REPACKINGS {
        if best.len() <= fewest {
            break;
        }
        let order = orders.get(attempt).cloned().unwrap_or_else(|| reordered(best.clone(), attempt));
        let waves = packer.first_fit(&order);
        if waves.len() <= best.len() {
            best = waves;
        }
    }
    best
}

fn reordered(mut waves: Vec<Vec<usize>>, attempt: usize) -> Vec<usize> {
    if attempt.is_multiple_of(2) {
        waves.sort_by_key(Vec::len);
    }
    waves.into_iter().rev().flatten().collect()
}

struct Packer<'a> {
    rules: &'a [Rule],
    /// For each thing, the numbers of its rules and its label in each.
    rules_of: Vec<Vec<(usize, usize)>>,
    largest: usize,
}

impl Packer<'_> {
    fn first_fit(&self, order: &[usize]) -> Vec<Vec<usize>> {
        let mut waves: Vec<Vec<usize>> = Vec::new();
        // By rule and wave.
        let mut labels = HashMap::<(usize, usize), Vec<usize>>::new();
        for thing in order {
            let fits = |wave: &usize| {
                let allows = |(rule, label): &(usize, usize)| {
                    let taken = labels.get(&(*rule, *wave));
                    taken.is_none_or(|taken| taken.len() < self.rules[*rule].most || taken.contains(label))
                };
                waves[*wave].len() < self.largest && self.rules_of[*thing].iter().all(allows)
            };
            let wave = (0..waves.len()).find(fits).unwrap_or(waves.len());
            if wave == waves.len() {
                waves.push(Vec::new());
            }
            waves[wave].push(*thing);
            for (rule, label) in &self.rules_of[*thing] {
                let taken = labels.entry((*rule, wave)).or_default();
                if !taken.contains(label) {
                    taken.push(*label);
                }
            }
        }
        waves
    }
}
