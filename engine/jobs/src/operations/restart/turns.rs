//! What a restart keeps in its journal: each instance's turn, the wave at work, and the operator's answers.

use std::collections::BTreeMap;

use decant_plan::{
    key::Key,
    operations::restart::{Phase, RestartDetail, RestartProgress, RestartRemedy, Turn},
};

use crate::{
    Engine, Job, Result,
    runner::{Journal, Note},
};

/// The instances of the wave that began last.
pub(super) const WAVE: Note<Vec<String>> = Note::named("wave");

fn turn_of(id: &str) -> Note<Turn> {
    Note::keyed(format!("turn of {id}"))
}

/// It exists once the operator has given this answer in the present wave, and has the instances that it was about.
pub(super) fn chosen(remedy: RestartRemedy) -> Note<Vec<String>> {
    Note::keyed(remedy.text())
}

pub(super) async fn choose(engine: &Engine, job: &Job, remedy: RestartRemedy) -> Result<()> {
    let offers = job.obstacles().filter(|finding| finding.action.iter().any(|action| action.key == remedy.text()));
    let instances = offers.flat_map(|finding| finding.subjects.clone()).collect();
    engine.journal(&job.id).write(&chosen(remedy), &instances).await
}

/// The journal's turns, which are written there before they change here.
pub(super) struct Turns {
    journal: Journal,
    by_instance: BTreeMap<String, Turn>,
}

impl Turns {
    pub async fn read(journal: Journal, detail: &RestartDetail) -> Result<Self> {
        let mut by_instance = BTreeMap::new();
        for id in detail.instances() {
            by_instance.extend(journal.read(&turn_of(id)).await?.map(|turn| (id.clone(), turn)));
        }
        Ok(Self { journal, by_instance })
    }

    pub fn of(&self, id: &str) -> Turn {
        self.by_instance.get(id).cloned().unwrap_or_default()
    }

    pub fn phase(&self, id: &str) -> Phase {
        self.by_instance.get(id).map_or(Phase::Waiting, |turn| turn.phase)
    }

    /// Those of `ids` whose phase is one of these.
    pub fn those(&self, ids: &[String], phases: impl std::ops::RangeBounds<Phase>) -> Vec<String> {
        ids.iter().filter(|id| phases.contains(&self.phase(id))).cloned().collect()
    }

    pub fn any_at_work(&self, ids: &[String]) -> bool {
        !self.those(ids, Phase::Leaving..Phase::Done).is_empty()
    }

    pub async fn set(&mut self, id: &str, turn: Turn) -> Result<()> {
        self.journal.write(&turn_of(id), &turn).await?;
        self.by_instance.insert(id.to_owned(), turn);
        Ok(())
    }

    pub async fn move_to(&mut self, id: &str, phase: Phase) -> Result<()> {
        self.set(id, Turn { phase, ..self.of(id) }).await
    }

    pub fn progress(&self) -> RestartProgress {
        let at_work = self.by_instance.iter().filter(|(_, turn)| (Phase::Leaving..Phase::Done).contains(&turn.phase));
        RestartProgress { at_work: at_work.map(|(id, _)| id.clone()).collect(), turns: self.by_instance.clone() }
    }
}
