//! The one list of operations.

use std::sync::Arc;

use crate::runner::{AnyOperation, Erased};

pub(crate) fn all() -> Vec<Arc<dyn AnyOperation>> {
    vec![
        Arc::new(crate::runner::Erased(crate::copy::CopyTable)),
        Arc::new(crate::runner::Erased(crate::copy::UndoCopy)),
        Arc::new(crate::runner::Erased(crate::copy::TopUp)),
        Arc::new(crate::runner::Erased(crate::copy::Deepen)),
        Arc::new(crate::runner::Erased(crate::copy::Migrate)),
        // Moving replicas
        Arc::new(Erased(crate::rebalance::Rebalance)),
        Arc::new(Erased(crate::replace::ReplaceServer)),
        // Changing a table
        Arc::new(Erased(crate::tiers::ApplyTiers)),
        Arc::new(Erased(crate::refresh::Refresh)),
        Arc::new(Erased(crate::refresh::Restore)),
    ]
}
