//! What each change of a config or schema takes to reach the segments that exist.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    diff::differing_paths,
    model::{
        Amount, Remedy, TableConfig, TableType, flag,
        structure::{Index, column, columns, expression, indexes},
    },
    words,
};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Effect {
    /// With its type.
    pub table: String,
    pub change: String,
    pub remedy: Remedy,
    pub why: String,
    /// Consuming segments keep the old way until they are committed.
    pub commits: bool,
    /// Only this tier's segments are concerned.
    pub tier: Option<String>,
    /// Even a server that is too old for `isStale` shows the result.
    pub plain_to_see: bool,
    /// Only the segments in which servers fill the column in are concerned.
    #[serde(default)]
    pub only_where_filled: bool,
    pub amount: Amount,
}

/// One half of a table.
#[derive(Clone, Copy)]
pub struct Side<'a> {
    pub schema: &'a Value,
    pub config: &'a TableConfig,
}

fn effect(change: String, remedy: Remedy, why: impl Into<String>) -> Effect {
    Effect { change, remedy, why: why.into(), ..Effect::default() }
}

/// Leaves each effect's table and amount to the caller, and the defaults, formulas and roles of columns to `refill`.
/// `defaults` are the paths of the settings that Pinot has added by itself.
pub fn between(before: Side, after: Side, kind: TableType, defaults: &[&str]) -> Vec<Effect> {
    let mut all = [of_columns(before, after), of_indexes(before, after), of_settings(before, after, defaults)].concat();
    for effect in &mut all {
        effect.commits = kind == TableType::Realtime && (effect.commits || effect.remedy == Remedy::ForceCommit);
        if effect.remedy == Remedy::ForceCommit && !effect.commits {
            effect.remedy = Remedy::NewSegmentsOnly;
            effect.why = "It applies when rows are ingested.".to_owned();
        }
    }
    all
}

fn of_columns(before: Side, after: Side) -> Vec<Effect> {
    let mut all = Vec::new();
    for new in columns(after.schema) {
        let name = new.name;
        let Some(old) = column(before.schema, name) else {
            let (kind, why) = match expression(after.config, new) {
                Some(_) => ("Derived column", "Servers compute it where a segment has its inputs, or use its default."),
                None => ("Column", "Old rows get its default value."),
            };
            all.push(Effect { plain_to_see: true, ..effect(format!("{kind} {name} added"), Remedy::Reload, why) });
            continue;
        };
        if !old.data_type.eq_ignore_ascii_case(new.data_type) {
            let change = format!("{name} from {} to {}", old.data_type, new.data_type);
            all.push(effect(change, Remedy::Rebuild, "A reload would report success and convert nothing."));
        }
        let mut others = differing_paths(old.spec, new.spec);
        others.retain(|path| !["dataType", "fieldType", "defaultNullValue", "transformFunction"].contains(&&**path));
        if !others.is_empty() {
            let change = format!("{name} has another {}", words::list(others));
            all.push(effect(change, Remedy::NewSegmentsOnly, "A reload leaves stored values as they are."));
        }
    }
    let removed = columns(before.schema).filter(|old| column(after.schema, old.name).is_none());
    let why = "Queries stop seeing it. Its values stay in each segment until that is rebuilt.";
    all.extend(removed.map(|old| effect(format!("Column {} removed", old.name), Remedy::NewSegmentsOnly, why)));
    for effect in &mut all {
        effect.commits = true;
    }

    let others = differing_paths(before.schema, after.schema).into_iter().filter(|path| !path.contains("FieldSpecs"));
    all.extend(others.map(|path| match path.as_str() {
        "primaryKeyColumns" | "enableColumnBasedNullHandling" => effect(path, Remedy::NewSegmentsOnly, AT_CREATION),
        _ => effect(path, Remedy::Unrecognised, UNRECOGNISED),
    }));
    all
}

fn of_indexes(before: Side, after: Side) -> Vec<Effect> {
    let old = indexes(before.config, None);
    let new = indexes(after.config, None);
    let one = |entry @ (name, index): &(String, Index)| {
        let (verb, why) = match (new.contains(entry), index) {
            (added, Index::Raw) => (if added { "set for" } else { "undone for" }, "Servers rewrite the column."),
            (true, _) => ("added to", "Servers build it from their own copy."),
            (false, _) => ("removed from", "Servers drop it from their own copy."),
        };
        let change = format!("{} {verb} {name}", index.label());
        Effect { plain_to_see: index.is_plain_to_see(), ..effect(change, Remedy::Reload, why) }
    };
    old.symmetric_difference(&new).map(one).collect()
}

const AT_CREATION: &str = "It is fixed when a segment is made, and a rebuild does not apply it.";
const AT_LOAD: &str = "Servers apply it when they load a segment.";
const UNRECOGNISED: &str = "Decant does not know what this does to existing segments.";

/// Starts of paths, separated by spaces. The first line that has a match decides.
const SETTINGS: [(&str, Remedy, &str); 9] = [
    ("ingestionConfig.segmentTimeValueCheck", Remedy::Nothing, "It applies when a segment is built or uploaded."),
    (
        "tableIndexConfig.streamConfigs ingestionConfig.streamIngestionConfig",
        Remedy::ForceCommit,
        "A consumer reads its settings when it starts a segment.",
    ),
    (
        "ingestionConfig tableIndexConfig.aggregateMetrics",
        Remedy::ForceCommit,
        "It applies to rows that are ingested from then on.",
    ),
    (
        "tableIndexConfig.sortedColumn tableIndexConfig.segmentPartitionConfig tableIndexConfig.nullHandlingEnabled \
         tableIndexConfig.optimize tableIndexConfig.noDictionarySize tableIndexConfig.noDictionaryCardinality \
         tableIndexConfig.varLength tableIndexConfig.createInvertedIndex tableIndexConfig.autoGenerated \
         tableIndexConfig.segmentNameGenerator tableIndexConfig.columnMajor tableIndexConfig.fstIndexType \
         segmentsConfig.timeColumnName segmentsConfig.timeType segmentsConfig.crypterClassName",
        Remedy::NewSegmentsOnly,
        AT_CREATION,
    ),
    (
        "tableIndexConfig.segmentFormatVersion tableIndexConfig.loadMode tableIndexConfig.onHeapDictionaryColumns \
         tableIndexConfig.rangeIndexVersion tableIndexConfig.columnMinMax tableIndexConfig.multiColumnTextIndexConfig \
         tableIndexConfig.skipSegmentPreprocess dimensionTableConfig",
        Remedy::Reload,
        AT_LOAD,
    ),
    (
        "tenants instanceAssignmentConfigMap instancePartitionsMap segmentAssignmentConfigMap \
         segmentsConfig.replica segmentsConfig.minimizeDataMovement segmentsConfig.segmentAssignmentStrategy",
        Remedy::Nothing,
        "No segment changes. A rebalance moves the replicas.",
    ),
    ("tierConfigs", Remedy::Nothing, "No segment changes. The table's Tiers page moves the replicas."),
    ("upsertConfig dedupConfig", Remedy::Nothing, "No segment changes. Servers must be restarted to take it up."),
    (
        "segmentsConfig.retention segmentsConfig.deletedSegments segmentsConfig.untracked segmentsConfig.peer \
         segmentsConfig.completionConfig segmentsConfig.segmentPush quota query routing task metadata description tags",
        Remedy::Nothing,
        "It takes effect without any change to a segment.",
    ),
];

fn of_settings(before: Side, after: Side, defaults: &[&str]) -> Vec<Effect> {
    let moved =
        Vec::from_iter(indexes(before.config, None).symmetric_difference(&indexes(after.config, None)).cloned());
    let is_column = |name: &str| column(before.schema, name).or(column(after.schema, name)).is_some();
    // The formula of a column is part of that column's own effect.
    let settled = |config: &TableConfig| {
        let mut config = config.0.clone();
        if let Some(Value::Array(transforms)) = config.pointer_mut("/ingestionConfig/transformConfigs") {
            transforms.retain(|transform| !transform["columnName"].as_str().is_some_and(is_column));
        }
        config
    };
    let mut all: Vec<Effect> = Vec::new();
    for path in differing_paths(&settled(before.config), &settled(after.config)) {
        if let Some(effect) = of_path(&path, after.config, &moved)
            && !defaults.contains(&path.as_str())
            && !all.contains(&effect)
        {
            all.push(effect);
        }
    }
    all
}

/// `moved` are the indexes that come or go, which have their own effects.
fn of_path(path: &str, config: &TableConfig, moved: &[(String, Index)]) -> Option<Effect> {
    if let Some(tier) = path.split_once("tierOverwrites.").and_then(|(_, rest)| rest.split('.').next()) {
        let change = format!("Index overrides of the tier {tier}");
        return Some(Effect { tier: Some(tier.to_owned()), ..effect(change, Remedy::Reload, AT_LOAD) });
    }
    let mut keys = Index::ALL.into_iter().flat_map(Index::table_keys);
    let in_table = keys.find_map(|key| path.strip_prefix("tableIndexConfig.")?.strip_prefix(key));
    let in_field = path.strip_prefix("fieldConfigList[").and_then(|rest| rest.split_once("]."));
    let tuned = match (in_table, in_field) {
        (Some(""), _) | (_, Some((_, "name" | "indexType" | "indexTypes" | "encodingType"))) => return None,
        (Some(rest), _) => rest.split('.').nth(1),
        (_, Some((name, _))) => Some(name),
        _ => None,
    };
    if let Some(name) = tuned {
        let why = "Pinot builds an index again for only some settings. For the others, remove it and then add it.";
        let change = format!("Index or compression settings of {name}");
        return moved.iter().all(|(column, _)| column != name).then(|| effect(change, Remedy::Reload, why));
    }
    if path.starts_with("tableIndexConfig.") && path.to_lowercase().contains("startree") {
        let change = "Star-tree indexes".to_owned();
        if flag(&config.0["tableIndexConfig"]["enableDynamicStarTreeCreation"]) {
            return Some(effect(change, Remedy::Reload, "Servers build them from their own copy."));
        }
        return Some(effect(change, Remedy::NewSegmentsOnly, "With enableDynamicStarTreeCreation, a reload would."));
    }
    let known = SETTINGS.iter().find(|(starts, ..)| starts.split_whitespace().any(|start| path.starts_with(start)));
    let (remedy, why) = known.map_or((Remedy::Unrecognised, UNRECOGNISED), |(_, remedy, why)| (*remedy, why));
    Some(effect(path.to_owned(), remedy, why))
}
