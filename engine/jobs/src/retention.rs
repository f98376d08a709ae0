//! Keeps the history within the age that the settings allow.

use std::{sync::Weak, time::Duration};

use chrono::TimeDelta;
use decant_plan::Time;

use crate::{Engine, Result, now, store::Store};

const LOOK_EVERY: Duration = Duration::from_secs(3600);
/// An alert that could not be delivered in this time is no longer news.
pub const ALERT_LIFETIME: TimeDelta = TimeDelta::hours(24);

/// What is absent is kept for ever.
#[derive(Debug, Clone, Copy, Default)]
pub struct Retention {
    pub history: Option<TimeDelta>,
    pub audit: Option<TimeDelta>,
}

impl Retention {
    pub(crate) async fn apply(self, store: &Store, now: Time) -> Result<()> {
        if let Some(age) = self.history {
            store.forget_history(now - age).await?;
        }
        if let Some(age) = self.audit {
            store.forget_audit(now - age).await?;
        }
        store.forget_alerts(now - ALERT_LIFETIME).await
    }

    /// It ends with the engine.
    pub(crate) async fn keep(self, engine: Weak<Engine>) {
        while let Some(store) = engine.upgrade().map(|engine| engine.store.clone()) {
            if let Err(error) = self.apply(&store, now()).await {
                tracing::warn!("Old history could not be removed. {error}");
            }
            drop(store);
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }
}
