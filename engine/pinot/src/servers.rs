//! Short questions to a server's own admin port. Decant may be unable to reach it, so no answer is no error.

use std::time::Duration;

use decant_plan::{
    model::{Instance, integer},
    rebalance::{Disk, stall::Pulse},
    tiers::Directories,
};
use serde_json::Value;

use crate::{
    Pinot,
    http::{Request, parse},
};

const TIMEOUT: Duration = Duration::from_secs(4);

impl Pinot {
    /// Pinot 1.4 and later say.
    pub async fn disk(&self, server: &Instance) -> Option<Disk> {
        let request = Request::get(&["instance", "diskUtilization"]).timeout(TIMEOUT / 2);
        let reply: Value = parse(&request, self.send_to(server.url.as_ref()?, &request).await.ok()?).await.ok()?;
        let bytes = |key: &str| u64::try_from(integer(&reply[key])?).ok();
        Some(Disk { used: bytes("usedSpaceBytes")?, total: bytes("totalSpaceBytes").filter(|total| *total > 0)? })
    }

    pub async fn directories(&self, server: &Instance) -> Option<Directories> {
        let request = Request::get(&["appconfigs"]).timeout(TIMEOUT / 2);
        let reply: Value = parse(&request, self.send_to(server.url.as_ref()?, &request).await.ok()?).await.ok()?;
        let settings = reply["pinotConfig"].as_object()?;
        let loader = settings.get("pinot.server.instance.segment.directory.loader").and_then(Value::as_str);
        let tiers = settings
            .keys()
            .filter_map(|key| key.strip_prefix("pinot.server.instance.tierconfigs.")?.strip_suffix(".datadir"));
        let tiers = std::collections::BTreeSet::from_iter(tiers.map(str::to_owned)).into_iter().collect();
        Some(Directories { by_tier: loader == Some("tierBased"), tiers })
    }

    /// Any answer counts, even a refusal of our credentials.
    pub async fn pulse(&self, server: &Instance) -> Option<Pulse> {
        let request = self.prepare(server.url.as_ref()?, &Request::get(&["health"]).timeout(TIMEOUT)).ok()?;
        let refused = |error: &reqwest::Error| {
            let mut causes = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
            causes.any(|cause| {
                cause
                    .downcast_ref::<std::io::Error>()
                    .is_some_and(|io| io.kind() == std::io::ErrorKind::ConnectionRefused)
            })
        };
        match request.send().await {
            Ok(_) => Some(Pulse::Answers),
            Err(error) if error.is_timeout() => Some(Pulse::Silent),
            Err(error) => refused(&error).then_some(Pulse::Refuses),
        }
    }
}
