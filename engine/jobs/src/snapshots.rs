//! What the stores hold, and how each table's snapshots stand against their schedule.

use std::{collections::BTreeSet, sync::Arc};

use decant_plan::{
    address::tidy,
    checks::snapshots::{SnapshotRecord, SnapshotSchedule},
    model::split_table_name,
    picture::Concern,
    typed::given,
    words,
};
use futures::future::join_all;

use crate::{
    ClusterView, Engine, Error, ListedSnapshot, Result, SnapshotList,
    kit::stores::{SnapshotStore, in_time},
    now,
};

/// As somebody has typed it.
pub(crate) struct WantedSnapshot {
    /// Where it is to be recovered.
    pub cluster: String,
    pub table: String,
    pub store: Option<String>,
    pub id: Option<String>,
    /// Where it was taken.
    pub from: Option<String>,
}

pub(crate) struct FoundSnapshot {
    pub snapshot: Option<ListedSnapshot>,
    /// The clusters that have one of a table of that name.
    pub elsewhere: Vec<String>,
    pub unreadable: Vec<String>,
}

impl Engine {
    pub fn store_names(&self) -> Vec<String> {
        self.stores.iter().map(|store| store.name.clone()).collect()
    }

    pub(crate) fn snapshot_store(&self, typed: &str) -> Result<&Arc<SnapshotStore>> {
        self.stores.iter().find(|store| store.name.eq_ignore_ascii_case(tidy(typed))).ok_or_else(|| {
            let fix = match self.store_names() {
                names if names.is_empty() => "Add one to the settings, as [stores.NAME] with a url".to_owned(),
                names => format!("The settings have {}", words::list(names)),
            };
            Error::NotFound(format!("There is no store {typed:?}. {fix}."))
        })
    }

    /// Newest first. Without a name it searches every store. One that cannot be read is only noted.
    pub async fn snapshots(&self, store: Option<&str>, table: Option<&str>) -> Result<SnapshotList> {
        let table = table.map(|typed| split_table_name(tidy(typed)).0);
        let stores = match store {
            Some(name) => vec![self.snapshot_store(name)?],
            None => self.stores.iter().collect(),
        };
        let lists = join_all(Vec::from_iter(stores.iter().map(|store| in_time("It", store.list(table))))).await;
        let mut all = SnapshotList::default();
        for (store, list) in stores.iter().zip(lists) {
            match list {
                Ok(list) => {
                    all.snapshots.extend(list.snapshots);
                    all.unreadable.extend(list.unreadable);
                }
                Err(error) => all.unreadable.push(format!("The store {} cannot be read. {error}", store.name)),
            }
        }
        all.snapshots.sort_by_key(|snapshot| std::cmp::Reverse(snapshot.manifest.taken_at));
        Ok(all)
    }

    /// The newest that fits. Without `from` it is one of the cluster itself, or else of the only cluster that has any.
    pub(crate) async fn find_snapshot(&self, wanted: &WantedSnapshot) -> Result<FoundSnapshot> {
        let SnapshotList { mut snapshots, unreadable } =
            self.snapshots(given(&wanted.store), Some(&wanted.table)).await?;
        snapshots.retain(|snapshot| given(&wanted.id).is_none_or(|id| snapshot.manifest.id.eq_ignore_ascii_case(id)));
        let clusters = BTreeSet::from_iter(snapshots.iter().map(|snapshot| snapshot.manifest.cluster.clone()));
        let only = clusters.first().filter(|_| clusters.len() == 1).map(String::as_str);
        let origin = given(&wanted.from).or(only).unwrap_or(tidy(&wanted.cluster));
        let snapshot = snapshots.into_iter().find(|snapshot| snapshot.manifest.cluster.eq_ignore_ascii_case(origin));
        Ok(FoundSnapshot { snapshot, elsewhere: clusters.into_iter().collect(), unreadable })
    }

    pub(crate) async fn clusters_concerned(&self, wanted: WantedSnapshot) -> Result<Vec<String>> {
        let origin = match given(&wanted.from) {
            Some(from) => vec![from.to_owned()],
            None => {
                let found = self.find_snapshot(&wanted).await?;
                match found.snapshot {
                    Some(snapshot) if found.unreadable.is_empty() => vec![snapshot.manifest.cluster],
                    _ if found.unreadable.is_empty() => Vec::new(),
                    // The store that cannot be read now may answer the planner, with a snapshot of any cluster.
                    _ => {
                        self.clusters().await?.into_iter().map(|cluster| cluster.name).chain(found.elsewhere).collect()
                    }
                }
            }
        };
        Ok([vec![wanted.cluster], origin].concat())
    }

    /// Of the stores that the settings still have.
    pub async fn snapshot_records(&self, cluster: &str) -> Result<Vec<SnapshotRecord>> {
        let mut records = self.store.snapshot_records(cluster).await?;
        records.retain(|record| self.snapshot_store(&record.store).is_ok());
        Ok(records)
    }

    pub fn snapshot_schedules(&self, cluster: &str) -> Vec<&SnapshotSchedule> {
        self.snapshot_schedules.iter().filter(|schedule| schedule.cluster.eq_ignore_ascii_case(cluster)).collect()
    }

    /// The scheduled snapshots that have failed or are late.
    pub(crate) async fn snapshot_concerns(&self, cluster: &str) -> Result<Vec<Concern>> {
        let schedules = self.snapshot_schedules(cluster);
        if schedules.is_empty() {
            return Ok(Vec::new());
        }
        let ClusterView { picture, freshness, .. } = self.watcher(cluster).await?.cluster_view();
        let records = self.store.snapshot_records(cluster).await?;
        let mut concerns: Vec<Concern> = Vec::new();
        for schedule in schedules {
            let tables = schedule.tables_in(&picture);
            concerns.extend((tables.is_empty() && freshness.is_current()).then(|| schedule.covers_nothing()));
            for record in
                records.iter().filter(|record| record.store == schedule.store && tables.contains(&record.table))
            {
                let subject =
                    picture.tables_called(&record.table).first().map_or(&record.table, |half| &half.name).clone();
                concerns.extend(record.concern(&subject, schedule.every, now()).filter(|new| !concerns.contains(new)));
            }
        }
        Ok(concerns)
    }
}
