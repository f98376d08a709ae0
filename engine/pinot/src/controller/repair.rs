//! The calls that only a check or a repair makes. Every `table` here has its type.

use std::collections::HashSet;

use decant_plan::model::{integer, split_table_name};
use serde_json::Value;

use crate::{Pinot, PinotError, Result, http::Request};

const URL: &str = "segment.download.url";

impl Pinot {
    /// Has one replica in error loaded again.
    pub async fn reset_replica(&self, table: &str, segment: &str, server: &str) -> Result<()> {
        let request = Request::post(&["segments", table, segment, "reset"]).query("targetInstance", server);
        self.perform(request.about(table).repeatable()).await
    }

    /// Has a segment's record say that only servers hold it. Pinot writes the file of an upload with an unchanged CRC
    /// only if the record names another place. It fails if the record changes meanwhile, or has another CRC.
    pub async fn forget_archive(&self, table: &str, segment: &str, crc: i64) -> Result<()> {
        let path = format!("/{}/PROPERTYSTORE/SEGMENTS/{table}/{segment}", self.helix_name().await?);
        let version = self.write_count(&path).await?;
        let mut record: Value = self.fetch(Request::get(&["zk", "get"]).query("path", &path)).await?;
        let Some(version) = version.filter(|_| integer(&record["simpleFields"]["segment.crc"]) == Some(crc)) else {
            return Err(PinotError::Unusable(format!("The record of {segment} has changed.")));
        };
        record["simpleFields"][URL] = "".into();
        self.put_znode(&path, record, version).await
    }

    /// The segments whose records point at another file than the one that the controller serves.
    pub async fn stored_elsewhere(&self, table: &str) -> Result<HashSet<String>> {
        let (raw, Some(kind)) = split_table_name(table) else { return Ok(HashSet::new()) };
        let urls = self.download_urls(raw, kind).await?;
        let needs_store = urls.values().any(|url| !url.starts_with("http"));
        let store = if needs_store { self.deep_store().await?.location } else { String::new() };
        Ok(urls
            .into_iter()
            .filter(|(segment, url)| !is_usual(url, &store, raw, segment))
            .map(|(name, _)| name)
            .collect())
    }
}

fn is_usual(url: &str, store: &str, table: &str, segment: &str) -> bool {
    let Some((folder, file)) = url.rsplit_once('/') else { return false };
    let is_its_file = url::form_urlencoded::parse(file.as_bytes()).next().is_some_and(|(name, _)| name == segment);
    let is_its_folder = match url.starts_with("http") {
        true => folder.ends_with(&format!("/segments/{table}")),
        false => folder.strip_suffix(table).is_some_and(|top| top.trim_end_matches('/') == store.trim_end_matches('/')),
    };
    is_its_file && is_its_folder
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_controllers_own_file_is_the_usual_one() {
        let is_usual = |url| is_usual(url, "s3://store/pinot/", "t", "a b");
        assert!(is_usual("s3://store/pinot/t/a+b") && is_usual("https://vip:9000/segments/t/a%20b"));
        for url in ["s3://jobs/t/a+b", "s3://store/pinot/t/a+b.tar.gz", "http://files/t/a+b", "s3://store/pinot/xt/a+b"]
        {
            assert!(!is_usual(url), "{url}");
        }
    }
}
