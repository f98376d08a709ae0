//! The archives that rebuilds have overwritten. They lie among the snapshots' files, and a label keeps each from pruning.

use std::{collections::HashSet, path::Path, time::Duration};

use decant_pinot::Archive;
use decant_plan::model::{TableType, path_part};

use super::{BACKUPS, StoredTable};
use crate::{Result, new_id};

const ASK_AGAIN_AFTER: Duration = Duration::from_secs(2);

/// One archive of a segment. With the CRC in it, a backup never takes the place of another of the same segment.
#[derive(Clone, Copy)]
pub(crate) struct Label<'a> {
    pub kind: TableType,
    pub segment: &'a str,
    pub crc: Option<i64>,
}

impl StoredTable<'_> {
    fn label_folder(&self, Label { kind, segment, crc }: Label) -> String {
        format!("{BACKUPS}/{}/{kind}/{}.{}", self.folder, path_part(segment), crc.unwrap_or_default())
    }

    /// The SHA-256 of each file that has this label. A backup that was damaged and made again can have two.
    pub async fn labelled(&self, label: Label<'_>) -> Result<Vec<String>> {
        let labels = self.store.objects.list(&self.label_folder(label)).await?;
        Ok(labels.iter().map(|label| label.name().to_owned()).collect())
    }

    pub async fn back_up(&self, label: Label<'_>, local: &Path) -> Result<()> {
        let lease = new_id();
        while !self.begin_saving(&lease).await? {
            tokio::time::sleep(ASK_AGAIN_AFTER).await;
        }
        let save = async {
            let file = self.put_archive(local).await?;
            let path = format!("{}/{}", self.label_folder(label), file.sha256);
            Ok(self.store.objects.put_file(&path, Archive::from_bytes(Vec::new())).await.map(drop)?)
        };
        self.while_saving(&lease, save).await
    }

    /// The paths of the files that have a label.
    pub(super) async fn backed_up(&self) -> Result<HashSet<String>> {
        let labels = self.store.objects.list(&format!("{BACKUPS}/{}", self.folder)).await?;
        Ok(labels.iter().map(|label| self.archive_path(label.name())).collect())
    }
}
