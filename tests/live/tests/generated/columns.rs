//! Columns of every type, with the values that are most easily confused.

use decant_live::midnight;
use fastrand::Rng;
use serde_json::{Value, json};

const TYPES: [&str; 10] =
    ["INT", "LONG", "FLOAT", "DOUBLE", "STRING", "BOOLEAN", "TIMESTAMP", "BYTES", "JSON", "BIG_DECIMAL"];
/// How many of `TYPES` can be lists that Pinot both consumes and selects.
const LIST_TYPES: usize = 7;
const NAMES: [&str; 8] = ["plain", "select", "Mixed_Case", "nested.field", "with-hyphen", "count", "9lives", "größe"];
const TEXTS: [&str; 12] = ["", "a", "A", "a|b", "|", "a/b", "/", "\\", "it's", "null", "Żółć 🍇", "\"quoted\""];

#[derive(Debug, Clone)]
pub struct Column {
    pub name: &'static str,
    data_type: &'static str,
    is_list: bool,
}

impl Column {
    /// The mixed lab's servers cannot hash a list, nor load a BIG_DECIMAL or a column whose name is not ASCII.
    pub fn some(random: &mut Rng, is_complete_pinot: bool) -> Vec<Self> {
        let mut names = Vec::from_iter(NAMES.into_iter().filter(|name| is_complete_pinot || name.is_ascii()));
        random.shuffle(&mut names);
        names.truncate(random.usize(2..=6));
        let column = |name| {
            let at = random.usize(..TYPES.len());
            let data_type = if TYPES[at] == "BIG_DECIMAL" && !is_complete_pinot { "STRING" } else { TYPES[at] };
            Self { name, data_type, is_list: is_complete_pinot && at < LIST_TYPES && random.u8(..3) == 0 }
        };
        names.into_iter().map(column).collect()
    }

    pub fn field(&self) -> Value {
        json!({"name": self.name, "dataType": self.data_type, "singleValueField": !self.is_list})
    }

    pub fn label(&self) -> String {
        format!("{}{}", self.data_type, if self.is_list { "[]" } else { "" })
    }

    pub fn value(&self, random: &mut Rng) -> Value {
        if self.is_list { (0..random.usize(1..4)).map(|_| self.item(random)).collect() } else { self.item(random) }
    }

    /// Some are neighbours that a sum, or a rounding, would take for one.
    fn item(&self, random: &mut Rng) -> Value {
        let small = random.i64(0..3);
        match self.data_type {
            "INT" => json!(random.choice([small, -small, i64::from(i32::MAX) - small])),
            "LONG" => json!(random.choice([small, i64::MAX - small, (1 << 53) + small])),
            "FLOAT" => json!(random.choice([0.1, 0.100_000_01, 1e30, -2.5, 0.0])),
            "DOUBLE" => json!(random.choice([0.1, 0.100_000_000_000_000_02, 1e300, -2.5, 0.0])),
            "STRING" => json!(random.choice(TEXTS)),
            "BOOLEAN" => json!(random.bool()),
            "TIMESTAMP" => json!(midnight(9) + small),
            "BYTES" => json!(random.choice(["00", "0000", "7c", "ff00", "ff"])),
            "JSON" => json!(json!({"key": random.choice(TEXTS), "number": small}).to_string()),
            _ => json!(format!("12345678901234567890.{}", small + 1)),
        }
    }
}
