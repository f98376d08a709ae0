//! Everything that a snapshot knows of a table. It is stored as JSON, so it holds no secret in the clear.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::lost::Names;
use crate::{
    checks::answers::Reading,
    finding::Finding,
    model::{Amount, Definition, Segment, StoredFile, TableType},
    operations::copy::{CopyIntent, Manifest, TaskWatermark},
    secrets::{self, MASK},
};

/// It belongs to the realtime half, and fills the offline one.
const MOVE_TASK: &str = "RealtimeToOfflineSegmentsTask";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Contents {
    /// Masked.
    pub definition: Definition,
    /// The [`Secrets`], encrypted with the console's key. Absent if nothing is masked.
    pub sealed: Option<String>,
    /// The segments' records, each partition's watermark, and the minion tasks' watermarks.
    pub pinned: Manifest,
    pub halves: BTreeMap<TableType, SavedHalf>,
    /// Only one that was set by hand.
    pub time_boundary: Option<i64>,
    /// How far each partition had been read. The rows from its watermark to there are in no archive.
    pub consumed_to: BTreeMap<u32, u64>,
    /// Why a recovery will answer otherwise than the table did.
    pub caveats: Vec<Finding>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SavedHalf {
    /// By segment.
    pub files: BTreeMap<String, StoredFile>,
    /// By segment, masked. Archives do not hold them.
    pub custom_maps: BTreeMap<String, Map<String, Value>>,
    /// What brokers answered. Absent where the archives come from no snapshot.
    pub answers: Option<Reading>,
}

/// What the masks in a snapshot hide.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Secrets {
    pub definition: Definition,
    /// Only those that have a secret, by half and segment.
    pub custom_maps: BTreeMap<TableType, BTreeMap<String, Map<String, Value>>>,
}

impl Contents {
    /// With no file and no answer yet.
    pub fn new(definition: &Definition, pinned: Manifest) -> (Self, Secrets) {
        let mut secrets = Secrets { definition: definition.clone(), custom_maps: BTreeMap::new() };
        let mut halves = BTreeMap::from_iter(definition.configs.keys().map(|kind| (*kind, SavedHalf::default())));
        for (kind, segment) in pinned.by_half() {
            let parsed = segment.custom_map.as_deref().and_then(|text| serde_json::from_str::<Value>(text).ok());
            let Some(parsed) = parsed else { continue };
            let (Value::Object(masked), Value::Object(real)) = (secrets::mask(&parsed), parsed) else { continue };
            if masked != real {
                secrets.custom_maps.entry(kind).or_default().insert(segment.name.clone(), real);
            }
            halves.entry(kind).or_default().custom_maps.insert(segment.name.clone(), masked);
        }
        let contents = Self {
            definition: definition.masked(),
            sealed: None,
            pinned,
            halves,
            time_boundary: None,
            consumed_to: BTreeMap::new(),
            caveats: Vec::new(),
        };
        (contents, secrets)
    }

    pub fn hides(&self, secrets: &Secrets) -> bool {
        self.definition != secrets.definition || !secrets.custom_maps.is_empty()
    }

    pub fn file(&self, kind: TableType, segment: &str) -> Option<&StoredFile> {
        self.halves.get(&kind)?.files.get(segment)
    }

    /// Each with its segment's name.
    pub fn files(&self) -> impl Iterator<Item = (&String, &StoredFile)> {
        self.halves.values().flat_map(|half| &half.files)
    }

    /// Its bytes are those of the archives.
    pub fn amount(&self) -> Amount {
        let one = |(kind, segment): (TableType, &Segment)| {
            Amount::one(segment.rows, self.file(kind, &segment.name).map(|file| file.bytes))
        };
        self.pinned.by_half().map(one).sum()
    }

    /// As JSON. Without the key, the entries that had a secret are left out.
    pub fn custom_map(&self, kind: TableType, segment: &str, secrets: Option<&Secrets>) -> Option<String> {
        let real = secrets.and_then(|secrets| secrets.custom_maps.get(&kind)?.get(segment));
        let mut map = real.or(self.halves.get(&kind)?.custom_maps.get(segment))?.clone();
        map.retain(|_, value| !value.to_string().contains(MASK));
        Some(Value::Object(map).to_string())
    }

    /// How far the stream must reach. The saved offsets mean nothing beside start positions of the user's own.
    pub fn stream_marks(&self, copy: &CopyIntent) -> BTreeMap<u32, u64> {
        if copy.start_offsets.is_empty() { self.consumed_to.clone() } else { BTreeMap::new() }
    }

    /// How far rows had been moved to the offline half.
    pub fn move_watermark(&self) -> Option<&TaskWatermark> {
        self.pinned.tasks.iter().find(|saved| saved.task == MOVE_TASK)
    }

    pub fn keep_halves(&mut self, kinds: &[TableType]) {
        self.definition.configs.retain(|kind, _| kinds.contains(kind));
        self.halves.retain(|kind, _| kinds.contains(kind));
        self.pinned.segments.retain(|kind, _| kinds.contains(kind));
        self.pinned.tasks.retain(|saved| kinds.contains(&saved.kind) || saved.task == MOVE_TASK);
        if !kinds.contains(&TableType::Realtime) {
            self.pinned.partitions.clear();
        }
    }

    pub fn keep_segments(&mut self, wanted: &Names) {
        for (kind, segments) in &mut self.pinned.segments {
            segments.retain(|segment| wanted.contains(&(*kind, segment.name.clone())));
        }
        for (kind, half) in &mut self.halves {
            half.files.retain(|name, _| wanted.contains(&(*kind, name.clone())));
        }
    }
}

/// The settings that still hold a mask, as JSON pointers such as `/REALTIME/tableIndexConfig/…`.
pub fn missing_secrets(definition: &Definition) -> Vec<String> {
    fn walk(pointer: String, value: &Value, found: &mut Vec<String>) {
        match value {
            Value::String(text) if text.contains(MASK) => found.push(pointer),
            Value::Object(fields) => {
                for (key, field) in fields {
                    walk(format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1")), field, found);
                }
            }
            Value::Array(items) => {
                for (at, item) in items.iter().enumerate() {
                    walk(format!("{pointer}/{at}"), item, found);
                }
            }
            _ => {}
        }
    }
    let mut found = Vec::new();
    walk(String::new(), &definition.configs_json(), &mut found);
    found
}

/// Fills each mask with the value that was given for it, or else from the `sealed` secrets.
pub fn fill_secrets(
    masked: &Definition,
    sealed: Option<&Secrets>,
    given: &BTreeMap<String, String>,
) -> Result<Definition, String> {
    let masks = missing_secrets(masked);
    let mut definition = sealed.map_or_else(|| masked.clone(), |secrets| masked.unmasked(&secrets.definition));
    for (pointer, value) in given {
        let slot = definition
            .configs
            .iter_mut()
            .find_map(|(kind, config)| config.0.pointer_mut(pointer.strip_prefix('/')?.strip_prefix(kind.as_str())?));
        match slot.filter(|_| masks.contains(pointer)) {
            Some(slot) => *slot = value.as_str().into(),
            // The key is not repeated, in case a secret has been written in its place.
            None => {
                return Err(format!("A given secret fits no setting. They are at: {}.", crate::words::list(&masks)));
            }
        }
    }
    Ok(definition)
}
