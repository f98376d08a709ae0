//! The directory in which a starting server looks for a segment.

use std::path::{Path, PathBuf};

use decant_plan::model::Release;
use serde_json::Value;

use super::{
    Settings,
    properties::{Properties, relaxed},
};

const INSTANCE: &str = "pinot.server.instance";
const DATA_DIR: &str = "dataDir";

/// The server's directory for segments on no tier, if its properties have one.
pub(super) fn data_directory(properties: &Properties) -> Result<Option<PathBuf>, String> {
    let instance = properties.part(INSTANCE);
    instance.get(DATA_DIR)?.map(|text| directory(&text).map_err(|why| instance.problem(DATA_DIR, why))).transpose()
}

/// A tier's own keys count only if `tierNames` lists it. Servers before 1.4 ignore `defaultTierConfigs`.
pub(super) fn tier_directory(properties: &Properties, tier: &str, release: Release) -> Result<Option<PathBuf>, String> {
    let instance = properties.part(INSTANCE);
    let tiers = instance.part("tierConfigs");
    let is_listed = tiers.get("tierNames")?.is_some_and(|names| names.split(',').any(|name| name == tier));
    let own = tiers.part(tier);
    let has_own = is_listed && own.get_from_map(DATA_DIR)?.is_some();
    let part = if has_own { own } else { instance.part("defaultTierConfigs") };
    let Some(text) = part.get_from_map(DATA_DIR)?.filter(|text| !text.is_empty()) else { return Ok(None) };
    if !has_own && !release.has_default_tier_directory() {
        return Err(part.problem(DATA_DIR, "servers before 1.4 ignore it, and the old server is one of those"));
    }
    directory(&text).map(Some).map_err(|why| part.problem(DATA_DIR, why))
}

fn directory(text: &str) -> Result<PathBuf, &'static str> {
    if text.contains(',') {
        return Err("it is set more than once or has a comma, and Pinot joins the parts into one name");
    }
    if !text.starts_with('/') {
        return Err("it is no absolute path, so it depends on where the server is started");
    }
    Ok(text.into())
}

pub(super) struct Places<'a> {
    pub settings: &'a Settings,
    pub data: &'a Path,
    /// With the cluster's config.
    pub properties: Properties,
    /// Of the old server.
    pub release: Release,
}

impl Places<'_> {
    /// `tiers` is the table's `tierConfigs`.
    pub fn on(&self, tier: Option<&str>, table: &str, tiers: &[Value]) -> Result<PathBuf, String> {
        let Some(tier) = tier else { return Ok(self.data.join(table)) };
        let found = self.of_tier(tier, table, tiers).map_err(|why| format!("{why} Or give --tier-dir {tier}=DIR."))?;
        Ok(found.as_deref().unwrap_or(self.data).join(table))
    }

    fn of_tier(&self, tier: &str, table: &str, tiers: &[Value]) -> Result<Option<PathBuf>, String> {
        let given = |flags: &[(String, PathBuf)]| {
            flags.iter().rfind(|(name, _)| relaxed(name) == relaxed(tier)).map(|(_, path)| path.clone())
        };
        if let Some(path) = given(&self.settings.tier_directories) {
            return Ok(Some(path));
        }
        let config = tiers.iter().find(|candidate| candidate["name"] == tier);
        match config.and_then(|config| config["tierBackendProperties"][DATA_DIR].as_str()).unwrap_or_default() {
            "" => match given(&self.settings.server_tier_directories) {
                Some(path) => Ok(Some(path)),
                None => tier_directory(&self.properties, tier, self.release),
            },
            path if path.starts_with('/') => Ok(Some(path.into())),
            _ => Err(format!(
                "The dataDir of {table}'s tier {tier} is relative or a placeholder, so only the server knows where \
                 it is. Make it an absolute path."
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_tier_is_where_the_flag_the_table_or_the_server_says_in_that_order() {
        let place = |settings: &Settings, in_table: &str| {
            let places = Places {
                settings,
                data: Path::new("/data"),
                properties: Properties::default(),
                release: Release::V1_5,
            };
            let tiers = [json!({"name": "Cold_1", "tierBackendProperties": {"dataDir": in_table}})];
            places.on(Some("Cold_1"), "t", &tiers).map(|path| path.display().to_string())
        };
        let mut settings = Settings::default();
        assert_eq!(place(&settings, "").unwrap(), "/data/t");
        settings.server_tier_directories = vec![("cold1".into(), "/server".into())];
        assert_eq!([place(&settings, "").unwrap(), place(&settings, "/table").unwrap()], ["/server/t", "/table/t"]);
        for unknown in ["cold", "${COLD:/cold}"] {
            assert!(place(&settings, unknown).unwrap_err().contains("--tier-dir Cold_1=DIR"));
        }
        settings.tier_directories = vec![("cold_1".into(), "/flag".into())];
        assert_eq!(place(&settings, "cold").unwrap(), "/flag/t");
    }
}
