//! Writes to the terminal. Names come from clusters, so control characters in them are never passed on.

use std::io::{Write, stderr, stdout};

use decant_plan::finding::Finding;
use serde::Serialize;

pub fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_control() && c != '\n' { '\u{fffd}' } else { c }).collect()
}

// Failures to write are ignored throughout: a closed pipe only means that the reader has seen enough.

pub fn text(text: &str) {
    _ = writeln!(stdout(), "{}", printable(text.trim_end()));
}

pub fn json(document: &impl Serialize) {
    _ = writeln!(stdout(), "{}", serde_json::to_string_pretty(document).unwrap_or_default());
}

/// For the content of a file.
pub fn raw(bytes: &[u8]) {
    _ = stdout().write_all(bytes);
}

/// Prints a command's result, as JSON or as the text that `describe` gives.
pub fn result<T: Serialize>(as_json: bool, result: &T, describe: impl FnOnce(&T) -> String) {
    if as_json { json(result) } else { text(&describe(result)) }
}

pub fn time(at: decant_plan::Time) -> String {
    at.format("%F %R UTC").to_string()
}

/// For progress and hints, which are not the command's result.
pub fn aside(text: &str) {
    _ = writeln!(stderr(), "{}", printable(text));
}

pub fn error(message: &str, as_json: bool) {
    aside(&format!("decant: {message}"));
    if as_json {
        json(&serde_json::json!({"error": message}));
    }
}

/// Aligns rows into columns.
pub fn columns<const N: usize>(indent: &str, rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = rows.into_iter().collect();
    let widths: [usize; N] =
        std::array::from_fn(|at| rows.iter().map(|row| row[at].chars().count()).max().unwrap_or(0));
    let line =
        |row: &[String; N]| row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ")).collect::<String>();
    rows.iter().map(|row| format!("{indent}{}\n", line(row).trim_end())).collect()
}

/// Rows under a title, or nothing if there are none.
pub fn section<const N: usize>(title: &str, rows: impl Iterator<Item = [String; N]>) -> String {
    Some(columns("  ", rows))
        .filter(|rows| !rows.is_empty())
        .map(|rows| format!("\n{title}\n{rows}"))
        .unwrap_or_default()
}

pub fn changes(document: &decant_plan::diff::DocumentDiff) -> String {
    let rows = document.changes.iter().map(|change| {
        let value = |side: &Option<String>| side.clone().unwrap_or_else(|| "(not set)".to_owned());
        [change.path.clone(), format!("{} -> {}", value(&change.before), value(&change.after)), change.reason.clone()]
    });
    section(&format!("Changes to the {}", document.name.to_lowercase()), rows)
}

pub fn findings(findings: &[Finding]) -> String {
    let describe = |finding: &Finding| {
        let subjects = if finding.subjects.is_empty() {
            String::new()
        } else {
            format!("  Concerns {}.\n", decant_plan::words::list(&finding.subjects))
        };
        let action = finding
            .action
            .as_ref()
            .map(|action| format!("  {}: add --remedy {} to `decant jobs ID`.\n", action.label, action.key));
        let action = action.unwrap_or_default();
        format!(
            "\n{}: {} [{}]\n  {}\n{subjects}{action}",
            finding.level.label(),
            finding.title,
            finding.code,
            format!("{} {}", finding.cause, finding.remedy).trim()
        )
    };
    findings.iter().map(describe).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_cannot_steer_the_terminal() {
        assert_eq!(super::printable("a\u{1b}[2Jb\r\nc"), "a\u{fffd}[2Jb\u{fffd}\nc");
    }
}
