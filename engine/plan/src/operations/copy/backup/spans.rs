//! Ranges of times or offsets, and whether they overlap.

use std::collections::BinaryHeap;

use crate::model::{Segment, TableConfig};

pub(super) const ALL_TIME: (i64, i64) = (i64::MIN, i64::MAX);

/// A segment that records no time can hold rows of any.
pub(super) fn time_span(segment: &Segment) -> (i64, i64) {
    segment.start_millis.zip(segment.end_millis).unwrap_or(ALL_TIME)
}

/// The times of the rows that a segment may have taken over from others.
pub(super) fn span_before_rounding(segment: &Segment, config: &TableConfig) -> (i64, i64) {
    let (first, last) = time_span(segment);
    (first, last.saturating_add(config.merge_rounding_millis()))
}

/// Ranges that include both ends, by their start. Each has the highest end so far, so one search finds an overlap.
pub(super) struct Spans<T>(Vec<(T, T)>);

impl<T: Ord + Copy> Spans<T> {
    pub fn of(mut spans: Vec<(T, T)>) -> Self {
        spans.sort_unstable();
        for at in 1..spans.len() {
            spans[at].1 = spans[at].1.max(spans[at - 1].1);
        }
        Self(spans)
    }

    pub fn overlap(&self, (first, last): (T, T)) -> bool {
        let begun = self.0.partition_point(|(start, _)| *start <= last);
        begun > 0 && self.0[begun - 1].1 >= first
    }
}

/// Ranges with a value each, cut into pieces that do not overlap and that have the greatest value over them.
pub(super) struct Greatest(Vec<((i64, i64), i64)>);

impl Greatest {
    pub fn of(mut ranges: Vec<((i64, i64), i64)>) -> Self {
        let mut edges = Vec::from_iter(ranges.iter().flat_map(|((first, last), _)| [*first, last.saturating_add(1)]));
        edges.sort_unstable();
        edges.dedup();
        ranges.sort_unstable();
        let mut waiting = ranges.into_iter().peekable();
        let mut open = BinaryHeap::new();
        let mut pieces = Vec::new();
        for piece in edges.windows(2) {
            while let Some(((_, last), value)) = waiting.next_if(|((first, _), _)| *first <= piece[0]) {
                open.push((value, last));
            }
            while open.peek().is_some_and(|(_, last)| *last < piece[0]) {
                open.pop();
            }
            pieces.extend(open.peek().map(|(value, _)| ((piece[0], piece[1] - 1), *value)));
        }
        Self(pieces)
    }

    pub fn within(&self, (first, last): (i64, i64)) -> impl Iterator<Item = i64> {
        let from = self.0.partition_point(|((_, end), _)| *end < first);
        self.0[from..].iter().take_while(move |((start, _), _)| *start <= last).map(|(_, value)| *value)
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};

    use super::*;

    fn span() -> impl Strategy<Value = (i64, i64)> {
        (0..20_i64, 0..6_i64).prop_map(|(first, length)| (first, first + length))
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn searches_agree_with_a_plain_scan(ranges in vec((span(), 0..9_i64), 0..8), asked in span()) {
            let overlapping = ranges.iter().filter(|((first, last), _)| *first <= asked.1 && asked.0 <= *last);
            let greatest = overlapping.map(|(_, value)| *value).max();
            prop_assert_eq!(Spans::of(ranges.iter().map(|(span, _)| *span).collect()).overlap(asked), greatest.is_some());
            prop_assert_eq!(Greatest::of(ranges).within(asked).max(), greatest);
        }
    }
}
