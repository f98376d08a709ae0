//! What the stores hold, and how each table's snapshots stand against their schedule.

use decant_plan::{
    address::tidy,
    checks::snapshots::{SnapshotRecord, SnapshotSchedule},
    model::split_table_name,
    picture::Concern,
    words,
};

use crate::{Engine, Error, Result, SnapshotList, kit::stores::SnapshotStore, now};

impl Engine {
    pub fn store_names(&self) -> Vec<String> {
        self.stores.iter().map(|store| store.name.clone()).collect()
    }

    pub(crate) fn snapshot_store(&self, typed: &str) -> Result<&SnapshotStore> {
        self.stores.iter().find(|store| store.name.eq_ignore_ascii_case(tidy(typed))).ok_or_else(|| {
            let fix = match self.store_names() {
                names if names.is_empty() => "Add one to the settings, as [stores.NAME] with a url".to_owned(),
                names => format!("The settings have {}", words::list(names)),
            };
            Error::NotFound(format!("There is no store {typed:?}. {fix}."))
        })
    }

    /// Newest first. Without a name it searches every store, and only notes one that cannot be read.
    pub async fn snapshots(&self, store: Option<&str>, table: Option<&str>) -> Result<SnapshotList> {
        let table = table.map(|typed| split_table_name(tidy(typed)).0);
        if let Some(name) = store {
            return self.snapshot_store(name)?.list(table).await;
        }
        let mut all = SnapshotList::default();
        for store in &self.stores {
            match store.list(table).await {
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
        let picture = self.watcher(cluster).await?.cluster_view().picture;
        let records = self.store.snapshot_records(cluster).await?;
        let mut concerns: Vec<Concern> = Vec::new();
        for schedule in schedules {
            let tables = schedule.tables_in(&picture);
            for record in records.iter().filter(|record| record.store == schedule.store && tables.contains(&record.table)) {
                let subject = picture.tables_called(&record.table).first().map_or(&record.table, |half| &half.name).clone();
                concerns.extend(record.concern(&subject, schedule.every, now()).filter(|new| !concerns.contains(new)));
            }
        }
        Ok(concerns)
    }
}
