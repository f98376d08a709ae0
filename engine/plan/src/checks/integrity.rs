//! An examination of archives and replicas, as lines of a receipt.

use crate::{
    model::{Examination, SegmentFault},
    receipt::{Check, Outcome},
    words::{self, capitalised, count},
};

pub fn checks(found: &Examination) -> [Check; 2] {
    let all = count(found.segments, "finished segment");
    let judge = |name: &str, expected: &str, of_archives: bool, unread: &[(String, String)]| {
        let check = Check::that(format!("{name} of {}", found.table), expected);
        let faults = found.faults.iter().filter(|fault| fault.is_of_archive() == of_archives);
        match (Vec::from_iter(faults.map(SegmentFault::text)).as_slice(), unread) {
            ([], []) => check.is(Outcome::Passed, format!("No fault in {all}")),
            ([], [(segment, why), ..]) => check.is(
                Outcome::Unknown,
                format!("{} not checked, such as {segment}. {why}", count(unread.len(), "segment")),
            ),
            (faults, _) => check.is(Outcome::Failed, capitalised(&words::list(faults))),
        }
    };
    [
        judge("Archives", "Each is in the deep store, whole, and the recorded one", true, &found.unread_archives),
        judge(
            "Replicas",
            "Each gives the same answers, with the recorded number of rows",
            false,
            &found.unread_replicas,
        ),
    ]
}
