//! A copy with a store at one end: a snapshot saves a table there, and a recovery brings it back.

mod contents;
pub mod deleted;
pub mod lost;
pub mod recover;
pub mod replaced;
pub mod save;
mod spans;
pub mod stream;
pub mod verify;

pub use contents::{Contents, SavedHalf, Secrets, fill_secrets, missing_secrets};

use crate::{
    finding::{Code, Finding},
    seen::Unread,
    words::{self, count},
};

pub fn store_unusable(store: &str, unread: &Unread) -> Finding {
    Finding::blocker(Code::StoreUnusable, format!("The store {store} cannot be used"))
        .because(&unread.reason)
        .remedy(format!("Check stores.{store} in the settings, and the console's credentials for it."))
}

/// Each fault names a file, and says what is wrong with it.
pub fn damaged_files(store: &str, faults: &[String]) -> Option<Finding> {
    (!faults.is_empty()).then(|| {
        Finding::blocker(Code::StoreDamaged, format!("{} in {store} cannot be used", count(faults.len(), "file")))
            .because(format!("{}.", words::capitalised(&words::list(faults))))
            .remedy("Put the files back, or choose another snapshot. If the table is alive, delete them and take a new one.")
            .about(faults)
    })
}

#[cfg(test)]
mod tests;
