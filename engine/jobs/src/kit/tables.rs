//! One table in a cluster's picture, for a step that cannot go on without it.

use std::sync::Arc;

use decant_plan::{
    model::Facts,
    picture::{Picture, Segments, Table},
};

use crate::{
    ClusterView, Error, Result,
    watcher::{Fresh, Watcher},
};

/// One half of a table.
pub(crate) struct TableState {
    pub picture: Arc<Picture>,
    pub table: Arc<Table>,
    pub segments: Arc<Segments>,
}

impl TableState {
    /// `name` has its type. Only a picture that is current shows that a table has been dropped.
    pub fn of(cluster_view: ClusterView, name: &str) -> Result<Self> {
        let Some(table) = cluster_view.picture.table(name).cloned() else {
            if cluster_view.freshness.is_current() {
                return Err(Error::Failed(format!("{name} has been dropped.")));
            }
            return Err(Error::Interrupted(format!(
                "The state of {name} on {} is not known yet.",
                cluster_view.cluster
            )));
        };
        let segments = table.segments.clone().map_err(|unread| Error::Interrupted(unread.reason))?;
        Ok(Self { picture: cluster_view.picture, table, segments })
    }

    /// With the present state of every segment's record.
    pub async fn with_records(watcher: &Watcher, name: &str) -> Result<Self> {
        Self::of(watcher.look(Fresh::AllRecords(name)).await?, name)
    }

    /// What a segment's record says.
    pub fn facts(&self, segment: &str) -> Option<Facts> {
        self.segments.facts(self.segments.layout().names().position(segment)?)
    }
}

#[cfg(test)]
mod tests {
    use decant_plan::picture::{Freshness, Reach};

    use super::*;

    #[test]
    fn a_table_is_not_dropped_just_because_the_picture_has_not_loaded() {
        let error = |state| {
            let freshness = Freshness { state, ..Freshness::default() };
            TableState::of(ClusterView { cluster: "c".into(), picture: Arc::default(), freshness }, "t_OFFLINE")
                .err()
                .unwrap()
        };
        for state in [Reach::Loading, Reach::Unreachable, Reach::Stale] {
            assert!(error(state).is_transient(), "{state:?}");
        }
        assert_eq!(error(Reach::Polled).to_string(), "t_OFFLINE has been dropped.");
    }
}
