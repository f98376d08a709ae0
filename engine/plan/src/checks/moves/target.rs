//! Where Pinot meant every replica of a table to be, including those that had no need to move.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::model::Layout;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Target {
    groups: Vec<Group>,
    /// The table was disabled, so no replica was to be up.
    pub disabled: bool,
}

/// Segments that are placed alike.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Group {
    place: Place,
    segments: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Place {
    /// Sorted.
    pub servers: Vec<String>,
    /// No replica is switched off.
    pub all_up: bool,
}

impl Target {
    pub fn new(layout: &Layout, disabled: bool) -> Self {
        let mut by_place = BTreeMap::<Place, Vec<String>>::new();
        for (at, segment) in layout.names().iter().enumerate() {
            let servers = layout.servers_of(at).map(str::to_owned).collect();
            let all_up = layout.replicas(at).iter().all(|replica| replica.state.is_up());
            by_place.entry(Place { servers, all_up }).or_default().push(segment.to_owned());
        }
        let groups = by_place.into_iter().map(|(place, segments)| Group { place, segments }).collect();
        Self { groups, disabled }
    }

    pub(super) fn places(&self) -> impl Iterator<Item = (&str, &Place)> {
        self.groups.iter().flat_map(|group| group.segments.iter().map(|segment| (segment.as_str(), &group.place)))
    }
}
