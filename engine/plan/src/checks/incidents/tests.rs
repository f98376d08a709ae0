use std::cell::Cell;

use chrono::TimeDelta;

use super::{Notice::*, *};
use crate::picture::{
    Lead,
    Severity::{Critical, Warning},
    tests::at,
};

fn concern(kind: Kind, severity: Severity, subject: &str) -> Concern {
    let concern = Concern::new(kind.code, severity, format!("{} of {subject}", kind.code), "", Lead::Connection);
    Concern { subject: Some(subject.to_owned()), ..concern }
}

struct Pager {
    ledger: Ledger,
    ids: Cell<u32>,
    is_blind: bool,
    has_job: bool,
}

impl Pager {
    fn new() -> Self {
        Self {
            ledger: Ledger::new("east", TimeDelta::seconds(60), Vec::new()),
            ids: Cell::new(0),
            is_blind: false,
            has_job: false,
        }
    }

    /// Sees these concerns every ten seconds. Returns what was sent, and when.
    fn sees(&mut self, seconds: std::ops::Range<i64>, concerns: &[Concern]) -> Vec<(i64, Notice, String)> {
        let mut sent = Vec::new();
        for second in seconds.step_by(10) {
            let changes = self.ledger.observe(Sight {
                now: at(second),
                concerns: concerns.to_vec(),
                is_in_doubt: &|_| self.is_blind,
                is_expected: &|_| self.has_job,
                new_id: &|| self.ids.replace(self.ids.get() + 1).to_string(),
            });
            sent.extend(
                changes.into_iter().filter_map(|change| Some((second, change.notice?, change.incident.title()))),
            );
        }
        sent
    }

    fn remark(&mut self, second: i64, until: Option<i64>) {
        let remark = Some(Remark { by: "ann".into(), at: at(second), reason: "Known".into(), until: until.map(at) });
        let id = self.ledger.open().next().unwrap().id.clone();
        let incident = self.ledger.find(&id).unwrap();
        if until.is_some() { incident.silenced = remark } else { incident.acknowledged = remark }
    }
}

fn stuck() -> [Concern; 1] {
    [concern(Kind::STUCK, Critical, "t")]
}

#[test]
fn a_concern_pages_once_it_has_lasted_and_clears_once_it_has_stayed_away() {
    let mut pager = Pager::new();
    assert_eq!([pager.sees(0..50, &stuck()), pager.sees(50..100, &[])], [[], []]);
    assert_eq!(pager.sees(100..300, &stuck()), [(160, Opened, "table.stuck of t".into())]);
    assert_eq!([pager.sees(300..350, &[]), pager.sees(350..400, &stuck())], [[], []], "it only flaps");
    assert_eq!(pager.sees(400..600, &[]), [(460, Cleared, "table.stuck of t".into())]);
}

#[test]
fn what_cannot_be_seen_does_not_clear() {
    let mut pager = Pager::new();
    pager.sees(0..100, &stuck());
    pager.is_blind = true;
    assert_eq!(pager.sees(100..1000, &[]), []);
}

#[test]
fn one_cause_pages_once_and_again_only_if_it_gets_worse() {
    let of_server = |kind, severity, subject: &str| concern(kind, severity, subject).caused_by(Some("Server_1"));
    let mut all = Vec::from_iter((0..50).map(|n| of_server(Kind::SHORT, Warning, &format!("t{n}"))));
    let mut pager = Pager::new();
    // The view changes before the server's death shows.
    pager.sees(0..10, &Vec::from_iter(all.iter().map(|one| one.clone().caused_by(None::<&str>))));
    all.push(of_server(Kind::DEAD_SERVER, Warning, "Server_1"));
    assert_eq!(pager.sees(10..200, &all), [(60, Opened, "server.dead of Server_1, and 50 more concerns".into())]);
    pager.remark(200, None);
    all.push(of_server(Kind::SHORT, Warning, "late"));
    assert_eq!(pager.sees(200..400, &all), []);
    all.push(of_server(Kind::UNAVAILABLE, Critical, "t0"));
    assert_eq!(pager.sees(400..600, &all).len(), 1);
}

#[test]
fn a_later_table_is_not_hidden_by_an_incident_that_has_paged() {
    let mut pager = Pager::new();
    let both = [concern(Kind::STUCK, Critical, "t"), concern(Kind::STUCK, Critical, "u")];
    pager.sees(0..100, &both[..1]);
    assert_eq!(pager.sees(100..200, &both), [(160, Opened, "table.stuck of u".into())]);
}

#[test]
fn a_silence_outlasts_its_incident_and_then_pages_for_what_is_still_there() {
    let mut pager = Pager::new();
    pager.sees(0..100, &stuck());
    pager.remark(100, Some(1000));
    assert_eq!(pager.sees(100..300, &[]).len(), 1);
    assert_eq!(pager.sees(300..1200, &stuck()), [(1000, Opened, "table.stuck of t".into())]);
}

#[test]
fn what_a_job_causes_pages_only_if_it_outlasts_the_job() {
    let mut pager = Pager::new();
    pager.has_job = true;
    assert_eq!(pager.sees(0..500, &stuck()), []);
    pager.has_job = false;
    assert_eq!(pager.sees(500..600, &stuck()).len(), 1);
}

#[test]
fn a_drop_stays_until_it_is_acknowledged() {
    let mut pager = Pager::new();
    pager.sees(0..10, &[concern(Kind::DROPPED, Warning, "t")]);
    assert_eq!(pager.sees(10..5000, &[]), [(60, Opened, "table.dropped of t".into())]);
    assert_eq!(pager.ledger.annotate(Vec::new(), at(5000))[0].since, Some(at(0)));
    pager.remark(5000, None);
    assert_eq!(pager.sees(5000..5100, &[])[0].1, Cleared);
    assert!(pager.ledger.annotate(Vec::new(), at(5100)).is_empty());
}

#[test]
fn an_acknowledgement_hides_no_later_loss() {
    let gap = |lost| [Concern { lost: Some(lost), ..concern(Kind::GAP, Warning, "t") }];
    let mut pager = Pager::new();
    pager.sees(0..100, &gap(30));
    pager.remark(100, None);
    assert_eq!(pager.sees(100..200, &gap(20)), []);
    assert_eq!(pager.sees(200..300, &gap(5000)).last(), Some(&(260, Opened, "table.gap of t".into())));

    let unavailable = ["t", "u"].map(|table| concern(Kind::UNAVAILABLE, Critical, table).caused_by(Some("Server_1")));
    let mut pager = Pager::new();
    pager.sees(0..100, &unavailable[..1]);
    pager.remark(100, None);
    assert_eq!(pager.sees(110..900, &unavailable).len(), 1);
}

#[test]
fn expired_messages_stay_a_concern_after_the_consumer_has_skipped_them() {
    let expired = [concern(Kind::EXPIRED, Critical, "t")];
    let mut pager = Pager::new();
    pager.sees(0..100, &expired);
    assert_eq!(pager.ledger.annotate(expired.to_vec(), at(100)).len(), 1);
    assert_eq!(pager.sees(100..900, &[]), []);
    assert_eq!(pager.ledger.annotate(Vec::new(), at(900)).len(), 1);
}
