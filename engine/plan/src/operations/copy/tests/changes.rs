//! A source that changes during a copy, or after it.

use super::{
    drift::{Drift, follow},
    follow_up::{CopiedTable, EarlierCopy, OfflineSource, top_up},
    *,
};

fn pushed(name: &str, crc: i64) -> Segment {
    Segment { name: name.to_owned(), crc: Some(crc), ..Segment::default() }
}

fn drift(arrived: bool, change: impl FnOnce(&mut Vec<Segment>)) -> Drift {
    follow(&World::new().manifest(), &World::new().with(|world| change(world.segments())).manifest(), false, |_, _| {
        arrived
    })
}

#[test]
fn a_table_that_builds_on_its_history_keeps_the_pinned_segments_or_stops() {
    let pinned = World::new().manifest();
    let compacted = World::new().with(|world| world.segments()[1].crc = Some(-5));
    let drift = |arrived: bool| follow(&pinned, &compacted.manifest(), true, |_, _| arrived);
    assert_eq!(drift(true), Drift::None);
    assert!(matches!(drift(false), Drift::Lost(why) if why.contains("rebuilt orders__0__1__")));
}

#[test]
fn new_commits_and_purges_of_what_has_arrived_change_nothing() {
    assert_eq!(drift(false, |all| drop(all.splice(2..3, [done(0, 2, 250, 300), consuming(0, 3, 300)]))), Drift::None);
    assert_eq!(drift(true, |all| drop(all.remove(0))), Drift::None);
}

#[test]
fn a_purge_or_a_rebuild_is_followed_at_the_same_watermarks() {
    let Drift::Followed(manifest, story) = drift(false, |all| {
        all[1].crc = Some(-5);
        all.splice(2..3, [done(0, 2, 250, 300), consuming(0, 3, 300)]).for_each(drop);
        all.remove(0);
    }) else {
        panic!("it is not followed")
    };
    assert_eq!(story, "On the source, 1 listed segment was purged or merged and 1 listed segment was rebuilt");
    assert_eq!(Vec::from_iter(manifest.all_segments().map(|segment| segment.crc)), [Some(-5)]);
    assert_eq!((manifest.partitions[0].first_offset, manifest.partitions[0].start), (100, 250));
}

#[test]
fn a_merge_or_a_deletion_within_a_partition_stops_the_copy() {
    assert!(
        matches!(drift(false, |all| all[0] = pushed("merged", 1)), Drift::Lost(why) if why.contains("merged into merged"))
    );
    assert!(
        matches!(drift(false, |all| drop(all.remove(1))), Drift::Lost(why) if why.contains("lacks offsets 100 to 249"))
    );
}

#[test]
fn a_top_up_brings_the_difference_and_never_overwrites_the_targets_own_work() {
    let plan = |held: &[(&str, i64)], lose_rows| {
        let segments = |all: &[(&str, i64)]| {
            Vec::from_iter(all.iter().map(|(name, crc)| Segment { rows: Some(10), ..pushed(name, *crc) }))
        };
        let earlier = EarlierCopy {
            job: "1".to_owned(),
            intent: World::new().intent,
            brought: ["same", "changed", "gone"].map(|name| (name.to_owned(), Some(1))).into(),
            target: Ok(Some(CopiedTable { segments: segments(held), is_shallow: false })),
        };
        let segments = segments(&[("same", 1), ("changed", 2), ("new", 1)]);
        top_up(&earlier, &Ok(Some(OfflineSource { segments, schema_differences: Vec::new() })), lose_rows)
    };
    let held = [("same", 1), ("changed", 1), ("gone", 1)];
    for too_few in [None, Some(19)] {
        let blocker = plan(&held, too_few).review.checks.findings.remove(0);
        assert_eq!((&*blocker.code, &*blocker.title), ("top_up.last_copy", "20 rows exist only on west"));
    }
    let planned = plan(&held, Some(20));
    assert!(!planned.review.checks.any(crate::finding::Level::Blocker));
    assert_eq!((planned.detail.transferred.segments, &*planned.detail.removes), (2, &["gone".to_owned()][..]));
    assert_eq!(planned.review.confirmation.as_deref(), Some("orders"));
    for foreign in [("changed", 3), ("other", 1)] {
        assert_eq!(plan(&[foreign], Some(20)).review.checks.findings[0].code, "top_up.foreign_segments");
    }
}

#[test]
fn a_migration_names_the_table_of_each_finding_and_shares_its_mapping() {
    let intent =
        json!({"from": "east", "to": "west", "tables": ["a", "b"], "tags": {"typo": "x"}, "megabytes_per_second": 10});
    let intent: migration::MigrationIntent = serde_json::from_value(intent).unwrap();
    assert_eq!(intent.of_table("a").megabytes_per_second, Some(5.0));
    let copy = |table: &str| {
        let mut world = World::new().with(|world| world.target.tables.push("b".to_owned()));
        (world.intent.table, world.intent.tags) = (table.to_owned(), intent.tags.clone());
        world.plan()
    };
    let findings = migration::plan(&intent, vec![copy("a"), copy("b")], &Ok(Default::default())).review.checks.findings;
    let titles: Vec<_> = findings.iter().map(|finding| &finding.title).collect();
    assert_eq!(titles, ["b: west already has a table b", "A tag mapping changes nothing"]);
}
