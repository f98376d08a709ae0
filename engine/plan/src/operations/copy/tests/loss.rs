//! Which rows of a copy exist nowhere else.

use serde_json::json;

use crate::{
    model::{Segment, SegmentStatus, TableConfig, TableType},
    operations::copy::loss::{self, OnlyCopy, SourceContents},
};

fn pushed(name: &str, crc: i64, rows: u64) -> Segment {
    Segment { name: name.to_owned(), crc: Some(crc), rows: Some(rows), ..Segment::default() }
}

fn committed(table: &str, start: u64, end: u64) -> Segment {
    Segment {
        status: SegmentStatus::Done,
        start_offset: Some(start),
        end_offset: Some(end),
        ..pushed(&format!("{table}__0__{start}__x"), (start + end) as i64, end - start)
    }
}

fn consuming(table: &str, start: u64, end: Option<u64>) -> Segment {
    Segment {
        status: SegmentStatus::InProgress,
        end_offset: end,
        crc: None,
        rows: None,
        ..committed(table, start, start)
    }
}

fn lacks(source: &[Segment], target: &[Segment]) -> Vec<OnlyCopy> {
    SourceContents::new(TableType::Realtime, source, "new", true).lacks(target)
}

fn in_words(lost: &[OnlyCopy]) -> Vec<String> {
    lost.iter().map(OnlyCopy::to_string).collect()
}

#[test]
fn an_uploaded_segment_needs_the_same_name_and_crc_on_the_source() {
    let source = [pushed("same", 1, 10), pushed("repushed", 1, 10)];
    let target = [pushed("same", 1, 10), pushed("repushed", 2, 17), pushed("gone", 1, 10), pushed("empty", 1, 0)];
    assert_eq!(in_words(&lacks(&source, &target)), ["17 rows of repushed", "10 rows of gone"]);

    let no_crc = [Segment { crc: None, ..pushed("same", 1, 10) }];
    assert_eq!(lacks(&no_crc, &no_crc).len(), 1);
}

#[test]
fn a_copied_segment_is_known_under_its_new_name_but_not_by_its_offsets() {
    let copied = Segment { status: SegmentStatus::Uploaded, ..committed("new", 0, 100) };
    assert_eq!(lacks(&[committed("old", 0, 100)], std::slice::from_ref(&copied)), []);
    let repushed = Segment { crc: Some(7), ..copied };
    assert_eq!(lacks(&[committed("old", 0, 100)], &[repushed]).len(), 1);
}

#[test]
fn consumed_rows_are_found_however_the_two_tables_cut_the_stream() {
    let source = [committed("old", 0, 100), committed("old", 100, 200), consuming("old", 200, Some(260))];
    let target = [committed("new", 50, 130), committed("new", 130, 230), consuming("new", 230, Some(260))];
    assert_eq!(lacks(&source, &target), []);
}

#[test]
fn rows_past_the_sources_last_offset_are_ahead_and_rows_in_a_hole_are_not() {
    let source = [committed("old", 0, 100), committed("old", 200, 250)];
    let lost = lacks(&source, &[committed("new", 50, 220), consuming("new", 220, Some(550))]);
    assert_eq!(
        in_words(&lost),
        ["100 rows of new__0__50__x (offsets 100 to 199)", "300 rows of new__0__220__x (offsets 250 to 549)"]
    );
    assert_eq!((lost[0].is_ahead, lost[1].is_ahead), (false, true));
}

#[test]
fn offsets_prove_nothing_for_another_stream_a_silent_consumer_or_a_purged_segment() {
    let target = [committed("new", 1, 100)];
    let other_stream = SourceContents::new(TableType::Realtime, &[committed("old", 0, 100)], "new", false);
    assert_eq!(loss::total_rows(&other_stream.lacks(&target)), Some(99));
    assert_eq!(loss::total_rows(&lacks(&[consuming("old", 0, None)], &target)), Some(99));
    let purged = Segment { status: SegmentStatus::Uploaded, rows: Some(60), ..committed("old", 0, 100) };
    assert_eq!(loss::total_rows(&lacks(&[purged], &target)), Some(99));
}

#[test]
fn a_source_that_filters_more_than_the_target_lacks_rows_at_the_same_offsets() {
    let plain = TableConfig(json!({}));
    let filtered = TableConfig(json!({"ingestionConfig": {"filterConfig": {"filterFunction": "a > 1"}}}));
    assert!(loss::keeps_the_same_rows(&plain, &filtered) && loss::keeps_the_same_rows(&filtered, &filtered));
    assert!(!loss::keeps_the_same_rows(&filtered, &plain));
}

#[test]
fn no_count_accepts_an_unknown_loss_or_a_larger_one() {
    let known = lacks(&[], &[pushed("a", 1, 10)]);
    let accepted = [None, Some(9), Some(10)].map(|stated| loss::is_accepted(&known, stated));
    assert_eq!(accepted, [false, false, true]);
    assert!(!loss::is_accepted(&lacks(&[], &[consuming("new", 0, None)]), Some(u64::MAX)));
}
