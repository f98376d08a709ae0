//! The gauges of each cluster. No label grows with its tables or its instances.

use std::{collections::BTreeMap, time::Duration};

use decant_jobs::{Engine, Error};
use decant_plan::{
    model::Role,
    picture::{Health, Picture},
    words::key,
};
use prometheus_client::{metrics::gauge::Gauge, registry::Registry};

use super::{By, label};

const TABLES_WITH_MOST_LAG: usize = 20;

#[derive(Default)]
pub(super) struct Gauges {
    up: By<1, Gauge>,
    concerns: By<4, Gauge>,
    tables: By<2, Gauge>,
    instances: By<3, Gauge>,
    lag: By<1, Gauge>,
    table_lag: By<2, Gauge>,
}

fn signed(value: u64) -> i64 {
    value.try_into().unwrap_or(i64::MAX)
}

impl Gauges {
    pub async fn measure(&self, engine: &Engine, name: &str) -> Result<(), Error> {
        let cluster = || ("cluster", label(name));
        let view = engine.cluster_view(name, Some(Duration::ZERO)).await.ok();
        let is_current = view.as_ref().is_some_and(|view| view.freshness.is_current());
        self.up.get_or_create(&[cluster()]).set(is_current.into());
        let Some(view) = view else { return Ok(()) };

        let mut by_health = BTreeMap::from(Health::ALL.map(|health| (health, 0)));
        for table in &view.picture.tables {
            *by_health.entry(if is_current { table.health() } else { Health::Unknown }).or_default() += 1;
        }
        for (health, tables) in by_health {
            self.tables.get_or_create(&[cluster(), ("health", key(health))]).set(tables);
        }
        // An old figure would pass for a present one.
        if !is_current {
            return Ok(());
        }
        for concern in engine.concerns(&view).await? {
            let pages = concern.alarm.is_some() && !concern.is_silenced();
            let labels =
                [cluster(), ("code", concern.code), ("severity", key(concern.severity)), ("pages", pages.to_string())];
            self.concerns.get_or_create(&labels).inc();
        }
        self.measure_instances(&view.picture, name);
        self.measure_lag(&view.picture, name);
        Ok(())
    }

    fn measure_instances(&self, picture: &Picture, cluster: &str) {
        for role in Role::ALL {
            let live = picture.of_role(role).filter(|one| one.live && !picture.silent.contains_key(&one.id)).count();
            for (state, instances) in [("live", live), ("down", picture.of_role(role).count() - live)] {
                let labels =
                    [("cluster", label(cluster)), ("role", role.noun().to_owned()), ("state", state.to_owned())];
                self.instances.get_or_create(&labels).set(signed(instances as u64));
            }
        }
    }

    fn measure_lag(&self, picture: &Picture, cluster: &str) {
        let mut lags = Vec::from_iter(picture.tables.iter().filter_map(|table| Some((table.lag()?, &table.name))));
        lags.sort_by_key(|(lag, _)| std::cmp::Reverse(*lag));
        if let Some(total) = lags.iter().map(|(lag, _)| *lag).reduce(u64::saturating_add) {
            self.lag.get_or_create(&[("cluster", label(cluster))]).set(signed(total));
        }
        for (lag, table) in lags.into_iter().take(TABLES_WITH_MOST_LAG) {
            self.table_lag.get_or_create(&[("cluster", label(cluster)), ("table", label(table))]).set(signed(lag));
        }
    }

    pub fn register(self, registry: &mut Registry) {
        registry.register("cluster_up", "Whether the cluster's picture is current", self.up);
        registry.register("concerns", "What needs attention", self.concerns);
        registry.register("tables", "Tables by health", self.tables);
        registry.register("instances", "Instances by role", self.instances);
        registry.register("lag_messages", "Unread messages of all tables whose lag is known", self.lag);
        registry.register("table_lag_messages", "Unread messages of the tables that have most", self.table_lag);
    }
}
