//! The operations that a generated table goes through, and what each promises about its rows.

use decant_live::{Console, Lab, Run, eventually};
use serde_json::{Value, json};

use super::{
    oracle::{self, Row},
    table::{Kind, Table},
};
use crate::{
    cut_over,
    refresh::{add_bloom_filter, add_column, retype},
    tiers::older_than,
};

const GO: &str = "--apply --accept-warnings";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Operation {
    Rebalance,
    Tiers,
    AddIndex,
    AddColumn,
    DeriveColumn,
    Widen,
    /// From a snapshot, on west and under another name.
    Recover,
    Copy,
    /// Of that copy.
    CutOver,
}

impl Operation {
    /// Those that suit this table, and leave it on east.
    pub fn in_place(lab: &Lab, table: &Table) -> Vec<Self> {
        let mut suitable = vec![Self::Rebalance, Self::AddIndex, Self::AddColumn];
        suitable.extend((!table.kind.is_keyed()).then_some(Self::Tiers));
        suitable.extend((table.kind != Kind::Hybrid).then_some(Self::DeriveColumn));
        suitable.extend(lab.is_complete().then_some(Self::Widen));
        suitable
    }

    /// Says how it ended. A plan that is not blocked must be verified, with the promised rows.
    pub async fn run(self, lab: &Lab, console: &Console, table: &Table) -> String {
        let name = &table.name.name;
        let mut before = eventually("the oracle reads the table", async || oracle::rows(&lab.east, name).await).await;
        assert!(!before.is_empty());
        let job = self.apply(lab, console, table).await;
        let is_blocked = job.json["state"] == "blocked";
        let about = format!("{self:?} of {}", table.traits.join(", "));
        assert!(
            is_blocked || job.json["state"] == "verified",
            "{about}: {} {} {}",
            job.json["message"],
            job.json["receipt"],
            job.stderr
        );

        let (cluster, name) = match self {
            Self::Recover if !is_blocked => (&lab.west, &format!("{name}_back")),
            Self::Copy | Self::CutOver if !is_blocked => (&lab.west, name),
            _ => (&lab.east, name),
        };
        let mut after = eventually("the oracle reads the result", async || oracle::rows(cluster, name).await).await;
        if !is_blocked {
            after.iter_mut().for_each(|row| self.take_promised_cell(row, &about));
        }
        before.iter_mut().zip(&after).for_each(|(old, new)| self.allow_late_null(old, new, table));
        assert_eq!(oracle::first_difference(&before, &after), None, "{about}: {:#}", job.json["receipt"]);
        if is_blocked {
            format!("blocked by {}", job.finding_codes().first().expect(&job.stderr))
        } else {
            "verified".to_owned()
        }
    }

    async fn apply(self, lab: &Lab, console: &Console, table: &Table) -> Run {
        let name = &table.name;
        let half = format!("{name}_{}", table.kind.halves()[0]);
        match self {
            Self::Rebalance => {
                lab.retag(name, "2 3 4").await;
                console.rebalance(&format!("--tenant {name} {GO}")).await
            }
            Self::Tiers => {
                lab.run(&format!("tenant east {name}cold 3 4")).await;
                console.tiers(&half, json!([older_than("cold", "2d", &format!("{name}cold_OFFLINE"))]), GO).await
            }
            Self::AddIndex => console.refresh(&half, GO, |config, _| add_bloom_filter(config)).await,
            Self::AddColumn => console.refresh(&half, GO, |_, schema| add_column(schema)).await,
            Self::DeriveColumn => console.refresh(&half, GO, derive_column).await,
            Self::Widen => console.refresh(&half, GO, |_, schema| retype(schema, "amount", "LONG")).await,
            Self::Recover => {
                let snapshot =
                    console.run(&format!("snapshot {name} --cluster east --store vault {GO}")).await.verified();
                // It has warned that servers would answer otherwise once they load the archives anew.
                if snapshot.json["findings"].to_string().contains("will then not be verified") {
                    // A copy is blocked for the same reason.
                    return console.copy(&name.name, &tier_tag(lab, table).await).await;
                }
                let place =
                    format!("--cluster west --broker-tenant shop --server-tenant shop {}", tier_tag(lab, table).await);
                console.run(&format!("recover {name} {place} --as {name}_back {GO}")).await
            }
            Self::CutOver => {
                let jobs = console.get("/jobs").await;
                let is_its_copy = |job: &&Value| job["title"] == format!("Copy {name} from east to west");
                let copy = jobs.as_array().unwrap().iter().find(is_its_copy).unwrap()["id"].as_str().unwrap();
                let job = cut_over::start(console, copy, &name.name).await;
                for remedy in ["moved", "drop"] {
                    cut_over::choose(console, &job, remedy).await;
                }
                console.follow(&job, "").await
            }
            Self::Copy => console.copy(&name.name, &format!("{} {GO}", tier_tag(lab, table).await)).await,
        }
    }

    /// A server that lacks a column answers with its default, and marks that as null once it has filled it in.
    /// A refresh promises to have it filled in, and a consumer's successor does so by itself.
    fn allow_late_null(self, old: &mut Row, new: &Row, table: &Table) {
        let only_moves = matches!(self, Self::Rebalance | Self::Tiers | Self::Recover | Self::Copy | Self::CutOver);
        let may_be_filled = !only_moves || table.kind != Kind::Offline;
        if let Some(cell) = old.get_mut("late").filter(|_| may_be_filled) {
            cell.is_null |= new["late"].is_null;
        }
    }

    /// Checks the one cell that the operation adds to a row, and removes it.
    fn take_promised_cell(self, row: &mut Row, about: &str) {
        let (column, promised) = match self {
            Self::AddColumn => ("channel", json!("web")),
            Self::DeriveColumn => ("tripled", json!(row["amount"].value.as_i64().unwrap() * 3)),
            _ => return,
        };
        assert_eq!(row.remove(column).map(|cell| cell.value), Some(promised), "{about}: {row:?}");
    }
}

/// The option that gives the table's tier a tag of west.
async fn tier_tag(lab: &Lab, table: &Table) -> String {
    let config = lab.east.get(&format!("/tables/{}", table.name)).await[table.kind.halves()[0]].take();
    config["tierConfigs"][0]["serverTag"].as_str().map(|tag| format!("--tag {tag}=cold_OFFLINE")).unwrap_or_default()
}

fn derive_column(config: &mut Value, schema: &mut Value) {
    schema["dimensionFieldSpecs"].as_array_mut().unwrap().push(json!({"name": "tripled", "dataType": "INT"}));
    let transforms = &mut config["ingestionConfig"]["transformConfigs"];
    let mut all = transforms.as_array().cloned().unwrap_or_default();
    all.push(json!({"columnName": "tripled", "transformFunction": "times(amount, 3)"}));
    *transforms = all.into();
}
