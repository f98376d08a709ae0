//! Read-only access to a cluster's ZooKeeper.

use std::time::Duration;

use crate::{PinotError, Result};

const TIMEOUT: Duration = Duration::from_secs(5);

/// Connects, and makes sure that this ZooKeeper holds the cluster of that name.
pub(crate) async fn find_cluster(address: &str, helix_name: &str) -> Result<()> {
    let unreachable = |cause: String| PinotError::Unreachable { origin: format!("ZooKeeper at {address}"), cause };
    let look = async {
        let client = zookeeper_client::Client::connector().with_fail_eagerly().connect(address).await?;
        client.check_stat(&format!("/{helix_name}/IDEALSTATES")).await
    };
    match tokio::time::timeout(TIMEOUT, look).await {
        Ok(Ok(Some(_))) => Ok(()),
        Ok(Ok(None)) => Err(PinotError::Unusable(format!(
            "ZooKeeper at {address} has no cluster called {helix_name}. Add the path from the controller's controller.zk.str."
        ))),
        Ok(Err(error)) => Err(unreachable(error.to_string())),
        Err(_) => Err(unreachable("it timed out".to_owned())),
    }
}
