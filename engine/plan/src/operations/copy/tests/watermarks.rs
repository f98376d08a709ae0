use proptest::prelude::*;

use super::{
    anchor::{Start, anchors, judge_start},
    *,
};

fn pin(segments: Vec<Segment>) -> Manifest {
    World::new().with(|world| *world.segments() = segments).manifest()
}

fn watermark(segments: Vec<Segment>) -> (u32, u64) {
    let Watermark { sequence, offset } = pin(segments).partitions[0].watermark;
    (sequence, offset)
}

#[test]
fn the_watermark_follows_the_newest_segment() {
    assert_eq!(watermark(vec![done(0, 9, 0, 10), consuming(0, 10, 10)]), (10, 10));
    assert_eq!(watermark(vec![done(0, 10, 10, 25), done(0, 9, 0, 10)]), (11, 25));
    assert_eq!(watermark(vec![consuming(0, 0, 7)]), (0, 7));
}

#[test]
fn a_segment_without_a_file_yet_lowers_the_watermark() {
    let committing = Segment { status: SegmentStatus::Committing, ..done(0, 1, 10, 20) };
    let manifest = pin(vec![done(0, 0, 0, 10), committing, done(0, 2, 20, 30), consuming(0, 3, 30)]);
    assert_eq!(manifest.partitions[0].watermark, Watermark { sequence: 1, offset: 10 });
    assert_eq!(manifest.all_segments().count(), 1);
}

#[test]
fn an_abandoned_consuming_segment_is_no_gap() {
    let manifest = pin(vec![done(0, 0, 0, 10), consuming(0, 1, 10), done(0, 2, 10, 20), consuming(0, 3, 20)]);
    assert_eq!((manifest.breaks().len(), manifest.all_segments().count()), (0, 2));
}

#[test]
fn gaps_and_overlaps_are_named() {
    let manifest = pin(vec![done(0, 0, 0, 10), done(0, 2, 20, 30), consuming(0, 3, 25)]);
    assert_eq!(manifest.breaks(), ["partition 0 lacks offsets 10 to 19", "partition 0 has offsets 25 to 29 twice"]);
}

#[test]
fn anchors_sort_after_both_the_history_and_the_placeholders() {
    let found =
        anchors(&World::new().manifest(), "orders", &[done(0, 0, 900, 900), consuming(1, 0, 900)], now()).unwrap();
    assert_eq!([&found[0].template, &found[1].template], [&Some(done(0, 0, 0, 0).name), &None]);
    let summary: Vec<_> = found.iter().map(|anchor| (&*anchor.name, anchor.offset)).collect();
    assert_eq!(summary, [("orders__0__2__19710411T0000Z", 250), ("orders__1__1__19710411T0000Z", 7)]);

    assert_eq!(judge_start(&found, &[consuming(0, 3, 250)]), Start::Pending);
    assert_eq!(judge_start(&found, &[consuming(0, 3, 250), consuming(1, 2, 7)]), Start::Exact);
    let moved = Start::Moved(vec!["partition 0 has lost offsets 250 to 399".to_owned()]);
    assert_eq!(judge_start(&found, &[consuming(0, 3, 400), consuming(1, 2, 7)]), moved);
}

#[test]
fn a_target_with_other_partitions_stops_the_copy() {
    let refusal = anchors(&World::new().manifest(), "orders", &[done(0, 0, 900, 900)], now()).unwrap_err();
    assert!(refusal.contains("partitions 0 and 1"));
}

#[test]
fn a_gap_is_a_hole_if_a_merged_segment_holds_its_rows() {
    let breaks = |hidden: Segment, merged: bool| {
        let mut world = World::new();
        *world.segments() = vec![done(0, 0, 0, 10), done(0, 2, 20, 30), consuming(0, 3, 30)];
        world.segments().extend(merged.then(|| Segment { name: "merged".into(), ..Segment::default() }));
        world.source.halves.values_mut().for_each(|half| half.hidden = vec![hidden.clone()]);
        world.manifest().breaks().len()
    };
    assert_eq!(
        [breaks(done(0, 1, 10, 20), true), breaks(done(0, 1, 10, 19), true), breaks(done(0, 1, 10, 20), false)],
        [0, 1, 1]
    );
}

#[test]
fn a_time_range_cuts_only_the_start_of_a_partition() {
    let late = Segment { end_millis: Some(DAY), ..done(0, 2, 20, 30) };
    let mut world = World::new()
        .with(|world| *world.segments() = vec![done(0, 0, 0, 10), done(0, 1, 10, 20), late, consuming(0, 3, 30)]);
    world.intent.since = Some("1971-04-02".to_owned());
    let manifest = world.manifest();
    assert_eq!(
        (manifest.partitions[0].first_offset, manifest.all_segments().count(), manifest.breaks().len()),
        (10, 2, 0)
    );
}

#[test]
fn start_positions_are_read_as_people_write_them() {
    assert_eq!(start_offsets(" 0 = 120,1=95;\r\n"), Ok([(0, 120), (1, 95)].into()));
    assert!(["0", "0=-1", "0=1,0=2"].into_iter().all(|text| start_offsets(text).is_err()));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn files_and_stream_together_hold_each_offset_once(
        first in 0..50_u64,
        lengths in prop::collection::vec(0..20_u64, 1..15),
        still_consuming: bool,
    ) {
        let mut segments = Vec::new();
let mut end = first;
        for (sequence, length) in (0..).zip(lengths) {
            segments.push(done(0, sequence, end, end + length));
            end += length;
        }
        segments.extend(still_consuming.then(|| consuming(0, segments.len() as u32, end)));
        segments.reverse();
        let manifest = pin(segments);
        let in_files = manifest.all_segments().flat_map(|s| s.start_offset.unwrap()..s.end_offset.unwrap());
        let delivered: Vec<u64> = in_files.chain(manifest.partitions[0].watermark.offset..end + 5).collect();
        prop_assert_eq!(delivered, (first..end + 5).collect::<Vec<_>>());
    }
}

#[test]
fn segments_from_after_a_reset_of_the_offsets_are_all_pinned() {
    let history = vec![done(0, 0, 500, 600), done(0, 1, 0, 100), consuming(0, 2, 100)];
    let manifest = World::new().with(|world| *world.segments() = history).manifest();
    assert_eq!(manifest.all_segments().count(), 2);
    assert_eq!(manifest.breaks(), ["partition 0 has offsets 0 to 599 twice"]);
    assert!(manifest.breaks_since(&manifest.partitions).is_empty());
}

#[test]
fn offsets_from_before_a_reset_do_not_stand_for_the_copys_rows() {
    let on_source = [done(0, 0, 0, 600), done(0, 1, 0, 100)];
    let contents = super::super::loss::SourceContents::new(TableType::Realtime, &on_source, "orders", true);
    assert_eq!(contents.lacks(&[done(0, 3, 100, 150)])[0].rows, Some(50));
}
