//! The address of every page, built in one place.

use decant_plan::picture::Lead;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

pub const CONNECT: &str = "/connect";
pub const CLUSTERS: &str = "/clusters";
pub const COPY: &str = "/copy";
pub const MIGRATE: &str = "/migrate";
pub const COMPARE: &str = "/compare";
pub const JOBS: &str = "/jobs";
pub const JUMP: &str = "/jump";
/// A token follows. These are the only pages for people without access to the console.
pub const SHARED: &str = "/s/";

/// Where a predownload reports, with its job's token as its only credential.
pub const REPORT: &str = "/report";

/// Makes any name one part of a path, or one value of a query.
pub fn part(name: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(name, RESERVED).to_string()
}

pub fn overview(cluster: &str) -> String {
    format!("{CLUSTERS}/{}", part(cluster))
}

pub fn connection(cluster: &str) -> String {
    format!("{}/connection", overview(cluster))
}

pub fn tables(cluster: &str) -> String {
    format!("{}/tables", overview(cluster))
}

pub fn table(cluster: &str, table: &str) -> String {
    format!("{}/{}", tables(cluster), part(table))
}

pub fn segments(cluster: &str, table_name: &str) -> String {
    format!("{}/segments", table(cluster, table_name))
}

/// The name is in the query, where a browser leaves even `..` alone.
pub fn segment(cluster: &str, table_name: &str, segment: &str) -> String {
    filtered(format!("{}/segment", table(cluster, table_name)), "name", segment)
}

pub fn config(cluster: &str, table_name: &str) -> String {
    format!("{}/config", table(cluster, table_name))
}

pub fn servers(cluster: &str) -> String {
    format!("{}/servers", overview(cluster))
}

pub fn server(cluster: &str, server: &str) -> String {
    format!("{}/{}", servers(cluster), part(server))
}

pub fn all_tiers(cluster: &str) -> String {
    format!("{}/tiers", overview(cluster))
}

pub fn tiers(cluster: &str, table_name: &str) -> String {
    format!("{}/tiers", table(cluster, table_name))
}

pub fn tier_editor(cluster: &str, table_name: &str) -> String {
    format!("{}/edit", tiers(cluster, table_name))
}

pub fn all_refresh(cluster: &str) -> String {
    format!("{}/refresh", overview(cluster))
}

pub fn refresh(cluster: &str, table_name: &str) -> String {
    format!("{}/refresh", table(cluster, table_name))
}

pub fn config_editor(cluster: &str, table_name: &str) -> String {
    format!("{}/edit", config(cluster, table_name))
}

pub fn versions(cluster: &str, table_name: &str) -> String {
    format!("{}/versions", table(cluster, table_name))
}

pub fn safe_to_stop(cluster: &str) -> String {
    format!("{}/safe-to-stop", overview(cluster))
}

pub fn rebalance(cluster: &str) -> String {
    format!("{}/rebalance", overview(cluster))
}

pub fn filtered(path: String, key: &str, value: &str) -> String {
    format!("{path}{}{key}={}", if path.contains('?') { '&' } else { '?' }, part(value))
}

pub fn lead(cluster: &str, lead: &Lead) -> String {
    match lead {
        Lead::Table { table: name } => table(cluster, name),
        Lead::Segments { table, filter } => filtered(segments(cluster, table), &filter.0, &filter.1),
        Lead::Tables { filter } => filtered(tables(cluster), &filter.0, &filter.1),
        Lead::Server { server: id } => server(cluster, id),
        Lead::Servers { filter } => filtered(servers(cluster), &filter.0, &filter.1),
        Lead::Job { job: id } => job(id),
        Lead::Rebalance { tenant } => filtered(rebalance(cluster), "tenant", tenant),
        Lead::Plan { plan: id } => plan(id),
        Lead::Refresh { table } => refresh(cluster, table),
        Lead::Connection => connection(cluster),
    }
}

pub fn copy_from(cluster: &str, table: &str) -> String {
    filtered(filtered(COPY.to_owned(), "from", cluster), "table", table)
}

/// `sides` are a cluster and a table each.
pub fn compare(sides: [(&str, &str); 2]) -> String {
    let [(from, table), (to, name)] = sides;
    let pairs = [("from", from), ("table", table), ("to", to), ("name", name)];
    pairs.into_iter().fold(COMPARE.to_owned(), |path, (key, value)| filtered(path, key, value))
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
