//! The one list of operations.

use std::sync::Arc;

use crate::runner::AnyOperation;

pub(crate) fn all() -> Vec<Arc<dyn AnyOperation>> {
    vec![
        Arc::new(crate::operation::Untyped(crate::copy::CopyTable)),
        Arc::new(crate::operation::Untyped(crate::copy::UndoCopy)),
        Arc::new(crate::operation::Untyped(crate::copy::TopUp)),
        Arc::new(crate::operation::Untyped(crate::copy::Deepen)),
        Arc::new(crate::operation::Untyped(crate::copy::Migrate)),
        // Moving replicas
        Arc::new(crate::operation::Untyped(crate::rebalance::Rebalance)),
        Arc::new(crate::operation::Untyped(crate::replace::ReplaceServer)),
        // Changing a table
        Arc::new(crate::operation::Untyped(crate::tiers::ApplyTiers)),
        Arc::new(crate::operation::Untyped(crate::refresh::Refresh)),
        Arc::new(crate::operation::Untyped(crate::refresh::Restore)),
    ]
}
