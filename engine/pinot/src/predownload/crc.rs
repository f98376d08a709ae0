//! Whether a server takes a directory for the segment that a record describes.

use std::{fs::File, io::Read, path::Path};

use decant_plan::model::{flag, integer};
use serde_json::Value;

use crate::shape;

/// A segment's CRCs. Replicas that built it by themselves differ in their indexes, and agree in their data.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Crcs {
    pub whole: i64,
    data: Option<i64>,
}

impl Crcs {
    /// `fields` are the record's. Its data CRC counts only where it says so, as Pinot 1.5 does for a committed segment.
    pub fn of_record(whole: i64, fields: &Value) -> Self {
        let data = integer(&fields["segment.data.crc"]).filter(|_| flag(&fields["segment.use.data.crc"]));
        Self { whole, data }
    }

    /// What a server would find in this directory.
    pub fn of_directory(segment: &Path) -> Option<Self> {
        let files = [segment.join("v3"), segment.to_owned()].into_iter().find(|folder| folder.is_dir())?;
        // The CRC, the time of creation, and since 1.5 the data CRC.
        let mut creation = Vec::new();
        File::open(files.join("creation.meta")).and_then(|file| file.take(24).read_to_end(&mut creation)).ok()?;
        let found = Self { whole: shape::crc(&creation)?, data: creation.get(16..).and_then(shape::crc) };
        files.join("metadata.properties").is_file().then_some(found)
    }

    pub fn accepts(self, found: Self) -> bool {
        self.whole == found.whole || self.data.is_some_and(|data| data >= 0 && found.data == Some(data))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_equal_data_crc_counts_only_where_the_record_says_so() {
        let accepts = |data: &str, uses: &str, creation: &[i64]| {
            let folder = tempfile::tempdir().unwrap();
            let bytes = Vec::from_iter(creation.iter().flat_map(|number| number.to_be_bytes()));
            std::fs::write(folder.path().join("creation.meta"), bytes).unwrap();
            std::fs::write(folder.path().join("metadata.properties"), "").unwrap();
            let record = Crcs::of_record(1, &json!({"segment.data.crc": data, "segment.use.data.crc": uses}));
            record.accepts(Crcs::of_directory(folder.path()).unwrap())
        };
        assert!(accepts("7", "true", &[2, 0, 7]) && accepts("7", "true", &[1, 0, 8]) && accepts("", "", &[1, 0]));
        assert!(!accepts("7", "false", &[2, 0, 7]) && !accepts("7", "true", &[2, 0, 8]));
        assert!(!accepts("-1", "true", &[2, 0, -1]) && !accepts("", "true", &[2, 0]));
    }
}
