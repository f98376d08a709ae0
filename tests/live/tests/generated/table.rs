//! Makes a table from random traits on east, and fills it.

use std::ops::Range;

use chrono::DateTime;
use decant_live::{DAY, Design, Lab, Sample, eventually, midnight};
use fastrand::Rng;
use reqwest::Method;
use serde_json::{Value, json};

use super::columns::Column;

const ROWS_A_DAY: i64 = 60;
const KEYS: i64 = 40;
/// Each is a data type and a format. The last cannot order the rows of one key.
const CLOCKS: [(&str, &str); 4] = [
    ("LONG", "1:MILLISECONDS:EPOCH"),
    ("LONG", "1:SECONDS:EPOCH"),
    ("TIMESTAMP", "1:MILLISECONDS:TIMESTAMP"),
    ("INT", "1:DAYS:SIMPLE_DATE_FORMAT:yyyyMMdd"),
];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Offline,
    Realtime,
    Hybrid,
    Upsert,
    Dedup,
}

pub struct Table {
    /// It is on servers 1 and 2, in a tenant of this name too.
    pub name: Sample,
    pub kind: Kind,
    pub columns: Vec<Column>,
    /// For the report.
    pub traits: Vec<String>,
    time_format: &'static str,
    has_nulls: bool,
}

impl Kind {
    pub fn halves(self) -> &'static [&'static str] {
        match self {
            Self::Offline => &["OFFLINE"],
            Self::Hybrid => &["OFFLINE", "REALTIME"],
            _ => &["REALTIME"],
        }
    }

    pub fn is_keyed(self) -> bool {
        matches!(self, Self::Upsert | Self::Dedup)
    }
}

impl Table {
    pub async fn make(lab: &Lab, random: &mut Rng) -> Self {
        let kinds = [Kind::Offline, Kind::Realtime, Kind::Hybrid, Kind::Upsert, Kind::Dedup];
        let kind = kinds[random.usize(..kinds.len() - usize::from(!lab.is_complete()))];
        let stem = random.choice(["plain", "Mixed_Case", "with-hyphen", "9lives"]).unwrap();
        let (time_type, time_format) = CLOCKS[random.usize(..CLOCKS.len() - usize::from(kind.is_keyed()))];
        let columns = Column::some(random, lab.is_complete());
        let mut traits = vec![format!("{kind:?}"), stem.to_owned(), time_format.to_owned()];
        traits.extend(columns.iter().map(Column::label));
        let mut table = Self { name: lab.claim(stem).await, kind, columns, traits, time_format, has_nulls: false };

        let design = table.design(lab, time_type, random);
        lab.retag(&table.name, "1 2").await;
        design.create(lab, &lab.east).await;
        table.fill(lab, random).await;
        if table.draws("a late column", random) {
            // An old server leaves out the segments that lack a column of the query.
            let reloads = !lab.is_complete() || table.draws("reloaded", random);
            table.add_late_column(lab, design, reloads).await;
        }
        table
    }

    /// Whether it gets this trait.
    fn draws(&mut self, name: &str, random: &mut Rng) -> bool {
        let has_it = random.u8(..5) < 2;
        self.traits.extend(has_it.then(|| name.to_owned()));
        has_it
    }

    fn design(&mut self, lab: &Lab, time_type: &str, random: &mut Rng) -> Design {
        let mut design = Design::of_orders(&self.name);
        for half in self.kind.halves() {
            design = if *half == "OFFLINE" { design.offline() } else { design.realtime(lab, random.u64(25..70)) };
        }
        design.schema["dateTimeFieldSpecs"][0]["dataType"] = json!(time_type);
        design.schema["dateTimeFieldSpecs"][0]["format"] = json!(self.time_format);
        design.add_dimension(json!({"name": "customer", "dataType": "INT"}));
        for column in &self.columns {
            design.add_dimension(column.field());
        }
        self.has_nulls = self.draws("nulls", random);
        // The mixed lab's servers fail on IS NULL for a row after a segment's last null.
        let marks_nulls = lab.is_complete() && self.draws("null handling", random);
        let replicas = if self.draws("one replica", random) { "1" } else { "2" };
        design = design.configured(|config| {
            config["tenants"]["server"] = json!(self.name.name);
            config["tableIndexConfig"]["nullHandlingEnabled"] = json!(marks_nulls);
            config["segmentsConfig"]["replication"] = json!(replicas);
            config["segmentsConfig"]["replicasPerPartition"] = json!(replicas);
        });
        if self.draws("a derived column", random) {
            design.add_dimension(json!({"name": "doubled", "dataType": "LONG"}));
            let transforms = json!([{"columnName": "doubled", "transformFunction": "times(amount, 2)"}]);
            design = design.configured(|config| config["ingestionConfig"]["transformConfigs"] = transforms.clone());
        }
        if self.kind.is_keyed() {
            return self.with_keys(design, lab, random);
        }
        if lab.is_complete() && self.kind == Kind::Offline && self.draws("a task", random) {
            let merges = json!({"1d.mergeType": "concat", "1d.bucketTimePeriod": "1d", "1d.bufferTimePeriod": "1d"});
            design =
                design.configured(|config| config["task"] = json!({"taskTypeConfigsMap": {"MergeRollupTask": merges}}));
        }
        design
    }

    fn with_keys(&mut self, design: Design, lab: &Lab, random: &mut Rng) -> Design {
        let (key, mut settings) = match self.kind {
            Kind::Upsert => ("upsertConfig", json!({"mode": "FULL"})),
            _ => ("dedupConfig", json!({"dedupEnabled": true, "hashFunction": "NONE"})),
        };
        if lab.is_complete() && self.draws("a TTL", random) {
            // A key comes again after 16 hours, so the longer one forgets none.
            let days = if self.kind == Kind::Upsert { random.choice([1, 30]).unwrap() } else { 30 };
            let unit = if self.time_format.contains(":SECONDS") { 1000 } else { 1 };
            settings["metadataTTL"] = json!(days * DAY / unit);
            if self.kind == Kind::Upsert {
                settings["snapshot"] = json!("ENABLE");
                settings["enableSnapshot"] = json!(true);
            }
        }
        design.keyed_by("customer").configured(|config| config[key] = settings.clone())
    }

    /// Those of these days, counted from five days ago.
    fn rows(&self, days: Range<i64>, random: &mut Rng) -> Vec<Value> {
        let row = |id: i64| {
            let millis = midnight(5) + id * DAY / ROWS_A_DAY;
            let mut row =
                json!({"id": id, "customer": id % KEYS, "city": "Deal", "amount": id % 7, "ts": self.time(millis)});
            for column in &self.columns {
                if !self.has_nulls || random.u8(..6) > 0 {
                    row[column.name] = column.value(random);
                }
            }
            row
        };
        (days.start * ROWS_A_DAY..days.end * ROWS_A_DAY).map(row).collect()
    }

    fn time(&self, millis: i64) -> i64 {
        match self.time_format.split(':').nth(1) {
            Some("SECONDS") => millis / 1000,
            Some("DAYS") => {
                DateTime::from_timestamp_millis(millis).unwrap().format("%Y%m%d").to_string().parse().unwrap()
            }
            _ => millis,
        }
    }

    async fn fill(&self, lab: &Lab, random: &mut Rng) {
        let name = &self.name.name;
        if self.kind.halves().contains(&"OFFLINE") {
            let rows = self.rows(0..3, random);
            let cut = random.usize(1..rows.len());
            lab.push(&lab.east, name, "early", &rows[..cut]).await;
            lab.push(&lab.east, name, "late", &rows[cut..]).await;
            lab.east.await_stored(name, "OFFLINE", rows.len()).await;
        }
        if self.kind.halves().contains(&"REALTIME") {
            let rows = self.rows(1..5, random);
            let stored = if self.kind == Kind::Dedup { KEYS as usize } else { rows.len() };
            let partitions = random.i64(1..=3);
            lab.send(name, rows.into_iter().map(|row| (row["customer"].as_i64().unwrap() % partitions, row))).await;
            lab.east.await_stored(name, "REALTIME", stored).await;
        }
    }

    async fn add_late_column(&self, lab: &Lab, mut design: Design, reloads: bool) {
        let name = &self.name;
        design.add_dimension(json!({"name": "late", "dataType": "STRING", "defaultNullValue": "added"}));
        lab.east.send(Method::PUT, &format!("/schemas/{name}?reload={reloads}"), Some(&design.schema)).await;
        eventually("every row has the late column", async || {
            let all = lab.east.query(&format!("SELECT COUNT(*) FROM \"{name}\"")).await?;
            let with_it = lab.east.query(&format!("SELECT COUNT(*) FROM \"{name}\" WHERE late = 'added'")).await?;
            if all == with_it { Ok(()) } else { Err(with_it) }
        })
        .await;
    }
}
