//! Looks for the signs that a broker, a controller or a minion is at work.

use decant_plan::{
    checks::instances::{
        other_roles,
        ready::{self, Readiness},
    },
    model::{Layout, Role},
    picture::Picture,
    receipt::{Check, Outcome},
    seen::{Seen, Unread},
};

use super::{Group, readiness::OwnSigns};
use crate::Result;

/// A table can fail its queries whichever broker is asked.
const TABLES_TO_TRY: usize = 3;

impl Group<'_> {
    pub(super) async fn readiness_of_other_role(
        &self,
        picture: &Picture,
        own: Vec<OwnSigns>,
    ) -> Result<Vec<Readiness>> {
        let pinot = self.watcher.pinot();
        let helix_name = self.watcher.helix_name().await?;
        let mut all = Vec::new();
        for (id, own) in self.ids.iter().zip(own) {
            let mut checks = vec![ready::own_check(&own.ready), ready::messages(&own.messages)];
            match Role::of(id) {
                Role::Broker => {
                    checks.extend(self.of_broker(id, picture, &pinot.assigned_brokers(helix_name).await?).await)
                }
                Role::Controller => checks.push(leadership(&pinot.leader(helix_name).await.map_err(Unread::from))),
                Role::Minion | Role::Server => {}
            }
            all.push(Readiness { checks, remaining: own.messages.map_or(u64::MAX, |left| left as u64) });
        }
        Ok(all)
    }

    async fn of_broker(&self, id: &String, picture: &Picture, assigned: &Layout) -> Vec<Check> {
        let tables = match picture.routes() {
            Ok(routes) => other_roles::broker_tables(id, assigned, &routes),
            Err(unread) => {
                Check::that("Tables", "It serves each one that it is assigned").is(Outcome::Unknown, unread.reason)
            }
        };
        let names = other_roles::tables_of_brokers(assigned, std::slice::from_ref(id)).map(|(_, table)| table);
        let is_enabled = |name: &&str| {
            picture
                .table(name)
                .is_some_and(|table| table.segments.as_ref().is_ok_and(|segments| segments.ideal.enabled))
        };
        let names = Vec::from_iter(names.filter(is_enabled).take(TABLES_TO_TRY));
        let mut answer = None;
        for table in names {
            let outcome = self.watcher.pinot().try_broker(id, table).await.map_err(Unread::from);
            if answer.insert(outcome) == &Ok(Ok(())) {
                break;
            }
        }
        let check = Check::that("Queries", "It answers a test query in full");
        let query = answer
            .map(|answer| check.judge(&answer, |answer| answer.clone().map(|()| "It answered in full".to_owned())));
        [tables].into_iter().chain(query).collect()
    }
}

fn leadership(leader: &Seen<Option<String>>) -> Check {
    let found = |leader: &Option<String>| {
        leader.as_ref().map(|_| "A controller leads".to_owned()).ok_or("No controller leads".to_owned())
    };
    Check::that("Leadership", "A controller leads the cluster").judge(leader, found)
}
