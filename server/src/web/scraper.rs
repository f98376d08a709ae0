//! A monitor that the settings let read the metrics, and nothing else. It needs no account.

use aws_lc_rs::constant_time::verify_slices_are_equal;
use decant_jobs::{Caller, Channel, Role};
use decant_plan::address::tidy;

pub const METRICS: &str = "/metrics";
const SHORTEST_TOKEN: usize = 16;

pub struct Scraper {
    name: String,
    token: String,
}

impl Scraper {
    pub fn new(name: &str, token: &str) -> Result<Self, String> {
        let token = tidy(token);
        if token.len() < SHORTEST_TOKEN || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(format!(
                "Give it a token of {SHORTEST_TOKEN} or more ASCII characters with no space, as from `openssl rand -hex 20`."
            ));
        }
        Ok(Self { name: format!("scraper {name}"), token: token.to_owned() })
    }

    pub(super) fn caller(&self, path: &str, token: &str) -> Option<Caller> {
        let is_admitted = path == METRICS && verify_slices_are_equal(self.token.as_bytes(), token.as_bytes()).is_ok();
        is_admitted.then(|| Caller { name: self.name.clone(), door: Channel::Api, role: Role::Viewer })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn its_token_opens_only_the_metrics() {
        let scraper = Scraper::new("prometheus", " 0123456789abcdef\n").unwrap();
        assert!(scraper.caller(METRICS, "0123456789abcdef").is_some());
        assert!(scraper.caller(METRICS, "0123456789abcde").is_none());
        assert!(scraper.caller("/api/v1/jobs", "0123456789abcdef").is_none());
        assert!(!Scraper::new("prometheus", "hunter2").err().unwrap().contains("hunter2"));
    }
}
