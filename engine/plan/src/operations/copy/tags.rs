//! How the source's tags become the target's.

use super::CopyIntent;
pub use crate::tags::*;
use crate::{
    model::{Definition, Instance, live_with_tag, split_table_name},
    review::Assumption,
};

/// The target's tag for `tag`: the one chosen, or that of the new server tenant if it belonged to the old one.
pub fn mapped(tag: &str, source: &Definition, intent: &CopyIntent) -> String {
    if let Some(chosen) = intent.tags.get(tag) {
        return chosen.clone();
    }
    match (split_table_name(tag), &intent.server_tenant) {
        ((tenant, Some(kind)), Some(new)) if source.configs.values().any(|c| c.tenant("server") == tenant) => {
            kind.suffixed(new)
        }
        _ => tag.to_owned(),
    }
}

pub(super) fn assumptions(definition: &Definition, instances: &[Instance], cluster: &str) -> Vec<Assumption> {
    let assume = |used: TagUse| {
        let mut ids: Vec<&str> = live_with_tag(instances, &used.tag).map(|instance| instance.id.as_str()).collect();
        ids.sort_unstable();
        Assumption::new(format!("The set of live {}s tagged {} on {cluster}", used.role.noun(), used.tag), ids)
    };
    required(definition).into_iter().map(assume).collect()
}
