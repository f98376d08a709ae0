//! What operations do to clusters in the same way.

pub(crate) mod definitions;
pub(crate) mod instances;
pub(crate) mod replicas;
pub(crate) mod tables;
