//! What operations do to clusters in the same way.

pub(crate) mod answers;
pub(crate) mod archives;
pub(crate) mod consumers;
pub(crate) mod definitions;
mod insist;
pub(crate) mod instances;
pub(crate) mod integrity;
pub(crate) mod replicas;
pub(crate) mod stores;
pub(crate) mod tables;

pub(crate) use insist::insist;
