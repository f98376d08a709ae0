use super::{Harvest::*, *};

const PLAIN: Risks =
    Risks { reads_otherwise: false, decodes_otherwise: false, discards_otherwise: false, discards: false };
const DECODER: Risks = Risks { reads_otherwise: true, decodes_otherwise: true, ..PLAIN };
const FILTERED: Risks = Risks { discards: true, ..PLAIN };
const NEW_FILTER: Risks = Risks { discards_otherwise: true, ..FILTERED };

#[test]
fn rows_are_held_to_what_the_partition_made_of_its_messages_before() {
    let tally = |(messages, rows)| Tally { messages, rows };
    let cases = [
        ((0, 0), (50, 50), PLAIN, Idle),
        ((9, 9), (50, 50), PLAIN, Kept),
        ((1, 0), (50, 50), PLAIN, Dropped),
        ((100, 99), (50, 50), PLAIN, Dropped),
        ((5, 0), (0, 0), PLAIN, Dropped),
        ((100, 30), (1000, 999), PLAIN, Dropped),
        ((100, 99), (1000, 999), PLAIN, Kept),
        // Transaction markers take every other offset.
        ((100, 50), (60, 30), PLAIN, Kept),
        ((100, 0), (60, 30), PLAIN, Dropped),
        ((100, 9), (1000, 100), FILTERED, Kept),
        ((100, 0), (1000, 100), FILTERED, Undecided),
        ((500, 0), (1000, 100), FILTERED, Dropped),
        ((100, 1), (50, 50), NEW_FILTER, Kept),
        ((100, 0), (50, 50), NEW_FILTER, Undecided),
        ((1000, 0), (50, 50), NEW_FILTER, Dropped),
    ];
    for (read, history, risks, expected) in cases {
        assert_eq!(harvest(tally(read), tally(history), risks), expected, "{read:?} after {history:?}, {risks:?}");
    }
}

fn finished(sequence: u32, offsets: Range<u64>, rows: u64) -> StreamSegment {
    StreamSegment {
        name: format!("s{sequence}"),
        sequence,
        start_offset: Some(offsets.start),
        end_offset: Some(offsets.end),
        rows: Some(rows),
        ..StreamSegment::default()
    }
}

fn open(sequence: u32, start: u64) -> StreamSegment {
    StreamSegment { is_open: true, end_offset: None, rows: None, ..finished(sequence, start..start, 0) }
}

/// One partition, whose newest segment has these rows.
fn look(segments: Vec<StreamSegment>, state: ConsumerState, offsets: Range<u64>, rows: u64) -> Look {
    let partition = Partition { id: 0, segments, state };
    let position = Position {
        partition: 0,
        last_row_at: None,
        server: "a".into(),
        offset: Some(offsets.start),
        latest: Some(offsets.end),
    };
    let rows = Some([(partition.newest().name.clone(), rows)].into());
    Look { positions: vec![position], partitions: vec![partition], rows }
}

#[test]
fn a_receipt_passes_only_what_was_shown() {
    use ConsumerState::*;
    use Outcome::*;
    let outcome = |risks, look: Look| {
        let marks = Marks::from([(0, Mark { next: 1, was_running: true, ..Mark::default() })]);
        Trial { risks, before: marks.clone(), after: marks }.check("t", &look).outcome
    };
    let renewed = |state, offsets, rows| look(vec![finished(0, 0..50, 50), open(1, 50)], state, offsets, rows);
    let paused = || look(vec![finished(0, 0..50, 50)], Ended, 50..50, 0);
    assert_eq!(outcome(DECODER, renewed(Running, 60..60, 10)), Passed);
    assert_eq!(outcome(DECODER, renewed(Running, 60..60, 0)), Failed);
    assert_eq!(outcome(PLAIN, renewed(InError("a".into()), 50..50, 0)), Failed);
    assert_eq!(outcome(PLAIN, renewed(Degraded("a".into()), 60..60, 10)), Failed);
    assert_eq!(outcome(PLAIN, renewed(Running, 50..50, 0)), Passed);
    assert_eq!(outcome(DECODER, renewed(Running, 50..50, 0)), Unknown, "no message has met the decoder");
    assert_eq!(outcome(Risks { reads_otherwise: true, ..PLAIN }, renewed(Running, 50..90, 0)), Unknown);
    assert_eq!(outcome(NEW_FILTER, renewed(Running, 60..60, 0)), Unknown);
    assert_eq!(outcome(PLAIN, Look { rows: None, ..renewed(Running, 60..60, 10) }), Unknown);
    assert_eq!([outcome(PLAIN, paused()), outcome(DECODER, paused())], [Passed, Unknown]);
    assert_eq!([outcome(NEW_FILTER, paused()), outcome(NEW_FILTER, renewed(Running, 50..50, 0))], [Unknown; 2]);

    let while_paused = paused().marks();
    let trial = Trial { risks: DECODER, before: while_paused.clone(), after: while_paused };
    assert_eq!(
        trial.check("t", &renewed(Running, 50..50, 0)).outcome,
        Unknown,
        "a pause is no fault to get better from"
    );
}

#[test]
fn rows_are_deleted_only_if_the_stream_still_has_them() {
    let names = |segments: &[StreamSegment]| Vec::from_iter(segments.iter().map(|segment| segment.sequence));
    let choice = |segments: &[StreamSegment], rows, first_suspect, earliest| {
        let look = look(segments.to_vec(), ConsumerState::Running, 0..0, rows);
        look.to_read_again(&look.partitions[0], first_suspect, earliest).map(names).map_err(names)
    };
    let segments = [finished(0, 0..50, 40), finished(1, 50..60, 10), finished(2, 60..70, 9), open(3, 70)];
    assert_eq!(choice(&segments, 5, 1, Some(60)), Ok(vec![2, 3]), "the first suspect has all its rows");
    assert_eq!(choice(&segments, 5, 1, Some(61)), Err(vec![2, 3]));
    assert_eq!(choice(&segments, 5, 3, None), Err(vec![3]));
    assert_eq!(choice(&segments, 0, 3, None), Ok(vec![3]), "it holds nothing");
    assert_eq!(choice(&segments, 5, 4, None), Ok(vec![]));
    assert_eq!(choice(&[open(0, 70)], 0, 0, Some(0)), Err(vec![0]), "only it knows the offset");
    assert_eq!(choice(&[finished(0, 0..50, 50), open(1, 7)], 0, 1, Some(0)), Err(vec![1]), "Pinot would go on from 50");

    let far = look(segments.to_vec(), ConsumerState::Running, 90..90, 5);
    let earliest = |latest| far.earliest_in(&Retained { earliest: 3, latest }, &far.partitions[0]);
    assert_eq!([earliest(90), earliest(89)], [Some(3), None]);
}

#[test]
fn the_canary_is_the_busiest_of_the_partitions_that_work() {
    let mut look = Look::default();
    for (id, state, offset) in
        [(0, ConsumerState::Running, 80), (1, ConsumerState::Running, 30), (2, ConsumerState::GaveUp, 99)]
    {
        look.partitions.push(Partition { id, segments: vec![open(0, 0)], state });
        look.positions.push(Position {
            partition: id,
            last_row_at: None,
            server: "a".into(),
            offset: Some(offset),
            latest: None,
        });
    }
    let before = look.marks();
    assert_eq!(Vec::from_iter(before.values().map(|mark| mark.next)), [1, 1, 0]);
    assert_eq!(look.canary(&before), Some(0));
    look.positions[1].offset = Some(31);
    assert_eq!(look.canary(&before), Some(1), "only it gets messages now");
}

#[test]
fn only_messages_can_prove_a_formula_for_a_stored_column() {
    use serde_json::json;

    let definition = |columns: &[&str], transforms| crate::model::Definition {
        schema: json!({"metricFieldSpecs": Vec::from_iter(columns.iter().map(|name| json!({"name": name, "dataType": "INT"})))}),
        configs: [(TableType::Realtime, TableConfig(json!({"ingestionConfig": {"transformConfigs": transforms}})))]
            .into(),
    };
    let after = definition(&["fee"], json!([{"columnName": "fee", "transformFunction": "lower(charged)"}]));
    let needs_messages = |before| Risks::of(&DefinitionDiff::new(&before, &after, "")).needs_messages();
    assert!(needs_messages(definition(&["fee"], json!([]))));
    assert!(!needs_messages(definition(&[], json!([]))));
    assert!(!needs_messages(after.clone()));
}
