//! What is done to every operation's job, and what is expected of it.

use std::{
    collections::{HashMap, HashSet},
    time::{Duration, Instant},
};

use decant_live::{Call, Console, Fault};

use super::{
    rig::{Event, Reads, Rig},
    scenario::Scenario,
};

/// How Decant words the faults that the proxy makes.
const CAUSES: [&str; 6] =
    ["answered 500", "not what Pinot sends", "not JSON", "broke off", "cannot be edited", "does not answer"];
/// A late write lands when the job repeats it, or else after this long.
const LATEST_LANDING: Duration = Duration::from_secs(10);

/// Counts the calls of each kind in each stretch of a job. A step, or a new kind of write, begins another stretch.
#[derive(Default)]
struct Tally {
    writes: HashSet<String>,
    seen: HashMap<(String, usize, String), usize>,
}

impl Tally {
    /// Returns how many like calls came before this one.
    fn count<S: Scenario>(&mut self, rig: &Rig<S>, call: &Call) -> usize {
        let kind = rig.kind_of(call);
        if call.is_write {
            self.writes.insert(kind.clone());
        }
        let seen = self.seen.entry((rig.position.clone(), self.writes.len(), kind)).or_default();
        *seen += 1;
        *seen - 1
    }

    fn require_enough<S: Scenario>(&self) {
        assert!(self.seen.len() >= S::FEWEST_CALLS, "Only {:#?} were struck", self.seen);
        assert_eq!(!self.writes.is_empty(), S::WRITES, "{:#?}", self.writes);
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kill {
    BeforeTheCall,
    AfterTheCall,
}

/// Decant is killed at each kind of call, and in each step that makes none. The job must not even stop.
pub async fn killed<S: Scenario>(kill: Kill) {
    let mut rig = Rig::<S>::start(Reads::OfTheJob).await;
    let mut tally = Tally::default();
    let mut killed_in = HashSet::new();
    loop {
        match rig.next().await {
            Event::Call(call) if tally.count(&rig, &call) > 0 => call.answer(Fault::None),
            Event::Call(call) => {
                rig.note(&format!("Killed {kill:?} {}", call.line));
                if kill == Kill::AfterTheCall {
                    call.land().await;
                }
                killed_in.insert(rig.position.clone());
                rig.kill().await;
            }
            Event::Tick | Event::Stalled => {
                if killed_in.insert(rig.position.clone()) {
                    rig.note("Killed");
                    rig.kill().await;
                }
            }
            Event::Stopped => rig.fail("A kill stopped the job").await,
            Event::Verified => break,
        }
    }
    rig.require_right().await;
    tally.require_enough::<S>();
}

/// Each kind of call meets these faults in turn, for as long as it is repeated. Each stop is resumed.
pub async fn struck<S: Scenario>(faults: &[Fault]) {
    let mut rig = Rig::<S>::start(Reads::OfTheJob).await;
    let mut tally = Tally::default();
    let mut is_struck = false;
    loop {
        match rig.next().await {
            Event::Call(call) => {
                let fault = faults.get(tally.count(&rig, &call)).copied().unwrap_or(Fault::None);
                if fault != Fault::None {
                    rig.note(&format!("{fault:?} {}", call.line));
                    is_struck = true;
                }
                call.answer(fault);
            }
            Event::Tick | Event::Stalled => {}
            Event::Stopped => {
                if !is_struck {
                    rig.fail("The job stopped again with no new fault").await;
                }
                if !rig.says_any(&CAUSES) {
                    rig.fail("The job stopped and did not name the cause").await;
                }
                rig.require_unharmed().await;
                rig.ask("resume").await;
                is_struck = false;
            }
            Event::Verified => break,
        }
    }
    rig.require_right().await;
    tally.require_enough::<S>();
}

/// Decant is killed as it sends each kind of write. That lands only once the new process has found it missing.
pub async fn late_writes<S: Scenario>() {
    let mut rig = Rig::<S>::start(Reads::OfTheJob).await;
    let mut delayed = HashSet::new();
    let mut on_its_way: Option<(Call, Instant)> = None;
    loop {
        let event = rig.next().await;
        let cannot_wait = matches!(event, Event::Call(Call { is_write: true, .. }) | Event::Stopped | Event::Verified);
        if let Some((late, _)) = on_its_way.take_if(|(_, sent)| cannot_wait || sent.elapsed() > LATEST_LANDING) {
            rig.note(&format!("Landed {}", late.line));
            late.land().await;
        }
        match event {
            Event::Call(call) if call.is_write && delayed.insert((rig.position.clone(), rig.kind_of(&call))) => {
                rig.note(&format!("Killed while sending {}", call.line));
                rig.kill().await;
                on_its_way = Some((call, Instant::now()));
            }
            Event::Call(call) => call.answer(Fault::None),
            Event::Tick | Event::Stalled => {}
            Event::Stopped => rig.fail("A late write stopped the job").await,
            Event::Verified => break,
        }
    }
    rig.require_right().await;
    assert_eq!(!delayed.is_empty(), S::WRITES);
}

/// Lets the job run undisturbed, and returns the first call that is `wanted`.
async fn run_until_call<S: Scenario>(rig: &mut Rig<S>, wanted: impl Fn(&Rig<S>, &Call) -> bool) -> Call {
    loop {
        match rig.next().await {
            Event::Call(call) if wanted(rig, &call) => return call,
            Event::Call(call) => call.answer(Fault::None),
            Event::Tick | Event::Stalled => {}
            Event::Stopped | Event::Verified => rig.fail("The job ended before the call that the trial awaits").await,
        }
    }
}

fn is_main_write<S: Scenario>(_: &Rig<S>, call: &Call) -> bool {
    call.is_write == S::WRITES && call.line.contains(S::MAIN_WRITE)
}

/// Lets the job run undisturbed until it ends, or stalls in a way that `is_final` accepts.
async fn run_to_the_end<S: Scenario>(rig: &mut Rig<S>, is_final: impl Fn(&Rig<S>) -> bool) -> Event {
    loop {
        match rig.next().await {
            Event::Call(call) => call.answer(Fault::None),
            Event::Stalled if is_final(rig) => return Event::Stalled,
            Event::Tick | Event::Stalled => {}
            ending => return ending,
        }
    }
}

/// Decant is killed just before its main write, and somebody else changes the cluster.
pub async fn changed_while_stopped<S: Scenario>() {
    let mut rig = Rig::<S>::start(Reads::OfTheJob).await;
    let write = run_until_call(&mut rig, is_main_write).await;
    rig.note(&format!("Changed before {}", write.line));
    rig.kill_and(async |scenario, lab| scenario.change(lab).await).await;
    match run_to_the_end(&mut rig, |rig| rig.says_any(S::CAUSES_OF_CHANGE)).await {
        Event::Verified => rig.require_right().await,
        _ if rig.says_any(S::CAUSES_OF_CHANGE) => rig.require_unharmed().await,
        _ => rig.fail("The job stopped and did not name the change").await,
    }
}

/// Returns whether the job has stopped. It may instead stall on the damage, or repair it.
async fn require_no_false_verification<S: Scenario>(rig: &mut Rig<S>) -> bool {
    // A call that was held while the result was spoilt may have timed out, which stalls the job for another reason.
    let ending = run_to_the_end(rig, |rig| !rig.says_any(&CAUSES)).await;
    if matches!(ending, Event::Verified)
        && let Err(wrong) = rig.scenario.judge(&rig.lab).await
    {
        rig.fail(&format!("A spoilt result was verified: {wrong}")).await;
    }
    matches!(ending, Event::Stopped)
}

/// The verification's first call waits while the result is spoilt. A resume must not verify it either.
pub async fn spoilt_before_the_first_verification<S: Scenario>() {
    let mut rig = Rig::<S>::start(Reads::All).await;
    let first = run_until_call(&mut rig, |rig, _| rig.is_verifying()).await;
    rig.spoil().await;
    first.answer(Fault::None);
    if require_no_false_verification(&mut rig).await {
        rig.ask("resume").await;
        require_no_false_verification(&mut rig).await;
    }
}

/// The first verification is cut off at its last call, when it has seen nearly all that it needs.
pub async fn spoilt_before_a_second_verification<S: Scenario>() {
    let mut rig = Rig::<S>::start(Reads::OfTheJob).await;
    // Which call is the last shows only afterwards, so the console is taken back to that moment.
    let mut at_last_call = None;
    loop {
        match rig.next().await {
            Event::Call(call) => {
                if rig.is_verifying() {
                    let snapshot = rig.console.snapshot().await;
                    rig.look().await;
                    if rig.is_verifying() {
                        at_last_call = Some(snapshot);
                    }
                }
                call.answer(Fault::None);
            }
            Event::Tick | Event::Stalled => {}
            Event::Stopped => rig.fail("The job stopped with no fault").await,
            Event::Verified => break,
        }
    }
    rig.require_right().await;
    rig.spoil().await;
    rig.console.restart_from(&at_last_call.expect("a verification asks the cluster")).await;
    require_no_false_verification(&mut rig).await;
}

/// The release is paused just after its main write, and the built binary finishes the job.
pub async fn left_paused_by_the_release<S: Scenario>() {
    let mut rig = Rig::<S>::start_on(Console::released, Reads::OfTheJob).await;
    run_until_call(&mut rig, is_main_write).await.answer(Fault::None);
    let next = run_until_call(&mut rig, |_, _| true).await;
    rig.ask("pause").await;
    // A pause waits for some calls, so this one cannot be held until the pause is done.
    tokio::time::sleep(Duration::from_secs(2)).await;
    next.answer(Fault::None);
    run_to_the_end(&mut rig, |_| false).await;
    if rig.job["state"] != "paused" {
        rig.fail("The release did not pause").await;
    }

    rig.console.upgrade().await;
    rig.ask("resume").await;
    match run_to_the_end(&mut rig, |_| false).await {
        Event::Verified => rig.require_right().await,
        _ => rig.fail("The release's job did not finish").await,
    }
}
