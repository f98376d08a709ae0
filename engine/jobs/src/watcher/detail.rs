//! The parts of a segment's page that the picture does not hold.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use decant_pinot::SegmentNotes;
use decant_plan::{
    model::ReplicaState,
    picture::SegmentRow,
    seen::{Seen, Unread},
};
use tokio::{sync::OnceCell, time::Instant};

use crate::{Engine, Result};

const KEPT_FOR: Duration = Duration::from_secs(60);
const MOST_KEPT: usize = 64;

#[derive(Debug, Clone)]
pub struct SegmentDetail {
    pub record: Seen<SegmentNotes>,
    /// What servers say about their replicas in error.
    pub errors: BTreeMap<String, String>,
}

/// Lets any number of pages share one read, until the segment changes.
#[derive(Default)]
pub(super) struct Cache(Mutex<VecDeque<Entry>>);

struct Entry {
    table: String,
    segment: SegmentRow,
    made: Instant,
    detail: Arc<OnceCell<SegmentDetail>>,
}

impl Cache {
    fn slot(&self, table: &str, segment: &SegmentRow) -> Arc<OnceCell<SegmentDetail>> {
        let mut entries = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        entries.retain(|entry| entry.made.elapsed() < KEPT_FOR);
        if let Some(entry) = entries.iter().find(|entry| entry.table == table && entry.segment == *segment) {
            return entry.detail.clone();
        }
        let detail = Arc::<OnceCell<_>>::default();
        entries.push_front(Entry {
            table: table.into(),
            segment: segment.clone(),
            made: Instant::now(),
            detail: detail.clone(),
        });
        entries.truncate(MOST_KEPT);
        detail
    }
}

impl Engine {
    pub async fn segment_detail(&self, cluster: &str, table: &str, segment: &SegmentRow) -> Result<SegmentDetail> {
        let watcher = self.watcher(cluster).await?;
        let shared = &watcher.shared;
        let read = async || {
            let record = async { shared.pinot.segment_notes(shared.helix_name().await?, table, &segment.name).await };
            let errors = async {
                match segment.replicas.iter().any(|replica| replica.view == Some(ReplicaState::Error)) {
                    true => shared.pinot.load_errors(table, &segment.name).await.unwrap_or_default(),
                    false => BTreeMap::new(),
                }
            };
            let (record, errors) = tokio::join!(record, errors);
            SegmentDetail { record: record.map_err(Unread::from), errors }
        };
        Ok(watcher.details.slot(table, segment).get_or_init(read).await.clone())
    }
}
