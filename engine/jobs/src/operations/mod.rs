//! The one list of operations. Nothing else in this crate imports one, and none imports another.

pub mod check;
pub mod compare;
pub mod copy;
pub mod rebalance;
pub mod refresh;
pub mod repair;
pub mod replace;
pub mod restart;
pub mod tiers;

use std::sync::Arc;

use schemars::{Schema, SchemaGenerator};

use crate::runner::{AnyOperation, Erased, Operation};

/// Calls a generic function for each operation, in the order that people see, and gives an array of the results.
///
/// The engine, the pages, the API and the command line all follow from this list. Each asks for a trait of its own,
/// so an operation that lacks one of its parts does not compile.
#[macro_export]
macro_rules! for_each_operation {
    ($function:ident) => {
        [
            $function::<$crate::operations::rebalance::Rebalance>(),
            $function::<$crate::operations::tiers::ApplyTiers>(),
            $function::<$crate::operations::refresh::Refresh>(),
            $function::<$crate::operations::refresh::Restore>(),
            $function::<$crate::operations::replace::ReplaceServer>(),
            $function::<$crate::operations::restart::Restart>(),
            $function::<$crate::operations::restart::PreStop>(),
            $function::<$crate::operations::restart::PutBack>(),
            $function::<$crate::operations::rebalance::Retire>(),
            $function::<$crate::operations::copy::CopyTable>(),
            $function::<$crate::operations::copy::Migrate>(),
            $function::<$crate::operations::copy::TopUp>(),
            $function::<$crate::operations::copy::Deepen>(),
            $function::<$crate::operations::copy::UndoCopy>(),
            $function::<$crate::operations::copy::CutOver>(),
            $function::<$crate::operations::copy::Snapshot>(),
            $function::<$crate::operations::copy::Recover>(),
            $function::<$crate::operations::compare::Compare>(),
            $function::<$crate::operations::check::CheckTable>(),
            $function::<$crate::operations::repair::Repair>(),
            $function::<$crate::operations::repair::Pause>(),
            $function::<$crate::operations::repair::Resume>(),
        ]
    };
}

pub(crate) fn all() -> Vec<Arc<dyn AnyOperation>> {
    fn erased<O: Operation + Default>() -> Arc<dyn AnyOperation> {
        Arc::new(Erased(O::default()))
    }
    for_each_operation!(erased).into()
}

/// Each operation's name, with the JSON Schema of what it can be asked.
pub fn intent_schemas(schemas: &mut SchemaGenerator) -> Vec<(&'static str, Schema)> {
    all().iter().map(|operation| (operation.name(), operation.intent_schema(schemas))).collect()
}
