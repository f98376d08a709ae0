//! The audit log, and its export as CSV.

use std::io;

use axum::response::Response;
use decant_app::Rule::Admin;
use decant_jobs::{AuditEntry, AuditFilter, Error, MOST_AUDIT_ENTRIES};
use decant_plan::words;
use futures::{StreamExt, stream};
use schemars::SchemaGenerator;
use serde_json::{Value, json};

use super::{Api, Call, Filter, Output, exchange::attachment};

/// Without the byte order mark, Excel does not read UTF-8.
const HEAD: &str = "\u{feff}number,at,who,door,action,clusters,subject,text,status\r\n";

pub(super) fn add(api: Api) -> Api {
    api.add("GET /audit", Admin, "Read the audit log, newest first", |call, Filter(filter)| async move {
        call.engine.audit(&call.caller, &filter).await
    })
    .add("GET /audit/export", Admin, "Export every matching entry as CSV, whatever the limit", export)
}

struct Csv(axum::body::Body);

impl Output for Csv {
    fn respond(self) -> Response {
        attachment("text/csv; charset=utf-8", "decant-audit.csv", self.0)
    }

    fn describe(_: &mut SchemaGenerator) -> Value {
        json!({"text/csv": {"schema": {"type": "string"}}})
    }
}

async fn export(call: Call, Filter(filter): Filter<AuditFilter>) -> Result<Csv, Error> {
    // A mistake in the filter must be an error, not a file that breaks off.
    call.engine.audit(&call.caller, &AuditFilter { limit: Some(1), ..filter.clone() }).await?;
    let filter = AuditFilter { limit: Some(MOST_AUDIT_ENTRIES), ..filter };
    let pages = stream::try_unfold((call, filter), |(call, filter)| async move {
        let entries = call.engine.audit(&call.caller, &filter).await.map_err(io::Error::other)?;
        let Some(before) = entries.last().map(|entry| entry.number) else { return Ok(None) };
        io::Result::Ok(Some((rows(&entries)?, (call, AuditFilter { before: Some(before), ..filter }))))
    });
    Ok(Csv(axum::body::Body::from_stream(stream::iter([Ok(HEAD.into())]).chain(pages))))
}

fn rows(entries: &[AuditEntry]) -> io::Result<Vec<u8>> {
    let mut writer = csv::WriterBuilder::new();
    let mut writer =
        writer.terminator(csv::Terminator::CRLF).quote_style(csv::QuoteStyle::Always).from_writer(Vec::new());
    for AuditEntry { number, at, who, door, action, clusters, subject, text, status } in entries {
        let at = at.format("%FT%T%.3fZ").to_string();
        let status = status.map(|status| status.to_string()).unwrap_or_default();
        let cells = [
            &number.to_string(),
            &at,
            who,
            &words::key(door),
            &words::key(action),
            &clusters.join(" "),
            subject,
            text,
            &status,
        ];
        writer.write_record(cells.map(|cell| as_text(cell)))?;
    }
    writer.into_inner().map_err(|error| error.into_error())
}

/// Keeps a spreadsheet from running a cell as a formula, also where it parts cells at semicolons or tabs.
fn as_text(cell: &str) -> String {
    let guarded = |piece: &str| match piece
        .trim_start_matches([' ', '"'])
        .starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
    {
        true => format!("'{piece}"),
        false => piece.to_owned(),
    };
    cell.split_inclusive([';', '\t', '\r', '\n']).map(guarded).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_cell_is_a_formula() {
        let cells = ["=1+1", " @SUM(A1)", "\t-2", "a;+b", "a = b", "prod-east"].map(super::as_text);
        assert_eq!(cells, ["'=1+1", "' @SUM(A1)", "\t'-2", "a;'+b", "a = b", "prod-east"]);
    }
}
