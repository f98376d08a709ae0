//! Who may do what, and the record of who did.

pub mod accounts;
pub mod approvals;
pub mod audit;
pub mod caller;
pub mod expiry;
pub mod role;
pub mod shares;
