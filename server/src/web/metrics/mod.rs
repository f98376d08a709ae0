//! Figures for Prometheus.

mod clusters;

use std::time::Duration;

use decant_jobs::{Engine, Error, JobState};
use prometheus_client::{
    encoding::text::encode,
    metrics::{
        counter::Counter,
        family::Family,
        gauge::{ConstGauge, Gauge},
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

type By<const N: usize, M> = Family<[(&'static str, String); N], M>;

/// The encoder does not escape labels.
fn label(text: &str) -> String {
    text.replace(['"', '\\', '\n'], "_")
}

pub struct Metrics {
    requests: By<2, Counter>,
    durations: Histogram,
    deliveries: By<2, Counter>,
}

impl Default for Metrics {
    fn default() -> Self {
        let durations = Histogram::new(exponential_buckets(0.005, 4.0, 8));
        Self { requests: Family::default(), durations, deliveries: Family::default() }
    }
}

impl Metrics {
    pub fn count_request(&self, route: &str, status: u16, took: Duration) {
        self.requests.get_or_create(&[("route", route.to_owned()), ("status", status.to_string())]).inc();
        self.durations.observe(took.as_secs_f64());
    }

    pub fn count_delivery(&self, webhook: &str, delivered: bool) {
        self.deliveries.get_or_create(&[("webhook", label(webhook)), ("delivered", delivered.to_string())]).inc();
    }

    pub async fn text(&self, engine: &Engine) -> Result<String, Error> {
        let jobs = By::<1, Gauge>::default();
        for state in JobState::ALL {
            let count = engine.count_jobs(state).await?;
            jobs.get_or_create(&[("state", state.as_str().to_owned())]).set(count.cast_signed());
        }
        let clusters = clusters::Gauges::default();
        for cluster in engine.clusters().await? {
            clusters.measure(engine, &cluster.name).await?;
        }
        let waiting = ConstGauge::new(engine.plans_awaiting_approval().await?.len() as i64);

        let mut registry = Registry::with_prefix("decant");
        registry.register("jobs", "Jobs in the history", jobs);
        clusters.register(&mut registry);
        registry.register("approvals_waiting", "Plans that wait for a second person", waiting);
        registry.register("http_requests", "Requests answered", self.requests.clone());
        registry.register("http_request_duration_seconds", "Time to the start of an answer", self.durations.clone());
        registry.register("webhook_attempts", "Attempts to deliver an alert", self.deliveries.clone());
        let mut text = String::new();
        encode(&mut text, &registry).map_err(|error| Error::Store(error.to_string()))?;
        Ok(text)
    }
}
