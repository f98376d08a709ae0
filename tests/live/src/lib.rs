//! What the live tests stand on: the lab, a console as a real process, and a proxy that makes faults.
//!
//! Nothing here uses Decant's own crates, so that results are checked independently.

mod console;
mod design;
mod disk;
mod inbox;
mod lab;
mod needs;
mod production;
mod proxy;
mod tape;
mod tls;
mod turn;

use std::{
    fmt::Debug,
    path::{Path, PathBuf},
    time::Duration,
};

pub use console::{Console, Run, Snapshot, decant};
pub use design::{DAY, Design, midnight, orders};
pub use disk::SmallDisk;
pub use inbox::{Inbox, Letter};
pub use lab::{Cluster, Lab, Sample};
pub use needs::{Need, released_binary};
pub use production::Production;
pub use proxy::{Call, Fault, Proxy};
pub use tape::Tape;
pub use tls::Tls;

/// Only ever reached by a test that is failing anyway.
pub const PATIENCE: Duration = Duration::from_secs(180);

/// Looks until `look` gives `Ok`. Its last `Err` explains a failure.
pub async fn eventually<T, E: Debug>(what: &str, mut look: impl AsyncFnMut() -> Result<T, E>) -> T {
    let deadline = tokio::time::Instant::now() + PATIENCE;
    loop {
        match look().await {
            Ok(found) => return found,
            Err(last) => {
                assert!(tokio::time::Instant::now() < deadline, "gave up waiting until {what}; last saw {last:?}")
            }
        }
        tokio::time::sleep(Duration::from_millis(250)).await;
    }
}

pub fn http() -> reqwest::Client {
    static CLIENT: std::sync::LazyLock<reqwest::Client> = std::sync::LazyLock::new(|| {
        // Each test has its own runtime, and a pooled connection would die with the one that opened it.
        reqwest::Client::builder().no_proxy().pool_max_idle_per_host(0).timeout(PATIENCE).build().unwrap()
    });
    CLIENT.clone()
}

fn project() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap().to_owned()
}

fn test_name() -> String {
    std::thread::current().name().unwrap_or_default().to_owned()
}

/// Where a failed test leaves its logs.
fn failure_folder() -> PathBuf {
    project().join(".run/failures").join(test_name().replace("::", "."))
}
