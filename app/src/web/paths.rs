//! The address of every page, built in one place. A constant is a route, which `at` makes an address.

use std::sync::OnceLock;

use decant_plan::picture::Lead;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

pub const CONNECT: &str = "/connect";
pub const CLUSTERS: &str = "/clusters";
pub const COPY: &str = "/copy";
pub const MIGRATE: &str = "/migrate";
pub const COMPARE: &str = "/compare";
pub const JOBS: &str = "/jobs";
pub const JUMP: &str = "/jump";
pub const PEOPLE: &str = "/people";
pub const AUDIT: &str = "/audit";
pub const ACCOUNT: &str = "/account";
pub const SIGN_IN: &str = "/sign-in";
/// Takes the key of a console without accounts.
pub const ENTER: &str = "/enter";
/// Leads to the identity provider.
pub const PROVIDER: &str = "/sign-in/provider";
pub const EVENTS: &str = "/events";
pub const ACTIONS: &str = "/actions/";
pub const API: &str = "/api/v1";
/// A token follows. These are the only pages for people without access to the console.
const SHARED: &str = "/s/";

/// Where a predownload reports, with its job's token as its only credential.
pub const REPORT: &str = "/report";

static PREFIX: OnceLock<String> = OnceLock::new();

/// Puts every address of this process under a path such as `/decant`.
pub fn set_prefix(prefix: &str) {
    PREFIX.get_or_init(|| prefix.to_owned());
}

pub fn at(route: &str) -> String {
    format!("{}{route}", PREFIX.get().map_or("", String::as_str))
}

/// The path that all others are under.
pub fn root() -> &'static str {
    PREFIX.get().filter(|prefix| !prefix.is_empty()).map_or("/", String::as_str)
}

/// `wanted` if that is one of the console's own addresses, so that no link can lead from a sign-in to another site.
pub fn own_or_start(wanted: &str) -> String {
    let plain = wanted.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\') && !wanted.starts_with("//");
    if plain && wanted.starts_with(&at("/")) { wanted.to_owned() } else { at("/") }
}

pub fn sign_in(next: &str) -> String {
    if next == at("/") { at(SIGN_IN) } else { filtered(at(SIGN_IN), "next", next) }
}

pub fn enter(key: &str) -> String {
    filtered(at(ENTER), "key", key)
}

pub fn welcome(token: &str) -> String {
    at(&format!("/welcome/{}", part(token)))
}

pub fn shared(token: &str) -> String {
    at(&format!("{SHARED}{}", part(token)))
}

/// Makes any name one part of a path, or one value of a query.
pub fn part(name: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(name, RESERVED).to_string()
}

pub fn overview(cluster: &str) -> String {
    at(&format!("{CLUSTERS}/{}", part(cluster)))
}

pub fn connection(cluster: &str) -> String {
    format!("{}/connection", overview(cluster))
}

pub fn incidents(cluster: &str) -> String {
    format!("{}/incidents", overview(cluster))
}

pub fn snapshots(cluster: &str) -> String {
    format!("{}/snapshots", overview(cluster))
}

pub fn incident(id: &str) -> String {
    at(&format!("/incidents/{}", part(id)))
}

pub fn care(cluster: &str, table_name: &str) -> String {
    format!("{}/care", table(cluster, table_name))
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

pub fn restart(cluster: &str) -> String {
    format!("{}/restart", overview(cluster))
}

pub fn retire(cluster: &str) -> String {
    format!("{}/retire", overview(cluster))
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
        Lead::Snapshots => snapshots(cluster),
        Lead::Connection => connection(cluster),
    }
}

pub fn copy_from(cluster: &str, table: &str) -> String {
    filtered(filtered(at(COPY), "from", cluster), "table", table)
}

/// `sides` are a cluster and a table each.
pub fn compare(sides: [(&str, &str); 2]) -> String {
    let [(from, table), (to, name)] = sides;
    let pairs = [("from", from), ("table", table), ("to", to), ("name", name)];
    pairs.into_iter().fold(at(COMPARE), |path, (key, value)| filtered(path, key, value))
}

pub fn wizard(draft: &str, step: &str) -> String {
    at(&format!("{COPY}/{}/{step}", part(draft)))
}

pub fn plan(id: &str) -> String {
    at(&format!("/plans/{}", part(id)))
}

pub fn job(id: &str) -> String {
    at(&format!("{JOBS}/{}", part(id)))
}

pub fn receipt(job_id: &str) -> String {
    at(&format!("{API}{JOBS}/{}/receipt", part(job_id)))
}
