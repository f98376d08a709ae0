//! Timing, and printing each figure beside its target.

use std::time::Instant;

use anyhow::Result;

#[derive(Default)]
pub struct Report {
    pub missed: u32,
}

impl Report {
    pub fn note(&self, what: &str, found: String) {
        println!("       {what:<52} {found}");
    }

    pub fn check(&mut self, what: &str, found: String, target: &str, met: bool) {
        self.missed += u32::from(!met);
        println!("{} {what:<52} {found}  [{target}]", if met { "  ok  " } else { "MISSED" });
    }

    pub fn faster(&mut self, what: &str, ours: Timing, pinots: Timing) {
        let ratio = pinots.seconds / ours.seconds;
        let met = ratio >= 100.0 && ours.bytes < 100_000;
        self.check(what, format!("{ours}, {ratio:.0} times faster"), "100 times, under 100 kB", met);
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Timing {
    pub seconds: f64,
    pub bytes: usize,
}

impl std::fmt::Display for Timing {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:.1} ms, {:.1} kB", self.seconds * 1e3, self.bytes as f64 / 1e3)
    }
}

/// The median of `runs` calls, after one that warms up. `call` returns the bytes that it received.
pub async fn median(runs: usize, mut call: impl AsyncFnMut() -> Result<usize>) -> Result<Timing> {
    let bytes = call().await?;
    let mut times = Vec::new();
    for _ in 0..runs {
        let began = Instant::now();
        call().await?;
        times.push(began.elapsed().as_secs_f64());
    }
    Ok(Timing { seconds: middle(times), bytes })
}

pub fn middle(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// A whole reply, uncompressed. Any status but success is an error.
pub async fn get(url: &str) -> Result<Vec<u8>> {
    Ok(http().get(url).send().await?.error_for_status()?.bytes().await?.into())
}

pub fn http() -> &'static reqwest::Client {
    static CLIENT: std::sync::LazyLock<reqwest::Client> =
        std::sync::LazyLock::new(|| reqwest::Client::builder().no_proxy().build().expect("a plain client can be made"));
    &CLIENT
}
