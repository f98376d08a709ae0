//! Reads two tables for a comparison. It only reads.

use std::{collections::BTreeMap, sync::Arc};

use decant_pinot::Pinot;
use decant_plan::{
    address::tidy,
    checks::compare::{self, CompareRequest, Comparison, Side, Verdict},
    model::{find_name, split_table_name},
    operations::compare::CompareDetail,
    seen::Unread,
};

use crate::{Engine, Error, Result, kit::answers, now, runner::Meter};

/// Finds the two tables, however their names were typed.
pub(super) async fn resolve(engine: &Engine, request: &CompareRequest) -> Result<CompareDetail> {
    let other = request.name.as_deref().filter(|name| !tidy(name).is_empty()).unwrap_or(&request.table);
    let (left, right) =
        tokio::try_join!(find(engine, &request.from, &request.table), find(engine, &request.to, other))?;
    Ok(CompareDetail {
        clusters: [left.cluster, right.cluster],
        tables: [left.table, right.table],
        by: request.by,
        rows: [left.rows, right.rows],
    })
}

struct Found {
    cluster: String,
    table: String,
    rows: u64,
}

async fn find(engine: &Engine, cluster: &str, typed: &str) -> Result<Found> {
    let cluster = engine.cluster(cluster).await?.name;
    let names = engine.table_names(&cluster).await?;
    let table = find_name(split_table_name(tidy(typed)).0, names.iter().map(String::as_str));
    let table = table.ok_or_else(|| absent(&cluster, typed))?.to_owned();
    let picture = engine.watcher(&cluster).await?.cluster_view().picture;
    let halves = picture.tables_called(&table);
    let rows = halves.iter().flat_map(|half| &half.segments).map(|segments| segments.amount.rows).sum();
    Ok(Found { cluster, table, rows })
}

fn absent(cluster: &str, table: &str) -> Error {
    Error::NotFound(format!("{cluster} has no table {table:?}."))
}

/// The result holds values of the tables.
pub(super) async fn comparison(engine: &Engine, detail: &CompareDetail, meter: Option<&Meter>) -> Result<Comparison> {
    let ((from, left), (to, right)) = tokio::try_join!(side(engine, detail, 0), side(engine, detail, 1))?;
    let sides = || {
        let mut sides = [
            answers::Side::whole(&from, &detail.tables[0], &left.definition),
            answers::Side::whole(&to, &detail.tables[1], &right.definition),
        ];
        for side in &mut sides {
            side.meter = meter;
        }
        sides
    };
    let answers = async {
        let mut answers = answers::diff(sides(), detail.by, true).await?;
        if answers.judge().0 != Verdict::Different {
            let [left, right] = sides();
            answers.odd_segments = tokio::try_join!(left.odd_segments(), right.odd_segments())?.into();
        }
        Ok::<_, Error>(answers)
    };
    let answers = answers.await.map_err(Unread::from);
    Ok(compare::compare([left, right], answers, now()))
}

async fn side(engine: &Engine, detail: &CompareDetail, at: usize) -> Result<(Arc<Pinot>, Side)> {
    let cluster = &detail.clusters[at];
    let table = &detail.tables[at];
    let pinot = engine.pinot(cluster).await?;
    let definition = pinot.definition(table).await?.ok_or_else(|| absent(cluster, table))?;
    let mut segments = BTreeMap::new();
    for kind in definition.configs.keys() {
        segments.insert(*kind, pinot.segments(table, *kind).await?.segments);
    }
    let positions = match definition.realtime() {
        Some(config) => pinot.positions_of(table, config).await.map_err(Unread::from),
        None => Ok(Vec::new()),
    };
    Ok((pinot, Side { label: detail.label(at), definition, segments, positions }))
}
