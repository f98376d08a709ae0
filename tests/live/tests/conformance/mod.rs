//! Every operation goes through the same trials. A job must end right or stop with the cause, and a spoilt result
//! must never verify.
//!
//! An operation joins with a `Scenario` and a line in the list below. `./x test conformance` runs every case, and
//! `./x test live` a sample.

mod rig;
mod scenario;
mod scenarios;
mod trials;

use std::collections::BTreeSet;

use decant_live::{Console, Fault};
use scenario::Scenario;
use scenarios::{comparisons, copies, moves, refreshes, repairs, restarts, snapshots};
use serde_json::json;

/// Makes a test of each trial, in a module for each scenario. The trials in braces are for that scenario alone.
macro_rules! suite {
    ($($module:ident: $scenario:ty { $($extra:ident: $faults:expr),* })*) => {
        const COVERED: &[&str] = &[$(<$scenario>::OPERATION),*];
        $(mod $module {
            use super::*;

            cases! {
                killed_before_each_call: trials::killed::<$scenario>(trials::Kill::BeforeTheCall),
                killed_after_each_call: trials::killed::<$scenario>(trials::Kill::AfterTheCall),
                each_call_fails_and_is_then_slow: trials::struck::<$scenario>(&[Fault::Drop, Fault::Fail, Fault::Delay]),
                each_reply_is_lost: trials::struck::<$scenario>(&[Fault::DropReply, Fault::BreakOff]),
                each_reply_is_wrong: trials::struck::<$scenario>(&[Fault::FailReply, Fault::Truncate]),
                each_write_lands_after_a_restart: trials::late_writes::<$scenario>(),
                changed_while_stopped: trials::changed_while_stopped::<$scenario>(),
                spoilt_before_the_first_verification: trials::spoilt_before_the_first_verification::<$scenario>(),
                spoilt_before_a_second_verification: trials::spoilt_before_a_second_verification::<$scenario>(),
                $($extra: trials::struck::<$scenario>($faults),)*
            }
        })*
    };
}

macro_rules! cases {
    ($($name:ident: $trial:expr,)*) => {
        $(
            #[tokio::test]
            #[ignore = "needs the lab: run ./x test conformance"]
            async fn $name() {
                Box::pin($trial).await;
            }
        )*
    };
}

// A write that has taken effect is seldom repeated, so it meets only the first fault of a trial. The copy, which has
// the most writes, therefore gets the second ones as trials of their own.
suite! {
    copy_hybrid: copies::HybridCopy {
        each_reply_breaks_off: &[Fault::BreakOff],
        each_reply_is_cut_short: &[Fault::Truncate]
    }
    copy_partial_upsert: copies::PartialUpsertCopy {
        each_reply_breaks_off: &[Fault::BreakOff],
        each_reply_is_cut_short: &[Fault::Truncate]
    }
    undo_copy: copies::Undo {}
    top_up: copies::TopUp {}
    deepen: copies::Deepen {}
    migrate: copies::Migrate {}
    cut_over: copies::CutOver {}
    snapshot: snapshots::Snapshot {}
    recover_whole: snapshots::WholeRecovery {}
    recover_segments: snapshots::SegmentRecovery {}
    rebalance: moves::Rebalance {}
    tiers: moves::Tiers {}
    replace: moves::Replace {}
    restart: restarts::Restart {}
    pre_stop: restarts::PreStop {}
    put_back: restarts::PutBack {}
    retire: restarts::Retire {}
    refresh_reload: refreshes::Reload {}
    refresh_rebuild_on_a_complete_pinot: refreshes::Rebuild {}
    restore_on_a_complete_pinot: refreshes::Restore {}
    compare: comparisons::Compare {}
    check: repairs::Check {}
    repair: repairs::Repair {}
    pause: repairs::Pause {}
    resume: repairs::Resume {}
}

/// For the operations that the last release has.
mod left_paused_by_the_released_binary {
    use super::{copies, moves, refreshes, trials::left_paused_by_the_release as trial};

    cases! {
        copy_hybrid: trial::<copies::HybridCopy>(),
        copy_partial_upsert: trial::<copies::PartialUpsertCopy>(),
        undo_copy: trial::<copies::Undo>(),
        top_up: trial::<copies::TopUp>(),
        deepen: trial::<copies::Deepen>(),
        migrate: trial::<copies::Migrate>(),
        rebalance: trial::<moves::Rebalance>(),
        tiers: trial::<moves::Tiers>(),
        replace: trial::<moves::Replace>(),
        refresh_reload: trial::<refreshes::Reload>(),
        refresh_rebuild_on_a_complete_pinot: trial::<refreshes::Rebuild>(),
        restore_on_a_complete_pinot: trial::<refreshes::Restore>(),
    }
}

#[tokio::test]
#[ignore = "needs the built binary: run ./x test live"]
async fn every_operation_has_a_scenario() {
    let (_, refusal) = Console::empty().await.post("/plans", json!({"operation": "none", "intent": {}})).await;
    let (_, names) = refusal["error"].as_str().unwrap().split_once("There are ").unwrap();
    let known = BTreeSet::from_iter(names.trim_end_matches('.').split(", "));
    assert_eq!(known, BTreeSet::from_iter(COVERED.iter().copied()));
}
