//! Holds what a recovered table answers to what its snapshot has recorded.

use crate::{
    checks::answers::{Reading, SegmentReading, Silence},
    model::{Segment, digest::Recipe},
};

/// Has a reading take every stored row for visible, so that no digest depends on which of them queries get.
pub fn ignore_visibility(reading: &mut Reading) {
    for segment in reading.segments.values_mut() {
        segment.visible = segment.stored;
        segment.visible_digest = None;
    }
}

/// Takes back `ignore_visibility`, from the reading as it was counted.
pub fn restore_visibility(reading: &mut Reading, counted: &Reading) {
    for (name, segment) in &mut reading.segments {
        segment.visible = counted.segments.get(name).map_or(0, |counted| counted.visible);
    }
}

/// The segments of which brokers do not give the rows on record.
pub fn miscounted(reading: &Reading, segments: &[Segment]) -> Vec<String> {
    let problem = |segment: &Segment| {
        let answered = reading.segments.get(&segment.name).map_or(0, |read| read.stored);
        let recorded = segment.rows.filter(|rows| *rows != answered)?;
        Some(format!("{} answers with {answered} of its {recorded} rows", segment.name))
    };
    segments.iter().filter_map(problem).collect()
}

/// What these segments should answer, each under its name on the target. With no snapshot, only their counts are known.
pub fn expected(saved: Option<&Reading>, recipes: Vec<Recipe>, segments: &[(String, &Segment)]) -> Reading {
    let mut expected = match saved {
        Some(saved) => Reading {
            recipes: saved.recipes.clone(),
            boundary_segments: saved.boundary_segments.clone(),
            ..Reading::default()
        },
        None => Reading { recipes, silence: Some(Silence::Unasked), ..Reading::default() },
    };
    for (name, segment) in segments {
        let rows = segment.rows.unwrap_or(0);
        let counted = SegmentReading { crc: segment.crc, stored: rows, visible: rows, ..SegmentReading::default() };
        let recorded = saved.and_then(|saved| saved.segments.get(&segment.name));
        expected.segments.insert(name.clone(), recorded.cloned().unwrap_or(counted));
    }
    expected
}

/// Each message that an upsert table has skipped may have hidden one row, which now shows again.
pub fn excuse_skipped(expected: &mut Reading, found: &Reading, mut messages: u64) {
    for (name, segment) in &mut expected.segments {
        let shown = found.segments.get(name).map_or(0, |found| found.visible);
        let excused = shown.saturating_sub(segment.visible).min(messages);
        segment.visible += excused;
        messages -= excused;
    }
}
