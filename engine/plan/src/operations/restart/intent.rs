//! What the user asked for, and which instances that means.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    address::tidy,
    model::{Instance, InstanceState, Role, find_name},
    picture::Picture,
    words,
};

const USUAL_PATIENCE_SECONDS: u64 = 15 * 60;
const LONGEST_PATIENCE_SECONDS: u64 = 24 * 3600;
const MOST_NAMED: usize = 5000;

/// With no instance, role or tenant, it means the whole cluster.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RestartIntent {
    pub cluster: String,
    pub instances: Vec<String>,
    pub role: Option<Role>,
    pub tenant: Option<String>,
    /// A restarter from the settings. Without one, the job asks a person.
    pub by: Option<String>,
    /// The most instances in one wave.
    pub max_wave: Option<u32>,
    /// How long a wave may make no progress before the job halts.
    pub patience_seconds: Option<u64>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PutBackIntent {
    pub cluster: String,
    /// With none, it means every running server whose queries are disabled.
    pub servers: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PreStopIntent {
    pub cluster: String,
    /// Its id, or its host's name.
    pub server: String,
}

pub struct Selection<'a> {
    pub chosen: Vec<&'a Instance>,
    /// They match, but somebody may have stopped them or taken them out for a reason.
    pub left_out: Vec<&'a Instance>,
}

impl RestartIntent {
    pub fn patience_seconds(&self) -> u64 {
        self.patience_seconds.unwrap_or(USUAL_PATIENCE_SECONDS)
    }

    pub fn validated(mut self) -> Result<Self, String> {
        if self.instances.len() > MOST_NAMED {
            return Err(format!("Name at most {MOST_NAMED} instances, or choose a role or a tenant."));
        }
        let typed = self.instances.iter().flat_map(|text| text.split([',', ' ', '\n', '\t']));
        let instances = Vec::from_iter(typed.map(tidy).filter(|id| !id.is_empty()).map(str::to_owned));
        // A script's empty variable must not come to mean the whole cluster.
        if instances.is_empty() && !self.instances.is_empty() {
            return Err("An instance's name is empty. To restart the whole cluster, name none.".to_owned());
        }
        if self.tenant.as_deref().is_some_and(|tenant| tidy(tenant).is_empty()) {
            return Err("The tenant's name is empty. To restart the whole cluster, name none.".to_owned());
        }
        self.instances = instances;
        if !self.instances.is_empty() && (self.role.is_some() || self.tenant.is_some()) {
            return Err("Name instances, or choose them by role and tenant, but not both.".to_owned());
        }
        if self.max_wave == Some(0) {
            return Err("A wave has at least one instance.".to_owned());
        }
        if !(10..=LONGEST_PATIENCE_SECONDS).contains(&self.patience_seconds()) {
            return Err("The patience is from 10 seconds to 24 hours.".to_owned());
        }
        Ok(self)
    }

    /// Also puts the intent's names as the cluster has them.
    pub fn select<'a>(&mut self, picture: &'a Picture) -> Result<Selection<'a>, String> {
        if !self.instances.is_empty() {
            let mut chosen = self.instances.iter().map(|id| picture.instance(id)).collect::<Result<Vec<_>, _>>()?;
            chosen.sort_by_key(|instance| &instance.id);
            chosen.dedup_by_key(|instance| &instance.id);
            self.instances = chosen.iter().map(|instance| instance.id.clone()).collect();
            return Ok(Selection { chosen, left_out: Vec::new() });
        }
        if let Some(typed) = &self.tenant {
            let known = tenants(picture);
            let unknown = || format!("There is no tenant {typed:?}. There are {}.", words::list(&known));
            self.tenant = Some(find_name(tidy(typed), known.iter().copied()).ok_or_else(unknown)?.to_owned());
        }
        let matches = |instance: &&Instance| {
            self.role.is_none_or(|role| instance.role() == role)
                && self.tenant.as_deref().is_none_or(|tenant| tenants_of(instance).any(|own| own == tenant))
        };
        let matching = picture.instances.values().filter(matches);
        let (chosen, left_out): (Vec<_>, _) = matching.partition(|instance| instance.state() == InstanceState::Live);
        if chosen.is_empty() {
            return Err(format!("Nothing is live among {}. Name an instance to restart it anyway.", self.subject()));
        }
        Ok(Selection { chosen, left_out })
    }

    /// Such as `the brokers of the tenant shop`.
    pub fn subject(&self) -> String {
        let role = self.role.map(|role| format!("the {}s", role.noun()));
        match (role, &self.tenant) {
            _ if !self.instances.is_empty() => words::list(&self.instances),
            (Some(role), Some(tenant)) => format!("{role} of the tenant {tenant}"),
            (Some(role), None) => role,
            (None, Some(tenant)) => format!("the tenant {tenant}"),
            (None, None) => "all instances".to_owned(),
        }
    }
}

fn tenants_of(instance: &Instance) -> impl Iterator<Item = &str> {
    let suffixes = ["_OFFLINE", "_REALTIME", "_BROKER"];
    instance.tags.iter().filter_map(move |tag| suffixes.iter().find_map(|suffix| tag.strip_suffix(suffix)))
}

/// Those of servers and of brokers.
pub fn tenants(picture: &Picture) -> Vec<&str> {
    let all = std::collections::BTreeSet::from_iter(picture.instances.values().flat_map(tenants_of));
    all.into_iter().collect()
}
