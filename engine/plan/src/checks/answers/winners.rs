//! Holds the replicas of an upsert segment to each other. They store the same rows, yet each picks its own winners.

use crate::model::digest::Digest;

/// Each digest is of what one replica shows. Between the two readings, every replica has passed the others' offsets.
/// Newer rows only ever hide older ones, so what any replica shows later must be a part of what each showed earlier.
pub fn show_other_winners(earlier: &[Digest], later: &[Digest]) -> bool {
    let is_no_part_of = |part: &Digest, whole: &Digest| part != whole && part.rows >= whole.rows;
    later.iter().any(|part| earlier.iter().any(|whole| is_no_part_of(part, whole)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn differ(earlier: [(u64, i64); 2], later: [(u64, i64); 2]) -> bool {
        let digest = |(rows, sum)| Digest { rows, sum };
        show_other_winners(&earlier.map(digest), &later.map(digest))
    }

    #[test]
    fn a_replica_that_was_only_behind_is_no_difference() {
        assert!(!differ([(10, 1), (9, 2)], [(9, 2), (9, 2)]));
        assert!(!differ([(10, 1), (9, 2)], [(7, 3), (8, 4)]));
    }

    #[test]
    fn other_winners_are_found_while_rows_arrive() {
        assert!(differ([(10, 1), (10, 2)], [(10, 1), (10, 2)]));
        assert!(differ([(10, 1), (4, 2)], [(9, 3), (3, 4)]));
        assert!(differ([(10, 1), (0, 0)], [(10, 1), (0, 0)]));
    }
}
