//! How far a table's consuming segments have read, by what their replicas report.

use crate::{
    model::{Placement, Segment, SegmentStatus},
    picture::Position,
};

/// Ends each consuming segment at the offset that some replica is known to have read.
pub fn end_at_least(segments: &mut [Segment], positions: &[Position]) {
    for segment in segments.iter_mut().filter(|segment| segment.status == SegmentStatus::InProgress) {
        segment.end_offset = replicas_of(segment, positions).filter_map(|position| position.offset).max();
    }
}

/// Ends each consuming segment at an offset that no replica has passed, if one is known.
pub fn end_at_most(segments: &mut [Segment], positions: &[Position], view: &Placement) {
    for segment in segments.iter_mut().filter(|segment| segment.status == SegmentStatus::InProgress) {
        let reports: Vec<&Position> = replicas_of(segment, positions).collect();
        let offset_of = |server: &String| reports.iter().find(|report| report.server == *server)?.offset;
        let replicas = view.get(&segment.name).into_iter().flatten();
        let holders = replicas.filter(|(_, state)| *state == "CONSUMING" || *state == "ONLINE");
        let offsets: Option<Vec<u64>> = holders.map(|(server, _)| offset_of(server)).collect();
        segment.end_offset = match offsets {
            // With no replica up, it holds nothing: consumed rows are only in memory until they commit.
            Some(offsets) => offsets.into_iter().max().or(segment.start_offset),
            None => reports.iter().filter_map(|report| report.latest).max(),
        };
    }
}

fn replicas_of<'a>(segment: &Segment, positions: &'a [Position]) -> impl Iterator<Item = &'a Position> + use<'a> {
    let partition = segment.llc().map(|name| name.partition);
    positions.iter().filter(move |position| Some(position.partition) == partition)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_silent_replica_may_have_read_to_the_end_of_the_stream_or_nothing() {
        let ends = |state: &str, reporting: &[&str]| {
            let name = "t__0__1__x".to_owned();
            let view = serde_json::from_value(serde_json::json!({&name: {"a": state, "b": state}})).unwrap();
            let mut segments =
                [Segment { name, status: SegmentStatus::InProgress, start_offset: Some(10), ..Segment::default() }];
            let report = |server: &&str| Position {
                partition: 0,
                last_row_at: None,
                server: (*server).to_owned(),
                offset: Some(20),
                latest: Some(90),
            };
            let positions: Vec<Position> = reporting.iter().map(report).collect();
            end_at_least(&mut segments, &positions);
            let least = segments[0].end_offset;
            end_at_most(&mut segments, &positions, &view);
            (least, segments[0].end_offset)
        };
        assert_eq!(ends("CONSUMING", &["a", "b"]), (Some(20), Some(20)));
        assert_eq!(ends("CONSUMING", &["a"]), (Some(20), Some(90)));
        assert_eq!(ends("CONSUMING", &[]), (None, None));
        assert_eq!(ends("OFFLINE", &[]), (None, Some(10)));
    }
}
