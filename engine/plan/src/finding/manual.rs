//! Writes the manual's page of findings from the catalogue, and keeps the two alike.

use super::catalogue::SECTIONS;

const INTRODUCTION: &str = "# Findings

A blocker stops a plan. A warning must be accepted, on the page or with `--accept-warnings`. A note only informs. Codes are
stable, and appear in `--json` output.
";

pub struct Section {
    pub title: &'static str,
    pub intro: &'static str,
    /// What the findings do, their codes, and what they mean.
    pub rows: &'static [(Effect, &'static [&'static str], &'static str)],
}

/// What a finding usually does to a plan, or to a running job.
pub enum Effect {
    Blocker,
    Warning,
    Note,
    Waits,
    Stalls,
    Halts,
}

impl Effect {
    fn label(&self) -> &'static str {
        match self {
            Self::Blocker => "Blocker",
            Self::Warning => "Warning",
            Self::Note => "Note",
            Self::Waits => "The job waits",
            Self::Stalls => "The job stalls",
            Self::Halts => "The job fails",
        }
    }
}

fn page() -> String {
    let mut page = INTRODUCTION.to_owned();
    for section in SECTIONS {
        page += &format!("\n## {}\n\n", section.title);
        if !section.intro.is_empty() {
            page += &format!("{}\n\n", section.intro);
        }
        page += "| Code | Level | Meaning |\n|---|---|---|\n";
        for (effect, codes, meaning) in section.rows {
            page += &format!("| `{}` | {} | {meaning} |\n", codes.join("`, `"), effect.label());
        }
    }
    page
}

#[test]
fn the_manual_lists_the_catalogue() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/findings.md");
    if std::env::var_os("DECANT_WRITE").is_some() {
        std::fs::write(path, page()).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == page(), "run this test with DECANT_WRITE=1 to write the page");
}

#[test]
fn no_code_has_two_meanings() {
    let mut seen = std::collections::HashSet::new();
    for (_, codes, _) in SECTIONS.iter().flat_map(|section| section.rows) {
        for code in *codes {
            assert!(seen.insert(code), "{code} is in the catalogue twice");
        }
    }
}
