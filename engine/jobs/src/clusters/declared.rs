//! Clusters that the settings declare. They can be changed only there.

use super::{Cluster, ClusterInput};
use crate::{Caller, Channel, Engine, Error, Result};

impl Engine {
    /// One that is no longer declared stays, as if an admin had registered it.
    pub(crate) async fn declare_clusters(&self, inputs: &[ClusterInput]) -> Result<()> {
        let mut saved = self.clusters().await?;
        let caller = Caller::system("Decant", Channel::Settings);
        for input in inputs {
            let named = |error: Error| Error::Invalid(format!("The settings of the cluster {}: {error}", input.name));
            let (mut cluster, secrets) = self.resolve(input).await.map_err(named)?;
            cluster.client(secrets.clone()).map_err(named)?;
            cluster.declared = true;
            let old =
                saved.iter().position(|old| old.name.eq_ignore_ascii_case(&cluster.name)).map(|at| saved.remove(at));
            if let Some(old) = &old {
                cluster.name = old.name.clone();
                // Leaving the mode out must not lift a protection.
                cluster.mode = input.mode.unwrap_or(old.mode);
                cluster.helix_name = old.helix_name.clone().filter(|_| old.controllers == cluster.controllers);
            }
            self.store.save_cluster(&cluster, Some(self.vault.seal(&secrets)?)).await?;
            if old.as_ref() != Some(&cluster) {
                self.record_setting(&caller, &cluster.name, &format!("Declared {}", cluster.described())).await?;
            }
        }
        for cluster in saved.into_iter().filter(|cluster| cluster.declared) {
            self.store.update_cluster(&Cluster { declared: false, ..cluster }).await?;
        }
        Ok(())
    }

    pub(super) async fn editable_cluster(&self, name: &str) -> Result<Cluster> {
        match self.cluster(name).await? {
            Cluster { declared: true, name, .. } => {
                Err(Error::Blocked(format!("{name} is declared in the settings. Change it there, and restart Decant.")))
            }
            cluster => Ok(cluster),
        }
    }
}
