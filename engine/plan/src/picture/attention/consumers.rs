//! Concerns about the rows that a realtime table should be taking in.

use super::{
    CONTROLLERS, Concern, Kind,
    Severity::{Activity, Critical, Warning},
    tables::TableView,
};
use crate::{
    model::{Role, Unconsumed},
    picture::{Affected, Health, Ingestion, Standstill},
    words::{self, agree, capitalised, count, number},
};

const SEE_THE_LOGS: &str = " The servers' logs name the cause.";

pub(super) fn of(seen: &TableView) -> impl Iterator<Item = Concern> + use<> {
    let found = [
        seen.gave_up(),
        seen.no_consumer(),
        seen.new_partitions(),
        seen.expired(),
        seen.gaps(),
        seen.expiring(),
        seen.no_commit(),
        seen.stuck(),
        seen.barren(),
        seen.limping(),
        seen.unseen(),
        seen.paused(),
        seen.no_kafka(),
        seen.dead_segments(),
        seen.building(),
    ];
    found.into_iter().flatten()
}

/// Such as `partitions 0 and 2`.
fn partitions(ids: impl IntoIterator<Item = u32>) -> String {
    let ids = Vec::from_iter(ids);
    format!("{} {}", agree(ids.len(), "partition", "partitions"), words::list(&ids))
}

fn behind(standstills: &[&Standstill]) -> String {
    words::list(standstills.iter().map(|Standstill { affected, lag, .. }| {
        format!(
            "partition {} on {} is {} behind",
            affected.partition,
            words::list(&affected.servers),
            count(*lag, "message")
        )
    }))
}

impl TableView<'_> {
    fn ingestion(&self) -> &Ingestion {
        &self.table.ingestion
    }

    fn explained<'a>(&self, affected: impl IntoIterator<Item = &'a Affected>) -> String {
        let segments = Vec::from_iter(affected.into_iter().map(|affected| &*affected.segment));
        self.clue(|segment| segments.contains(&segment)).unwrap_or_else(|| SEE_THE_LOGS.to_owned())
    }

    /// No segment commits without one, and nobody says where consumers are.
    fn dead_controllers(&self) -> Option<&'static str> {
        self.picture.of_role(Role::Controller).all(|controller| !controller.live).then_some(CONTROLLERS)
    }

    /// What Kafka holds for the partition that is nearest to a loss, after a space.
    fn nearest_loss(&self) -> String {
        let nearest = self.ingestion().unconsumed.iter().min_by_key(|(_, unconsumed)| unconsumed.margin());
        nearest.map(|(id, unconsumed)| format!(" {}.", capitalised(&unconsumed.text(*id)))).unwrap_or_default()
    }

    fn gave_up(&self) -> Option<Concern> {
        let stopped = Some(self.segments.count(Health::Stopped)).filter(|stopped| *stopped > 0)?;
        let title = format!("{} has stopped consuming {}", self.table.name, count(stopped, "partition"));
        let detail = format!(
            "Every replica gave up. No new row arrives there, and queries miss the last ones with no error.{}{}",
            self.explained(&self.ingestion().gave_up),
            self.nearest_loss()
        );
        let concern = self.concern(Kind::STOPPED, Critical, title, detail).leading_to(self.list_of(Health::Stopped));
        Some(concern.repairable(self.table.consumes()))
    }

    fn no_consumer(&self) -> Option<Concern> {
        let Ingestion { ended, has_no_partition, .. } = self.ingestion();
        let which = match ended.is_empty() {
            true => has_no_partition.then(|| "any partition".to_owned())?,
            false => partitions(ended.iter().copied()),
        };
        let detail = format!(
            "No new row arrives there. The consuming segment was deleted, or Pinot never made it.{}",
            self.nearest_loss()
        );
        let title = format!("Nothing consumes {which} of {}", self.table.name);
        Some(self.concern(Kind::NO_CONSUMER, Critical, title, detail).repairable(true))
    }

    fn new_partitions(&self) -> Option<Concern> {
        let lacking = Some(&self.ingestion().lacking).filter(|lacking| !lacking.is_empty())?;
        let title = format!("{} does not read {} of its topic", self.table.name, partitions(lacking.iter().copied()));
        let detail =
            "Queries miss those rows, with no error. Kafka has gained partitions, or their segments were deleted.";
        Some(self.concern(Kind::NEW_PARTITION, Critical, title, detail).repairable(true))
    }

    fn limping(&self) -> Option<Concern> {
        let limping = Some(&self.ingestion().limping).filter(|limping| !limping.is_empty())?;
        let each =
            limping.iter().map(|one| format!("{} gave up on partition {}", words::list(&one.servers), one.partition));
        let title =
            format!("A replica of {} has stopped consuming in {}", self.table.name, count(limping.len(), "partition"));
        let detail = format!(
            "{}. Answers are whole, but rest on the other replicas until the segment commits.{}",
            words::list(each),
            self.explained(limping)
        );
        let can_commit = self.table.config.as_ref().is_ok_and(|config| !config.refuses_forced_commits());
        let concern = self.concern(Kind::CONSUMER_GAVE_UP, Warning, title, detail).repairable(can_commit);
        Some(concern.leading_to(self.list_of(Health::Short)))
    }

    fn standstills(&self, are_full: bool) -> Vec<&Standstill> {
        self.ingestion().stuck.iter().filter(|stuck| stuck.is_full == are_full).collect()
    }

    fn of_standstills(&self, kind: Kind, stuck: &[&Standstill], title: String) -> Concern {
        let cause = self.explained(stuck.iter().map(|stuck| &stuck.affected));
        let detail = format!("No new row arrives there: {}.{cause}", behind(stuck));
        let concern = self.concern(kind, Critical, title, detail).caused_by(self.dead_controllers());
        concern.since(stuck.iter().map(|stuck| stuck.since).min())
    }

    fn stuck(&self) -> Option<Concern> {
        let stuck = Some(self.standstills(false)).filter(|stuck| !stuck.is_empty())?;
        let title = format!("{} is stuck in {}", self.table.name, count(stuck.len(), "partition"));
        Some(self.of_standstills(Kind::STUCK, &stuck, title))
    }

    fn no_commit(&self) -> Option<Concern> {
        let name = &self.table.name;
        let full = self.standstills(true);
        if !full.is_empty() {
            let title = format!(
                "{} of {name} {} not commit",
                count(full.len(), "full segment"),
                agree(full.len(), "does", "do")
            );
            return Some(self.of_standstills(Kind::NO_COMMIT, &full, title));
        }
        let uncommitted = Some(&self.ingestion().uncommitted).filter(|uncommitted| !uncommitted.is_empty())?;
        let title = format!("{name} has not finished committing {}", count(uncommitted.len(), "segment"));
        let detail = format!(
            "Only servers have the rows of {}. Look at the deep store and the servers' logs.",
            words::list(uncommitted.iter().map(|(segment, _)| segment))
        );
        Some(
            self.concern(Kind::NO_COMMIT, Warning, title, detail)
                .since(uncommitted.iter().map(|(_, since)| *since).min()),
        )
    }

    fn barren(&self) -> Option<Concern> {
        let barren = &self.ingestion().barren;
        let since = barren.iter().map(|(_, barren)| barren.since).min()?;
        let which = partitions(barren.iter().map(|(affected, _)| affected.partition));
        let title = format!("{} reads {which}, and stores no row", self.table.name);
        let detail = format!(
            "At least {} could not be decoded or transformed, and Pinot goes on after them.{}",
            count(barren.iter().map(|(_, barren)| barren.messages).sum::<u64>(), "message"),
            self.explained(barren.iter().map(|(affected, _)| affected))
        );
        Some(self.concern(Kind::NO_ROWS, Critical, title, detail).since(Some(since)))
    }

    fn building(&self) -> Option<Concern> {
        let building = Vec::from_iter(&self.ingestion().building);
        let since = building.iter().map(|standstill| standstill.since).min()?;
        let title = format!("{} stands still in {}", self.table.name, count(building.len(), "partition"));
        let detail = format!("A segment of that size can take minutes to build. Meanwhile {}.", behind(&building));
        Some(self.concern(Kind::BUILDING, Activity, title, detail).since(Some(since)))
    }

    fn gaps(&self) -> Option<Concern> {
        let gaps = Some(&self.ingestion().gaps).filter(|gaps| !gaps.is_empty())?;
        let lost: u64 = gaps.iter().map(|gap| gap.offsets.end - gap.offsets.start).sum();
        let each = gaps.iter().map(|gap| {
            format!(
                "offsets {} to {} of partition {}",
                number(gap.offsets.start),
                number(gap.offsets.end - 1),
                gap.partition
            )
        });
        let why = match gaps.iter().all(|gap| gap.is_deletion) {
            true => "Their segments were deleted.",
            false => "Kafka dropped them unread, or a consumer was told to skip them.",
        };
        let title = format!("{} lacks {} of its stream", self.table.name, count(lost, "message"));
        let detail = format!("No segment has {}. {why} No repair brings them back.", words::list(each));
        // The successor of a deleted segment began long before the deletion.
        let since = gaps.iter().filter(|gap| !gap.is_deletion).filter_map(|gap| gap.at).max();
        Some(Concern { lost: Some(lost), ..self.concern(Kind::GAP, Warning, title, detail).since(since) })
    }

    fn expired(&self) -> Option<Concern> {
        let lost = Some(self.ingestion().expired()).filter(|lost| *lost > 0)?;
        let affected = self.ingestion().unconsumed.iter().filter(|(_, unconsumed)| unconsumed.dropped() > 0);
        let title = format!("Kafka has dropped {} that {} has not read", count(lost, "message"), self.table.name);
        let detail = format!(
            "They were in {}. More are lost for as long as nothing consumes there.",
            partitions(affected.map(|(id, _)| *id))
        );
        Some(self.concern(Kind::EXPIRED, Critical, title, detail))
    }

    fn expiring(&self) -> Option<Concern> {
        let is_near = |(_, unconsumed): &(&u32, &Unconsumed)| unconsumed.is_near_loss() && unconsumed.dropped() == 0;
        let near = Vec::from_iter(self.ingestion().unconsumed.iter().filter(is_near));
        near.first()?;
        let title = format!("Kafka is near dropping messages that {} has not read", self.table.name);
        let each = words::list(near.iter().map(|(id, unconsumed)| unconsumed.text(**id)));
        let detail = format!("{}. Get it consuming, or raise the topic's retention.", capitalised(&each));
        Some(self.concern(Kind::EXPIRING, Critical, title, detail))
    }

    fn unseen(&self) -> Option<Concern> {
        let unseen =
            Some(&self.ingestion().unseen).filter(|unseen| !unseen.is_empty() && self.table.unread().is_none())?;
        let name = &self.table.name;
        let Some(consumers) = &self.table.consumers else {
            let title = format!("Decant is reading the offsets of {name}");
            return Some(self.concern(Kind::READING, Activity, title, "Until then, its health is unknown."));
        };
        let why = match &consumers.problem {
            Some(problem) => problem.reason.clone(),
            None if unseen.iter().any(|id| consumers.of(*id).is_some()) => {
                "No row has arrived lately, and neither the servers nor Kafka say where the stream ends.".to_owned()
            }
            None => "No server reports on it.".to_owned(),
        };
        let title = format!("Whether {name} consumes is unknown");
        let detail = format!("The lag of {} cannot be read. {why}", partitions(unseen.iter().copied()));
        let cause = self.dead_controllers().or(self.absent_server().map(String::as_str));
        Some(self.concern(Kind::UNKNOWN, Warning, title, detail).caused_by(cause))
    }

    fn paused(&self) -> Option<Concern> {
        let pause = self.table.pause()?;
        let reason = pause.reason.as_ref().filter(|reason| *reason != "ADMINISTRATIVE");
        let reason = reason.map(|code| format!(" Pinot paused it: {}.", code.to_lowercase().replace('_', " ")));
        let comment = pause.comment.as_ref().map(|text| format!(" The comment says: {text}"));
        let detail = format!(
            "No new row arrives.{}{}{}",
            self.nearest_loss(),
            reason.unwrap_or_default(),
            comment.unwrap_or_default()
        );
        Some(self.concern(Kind::PAUSED, Warning, format!("{} is paused", self.table.name), detail))
    }

    fn no_kafka(&self) -> Option<Concern> {
        let unread = self.table.stream.as_ref()?.as_ref().err()?;
        let title = format!("Decant cannot ask the Kafka of {}", self.table.name);
        let detail =
            format!("So it sees neither new partitions nor how near unread messages are to being dropped. {unread}");
        let address = self.table.config.as_ref().ok()?.stream_settings("broker.list").into_iter().flatten().next();
        Some(self.concern(Kind::NO_KAFKA, Warning, title, detail).caused_by(address))
    }

    fn dead_segments(&self) -> Option<Concern> {
        let dead = Some(self.ingestion().dead_segments.len()).filter(|dead| *dead > 0)?;
        let title = format!("{} has {}", self.table.name, count(dead, "dead segment"));
        let detail = "Every consumer gave up, and a later segment has read the same messages. No row is lost by that.";
        Some(
            self.concern(Kind::DEAD_SEGMENTS, Warning, title, detail)
                .leading_to(self.list_of(Health::Offline))
                .repairable(true),
        )
    }
}
