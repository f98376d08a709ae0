//! Where replicas would go under a policy that is not saved yet, which Pinot cannot preview.

use super::Policy;
use crate::{
    Time,
    model::{Layout, Preview},
    picture::{Picture, Table},
    seen::Seen,
};

/// Keeps each replica whose server has its tier's tag, and deals the others out in turn. Pinot may even out more.
pub(super) fn placement(picture: &Picture, table: &Table, policy: &Policy, home_tag: &str, now: Time) -> Seen<Preview> {
    let segments = table.segments.clone()?;
    let layout = segments.layout();
    let tags = policy.tiers.iter().map(|tier| &*tier.tag).chain([home_tag]);
    let pools: Vec<Vec<&str>> = tags
        .map(|tag| picture.servers().filter(|server| server.has_tag(tag)).map(|server| &*server.id).collect())
        .collect();
    let belongs: Vec<Vec<bool>> = pools
        .iter()
        .map(|pool| layout.servers().iter().map(|id| pool.binary_search(&&**id).is_ok()).collect())
        .collect();
    let mut turns: Vec<_> = pools.iter().map(|pool| pool.iter().copied().cycle()).collect();
    let moved = (0..segments.len()).filter_map(|at| {
        let name = layout.names().get(at);
        let facts = segments.facts(at).filter(|facts| facts.status.is_complete())?;
        let age = facts.end_millis.get().map(|end| now.timestamp_millis() - end);
        let tier = policy.select(name, age).ok()?.unwrap_or(policy.tiers.len());
        let replicas = layout.replicas(at);
        let staying = replicas.iter().filter(|replica| belongs[tier][usize::from(replica.server)]);
        let mut servers: Vec<&str> = staying.map(|replica| layout.server(*replica)).collect();
        if servers.len() == replicas.len() || pools[tier].len() < replicas.len() {
            return None;
        }
        while servers.len() < replicas.len() {
            servers.push(turns[tier].find(|id| !servers.contains(id))?);
        }
        Some((name, servers))
    });
    Ok(Preview { target: Layout::from_iter(moved), ..Preview::default() })
}
