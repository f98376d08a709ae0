//! The address of every page, built in one place.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

pub const CONNECT: &str = "/connect";
pub const CLUSTERS: &str = "/clusters";
pub const COPY: &str = "/copy";
pub const JOBS: &str = "/jobs";

/// Makes any name one part of a path, or one value of a query.
pub fn part(name: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(name, RESERVED).to_string()
}

pub fn connection(cluster: &str) -> String {
    format!("{CLUSTERS}/{}/connection", part(cluster))
}

pub fn wizard(draft: &str, step: &str) -> String {
    format!("{COPY}/{}/{step}", part(draft))
}

pub fn plan(id: &str) -> String {
    format!("/plans/{}", part(id))
}

pub fn job(id: &str) -> String {
    format!("{JOBS}/{}", part(id))
}

pub fn receipt(job_id: &str) -> String {
    format!("/api/v1{}/receipt", job(job_id))
}
