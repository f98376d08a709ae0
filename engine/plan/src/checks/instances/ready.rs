//! The signs that a new server has taken over. Each comes at its own moment, and none is enough alone.

use crate::{
    picture::Picture,
    receipt::Check,
    seen::{Seen, Unread},
    words::{self, count},
};

pub struct Signs<'a> {
    pub picture: &'a Picture,
    pub server: &'a str,
    pub old_session: Option<&'a str>,
    pub session: Seen<Option<String>>,
    /// Whether its readiness check passes.
    pub ready: Seen<bool>,
    /// Helix's messages that it has yet to act on.
    pub messages: Seen<usize>,
    pub routed: Seen<bool>,
    /// The partitions in which it is behind the stream and behind every other replica.
    pub behind: Seen<Vec<String>>,
}

fn either(holds: bool, yes: impl Into<String>, no: impl Into<String>) -> Result<String, String> {
    if holds { Ok(yes.into()) } else { Err(no.into()) }
}

impl Signs<'_> {
    /// The replicas that it should serve, and the tables of which it lacks some.
    fn replicas(&self) -> Seen<(u64, Vec<String>)> {
        let (mut all, mut lacking, own) = (0, Vec::new(), [self.server.to_owned()]);
        for (table, segments) in
            super::stop::tables_on(self.picture, &own).filter(|(_, segments)| segments.ideal.enabled)
        {
            segments.view.as_ref().map_err(Clone::clone)?;
            let (layout, mut missing) = (segments.layout(), 0);
            for at in 0..segments.len() {
                for replica in
                    layout.replicas(at).iter().filter(|own| own.state.is_up() && layout.server(**own) == self.server)
                {
                    all += 1;
                    missing += u64::from(segments.state_in_view(at, *replica) != Some(replica.state));
                }
            }
            lacking.extend((missing > 0).then(|| format!("{missing} of {}", table.name)));
        }
        Ok((all, lacking))
    }

    pub fn checks(&self) -> Vec<Check> {
        let instance = self.picture.instances.get(self.server).filter(|own| !own.unreadable);
        let instance = instance.ok_or_else(|| Unread::because("Its config cannot be read."));
        vec![
            Check::that("Process", "A new ZooKeeper session").judge(&self.session, |session| {
                match session.as_deref() {
                    None => Err("None is connected".to_owned()),
                    now => either(now != self.old_session, "A new one", "Still the old one"),
                }
            }),
            Check::that("Replicas", "Each as in the ideal state").judge(&self.replicas(), |(all, lacking)| {
                either(
                    lacking.is_empty(),
                    format!("{} up", count(*all, "replica")),
                    format!("It lacks {}", words::list(lacking)),
                )
            }),
            Check::that("Helix messages", "None left")
                .judge(&self.messages, |left| either(*left == 0, "None left", count(*left, "message"))),
            Check::that("Readiness", "Its own check passes")
                .judge(&self.ready, |ready| either(*ready, "Ready", "Not ready")),
            Check::that("Instance config", "Enabled, and not marked as shutting down").judge(&instance, |own| {
                either(own.state() == crate::model::InstanceState::Live, "Live", own.state().label())
            }),
            Check::that("Routing", "Brokers send it queries")
                .judge(&self.routed, |routed| either(*routed, "They do", "Not yet")),
            Check::that("Consumers", "Caught up with the stream or with a peer").judge(&self.behind, |behind| {
                either(behind.is_empty(), "None is behind", format!("Behind in {}", words::list(behind)))
            }),
        ]
    }
}
