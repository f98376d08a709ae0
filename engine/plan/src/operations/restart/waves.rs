//! Which instances may be down together, by where the replicas really are.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap, HashSet},
};

use super::packing::{Rule, pack};
use crate::{
    checks::instances::TablesOn,
    model::{InstanceState, Layout, Role, replica_groups::ReplicaGroups},
    natural,
    picture::Picture,
};

pub struct Placement<'a> {
    pub picture: &'a Picture,
    /// By table. They must be given for the tables that need a whole group. The others only suggest an order.
    pub replica_groups: &'a BTreeMap<String, ReplicaGroups>,
    pub max_wave: Option<u32>,
}

/// The instances of one role, each with its position among them.
struct Members<'a> {
    ids: Vec<&'a String>,
    numbers: HashMap<&'a str, usize>,
}

impl Placement<'_> {
    /// The first wave is a canary of one. Instances that are down already come first, as their peers cannot stop before.
    pub fn waves_with_canary(&self, ids: &[String]) -> Vec<Vec<String>> {
        let (live, down): (Vec<_>, Vec<_>) =
            ids.iter().cloned().partition(|id| self.picture.state_of(id) == InstanceState::Live);
        let mut waves = self.waves(&down);
        let mut of_live = self.waves(&live);
        // A wave of one makes a canary at no cost.
        of_live.sort_by_key(Vec::len);
        waves.extend(of_live);
        if let Some(first) = waves.first_mut().filter(|first| first.len() > 1) {
            // One that holds nothing would prove nothing.
            let fullest = (0..first.len()).min_by_key(|at| Reverse(self.picture.load_of(&first[*at]).replicas));
            let canary = first.remove(fullest.unwrap_or(0));
            waves.insert(0, vec![canary]);
        }
        waves
    }

    /// `ids` are of one role.
    pub fn waves(&self, ids: &[String]) -> Vec<Vec<String>> {
        let Some(role) = ids.first().map(|id| Role::of(id)) else { return Vec::new() };
        let sorted = natural::sorted(ids.iter(), |id| *id);
        let numbers = sorted.iter().enumerate().map(|(number, id)| (id.as_str(), number)).collect();
        let members = Members { ids: sorted, numbers };
        let mut rules = match role {
            Role::Server => self.server_rules(&members, ids),
            Role::Broker => self.picture.routes().map(|routes| self.rules_of(&routes, &members)).unwrap_or_default(),
            Role::Minion => self.minion_rules(&members),
            Role::Controller => HashSet::from([Rule::at_most(1, 0..ids.len())]),
        };
        rules.retain(|rule| rule.members.len() > rule.most);
        let largest = self.max_wave.map_or(ids.len(), |most| most as usize);
        let mut waves = pack(&Vec::from_iter(rules), &self.orders(&members), largest);
        waves.iter_mut().for_each(|wave| wave.sort_unstable());
        waves.iter().map(|wave| wave.iter().map(|number| members.ids[*number].clone()).collect()).collect()
    }

    fn server_rules(&self, members: &Members, ids: &[String]) -> HashSet<Rule> {
        let mut rules = HashSet::new();
        for (table, segments) in TablesOn::servers(self.picture, ids).enabled() {
            rules.extend(self.rules_of(segments.layout(), members));
            if table.config.as_ref().is_ok_and(|config| config.needs_a_whole_group()) {
                let groups = self.replica_groups.get(&table.name).map_or(&[][..], Vec::as_slice);
                let labelled = segments.layout().servers().iter().filter_map(|id| {
                    let number = *members.numbers.get(id.as_str())?;
                    // A server in no known group goes alone.
                    Some((number, groups.iter().position(|group| group.contains(id)).unwrap_or(groups.len() + number)))
                });
                rules.insert(Rule { members: labelled.collect(), most: 1 });
            }
        }
        rules
    }

    /// One rule for each set of instances that share a segment, or as brokers a table. An upsert partition is such a set.
    fn rules_of(&self, layout: &Layout, members: &Members) -> HashSet<Rule> {
        let numbers = Vec::from_iter(layout.servers().iter().map(|id| members.numbers.get(id.as_str()).copied()));
        let is_live =
            Vec::from_iter(layout.servers().iter().map(|id| self.picture.state_of(id) == InstanceState::Live));
        let sets = HashSet::<_>::from_iter((0..layout.names().len()).map(|at| layout.replicas(at)));
        let rules = sets.into_iter().map(|replicas| {
            let holders =
                replicas.iter().filter(|replica| replica.state.is_up()).map(|replica| usize::from(replica.server));
            let live = holders.clone().filter(|holder| is_live[*holder]).count();
            Rule::at_most(half_of(live), holders.filter_map(|holder| numbers[holder]))
        });
        rules.collect()
    }

    fn minion_rules(&self, members: &Members) -> HashSet<Rule> {
        let mut by_tag = BTreeMap::<&String, Vec<&str>>::new();
        for minion in self.picture.of_role(Role::Minion).filter(|minion| minion.usable()) {
            minion.tags.iter().for_each(|tag| by_tag.entry(tag).or_default().push(&minion.id));
        }
        let rule = |ids: Vec<&str>| {
            Rule::at_most(half_of(ids.len()), ids.iter().filter_map(|id| members.numbers.get(id).copied()))
        };
        by_tag.into_values().map(rule).collect()
    }

    /// By pool, by each table's replica groups, and by name.
    fn orders(&self, members: &Members) -> Vec<Vec<usize>> {
        let by_name = Vec::from_iter(0..members.ids.len());
        let mut by_pool = by_name.clone();
        by_pool.sort_by_key(|number| self.picture.instances.get(members.ids[*number]).map(|instance| &instance.pool));
        let mut orders = vec![by_pool];
        for groups in self.replica_groups.values() {
            let mut order = by_name.clone();
            let group_of = |id: &String| groups.iter().position(|group| group.contains(id)).unwrap_or(groups.len());
            order.sort_by_cached_key(|number| group_of(members.ids[*number]));
            orders.push(order);
        }
        orders.push(by_name);
        orders.dedup();
        orders
    }
}

/// One replica would keep the answers right, but not carry the load of many.
fn half_of(live: usize) -> usize {
    (live / 2).max(1)
}
