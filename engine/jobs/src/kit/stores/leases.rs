//! Keeps the removal of a table's unneeded files apart from its snapshots, also those of another console.
//!
//! A snapshot's files are in no manifest until it ends. So each side writes a lease first, and then looks for one of
//! the other side. Of two that begin together, at least one sees the other.

use std::{collections::HashSet, time::Duration};

use chrono::TimeDelta;
use decant_pinot::{Archive, ListedFile};

use super::{LEASES, StoredTable};
use crate::{Result, now};

const SAVING: &str = "saving";
const SWEEPING: &str = "sweeping";
/// An older lease has been left by a process that died.
const LEASE_LIFETIME: TimeDelta = TimeDelta::minutes(15);
const RENEW_EVERY: Duration = Duration::from_secs(60);
/// A sweep does not renew its lease, and leaves the rest to the next.
const LONGEST_SWEEP: TimeDelta = TimeDelta::minutes(5);

impl StoredTable<'_> {
    fn lease_path(&self, purpose: &str, job: &str) -> String {
        format!("{LEASES}/{}/{purpose}.{job}", self.folder)
    }

    /// Returns whether nobody holds a lease for the `other` purpose.
    async fn take_lease(&self, purpose: &str, other: &str, job: &str) -> Result<bool> {
        let objects = &self.store.objects;
        let own = objects.put_file(&self.lease_path(purpose, job), Archive::from_bytes(job.into())).await?;
        let mut is_free = true;
        for lease in objects.list(&format!("{LEASES}/{}", self.folder)).await? {
            // Both times are the store's, so the consoles' clocks do not matter.
            if own.written_at - lease.written_at > LEASE_LIFETIME {
                objects.delete_file(&lease.path).await?;
            } else if lease.name().starts_with(other) {
                is_free = false;
            }
        }
        Ok(is_free)
    }

    /// Returns whether the job may go on. If not, files are being removed, and it should ask again.
    pub async fn begin_saving(&self, job: &str) -> Result<bool> {
        self.take_lease(SAVING, SWEEPING, job).await
    }

    /// Keeps the lease of `begin_saving` while the work lasts.
    pub async fn while_saving(&self, job: &str, work: impl Future<Output = Result<()>>) -> Result<()> {
        let renew = async {
            loop {
                tokio::time::sleep(RENEW_EVERY).await;
                self.begin_saving(job).await?;
            }
        };
        tokio::select! {
            outcome = work => outcome?,
            failure = renew => return failure,
        }
        self.release(job).await
    }

    pub async fn release(&self, job: &str) -> Result<()> {
        for purpose in [SAVING, SWEEPING] {
            self.store.objects.delete_file(&self.lease_path(purpose, job)).await?;
        }
        Ok(())
    }

    /// Removes the files whose paths are in no backup and not `needed`, which is asked once no snapshot can begin.
    /// Returns them, or `None` if a snapshot is being taken or it is not known what is needed.
    pub async fn sweep(
        &self,
        job: &str,
        needed: impl Future<Output = Result<Option<HashSet<String>>>>,
    ) -> Result<Option<Vec<ListedFile>>> {
        let deadline = now() + LONGEST_SWEEP;
        let needed = if self.take_lease(SWEEPING, SAVING, job).await? { needed.await? } else { None };
        let mut removed = Vec::new();
        if let Some(needed) = &needed {
            let backed_up = self.backed_up().await?;
            for file in self.files().await?.into_values().filter(|file| !needed.contains(&file.path)) {
                if now() < deadline && !backed_up.contains(&file.path) && is_named_by_its_hash(&file) {
                    self.store.objects.delete_file(&file.path).await?;
                    removed.push(file);
                }
            }
        }
        self.release(job).await?;
        Ok(needed.map(|_| removed))
    }
}

/// Any other file is somebody else's.
fn is_named_by_its_hash(file: &ListedFile) -> bool {
    let hash = file.name().strip_suffix(".tar.gz").or(file.name().strip_suffix(".json"));
    hash.is_some_and(|hash| hex::decode_to_slice(hash, &mut [0; 32]).is_ok())
}
