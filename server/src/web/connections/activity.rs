//! What a connection is doing, and so which one can best be spared.
//!
//! Only a request that has passed the guard counts. Bytes that trickle in do not, so they keep nothing open.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

const IDLE_SECONDS: u32 = 30;

#[derive(Clone, Copy)]
pub enum Asker {
    Stranger,
    /// Has the key, a session or a token.
    Member,
}

/// From the least to the most needed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Use {
    /// Nothing is being answered, and no member has used it. Every connection begins so.
    Unproven,
    KeptByMember,
    AnsweringStranger,
    AnsweringMember,
}

/// A connection's use, and when a request on it last began or ended.
pub(super) type Standing = (Use, Instant);

pub struct Activity(Mutex<State>);

struct State {
    strangers: usize,
    members: usize,
    has_had_member: bool,
    changed_at: Instant,
}

/// A request counts as being answered until this is dropped.
pub struct Answering {
    activity: Arc<Activity>,
    asker: Asker,
}

impl State {
    fn requests(&mut self, asker: Asker) -> &mut usize {
        match asker {
            Asker::Stranger => &mut self.strangers,
            Asker::Member => &mut self.members,
        }
    }
}

impl Activity {
    pub(super) fn new() -> Self {
        Self(Mutex::new(State { strangers: 0, members: 0, has_had_member: false, changed_at: Instant::now() }))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn answer(self: &Arc<Self>, asker: Asker) -> Answering {
        let mut state = self.state();
        *state.requests(asker) += 1;
        state.has_had_member |= matches!(asker, Asker::Member);
        state.changed_at = Instant::now();
        Answering { activity: self.clone(), asker }
    }

    pub(super) fn standing(&self) -> Standing {
        let state = self.state();
        let usage = match *state {
            State { members: 1.., .. } => Use::AnsweringMember,
            State { strangers: 1.., .. } => Use::AnsweringStranger,
            State { has_had_member: true, .. } => Use::KeptByMember,
            _ => Use::Unproven,
        };
        (usage, state.changed_at)
    }

    /// It counts seconds one by one, so the time for which this process was suspended is held against nobody.
    pub(super) async fn idle_too_long(&self) {
        let mut idle_seconds = 0;
        while idle_seconds < IDLE_SECONDS {
            let before = self.standing();
            tokio::time::sleep(Duration::from_secs(1)).await;
            let was_idle = before.0 < Use::AnsweringStranger && self.standing() == before;
            idle_seconds = if was_idle { idle_seconds + 1 } else { 0 };
        }
    }
}

impl Drop for Answering {
    fn drop(&mut self) {
        let mut state = self.activity.state();
        *state.requests(self.asker) -= 1;
        state.changed_at = Instant::now();
    }
}

/// The position of the connection to close: the oldest of the least needed kind.
///
/// A quarter of the places is kept for unproven ones. With none, each newcomer would be closed by the next.
pub(super) fn least_needed(open: &[Standing]) -> Option<usize> {
    let unproven = open.iter().filter(|(usage, _)| *usage == Use::Unproven).count();
    let spares_unproven = unproven < open.len() / 4;
    let candidates = open.iter().enumerate().filter(|(_, (usage, _))| !spares_unproven || *usage != Use::Unproven);
    candidates.min_by_key(|(_, standing)| *standing).map(|(position, _)| position)
}

#[cfg(test)]
mod tests {
    use super::{Use::*, *};

    /// The first is the oldest.
    fn closed(uses: [Use; 8]) -> usize {
        let start = Instant::now();
        let times = (0..).map(|second| start + Duration::from_secs(second));
        least_needed(&Vec::from_iter(uses.into_iter().zip(times))).unwrap()
    }

    #[test]
    fn the_oldest_of_the_least_needed_goes_but_newcomers_keep_a_quarter() {
        let busy = AnsweringMember;
        assert_eq!(closed([busy, AnsweringStranger, KeptByMember, Unproven, Unproven, busy, busy, busy]), 3);
        assert_eq!(closed([busy, AnsweringStranger, KeptByMember, Unproven, busy, busy, busy, busy]), 2);
        assert_eq!(closed([busy, AnsweringStranger, busy, Unproven, busy, busy, busy, busy]), 1);
        assert_eq!(closed([Unproven, busy, busy, busy, busy, busy, busy, busy]), 1);
    }
}
