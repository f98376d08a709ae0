//! The copy wizard. Each step saves into a draft on the server, so back, forward and reload lose nothing.

mod backup;
pub mod config;
mod cut_over;
pub mod data;
pub mod destination;
pub mod follow_up;
mod lose_rows;
pub mod migration;
pub mod migration_review;
pub mod review;
pub mod table;
pub mod undo;

use decant_jobs::{Error, new_id, operations::copy::Draft};
use leptos::prelude::*;

use crate::{
    islands::Reply,
    pages::two_clusters::subnav,
    ui::{Header, Stepper},
    web::{Page, PageResult, Section, Visit, paths},
};

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Stage {
    Table,
    Destination,
    Data,
    Review,
    Run,
}

impl Stage {
    const ALL: [(Self, &str, &str); 5] = [
        (Self::Table, "Table", "table"),
        (Self::Destination, "Destination", "destination"),
        (Self::Data, "Data", "data"),
        (Self::Review, "Review", ""),
        (Self::Run, "Run and verify", ""),
    ];

    fn path(self, draft: &str) -> String {
        paths::wizard(draft, Self::ALL[self as usize].2)
    }

    /// The furthest stage that a draft is ready for.
    fn reached(draft: &Draft) -> Self {
        match (draft.intent.table.is_empty(), draft.intent.to.is_empty()) {
            (true, _) => Self::Table,
            (false, true) => Self::Destination,
            (false, false) => Self::Data,
        }
    }
}

/// Links to the stages up to `open`, if any is.
fn stepper(draft: &str, current: Stage, open: Option<Stage>) -> impl IntoView + use<> {
    let steps = Stage::ALL.map(|(stage, label, _)| (label, (Some(stage) <= open).then(|| stage.path(draft))));
    view! { <Stepper steps=steps.into() current={current as usize} /> }
}

/// Gives the wizard an address of its own before anything is entered, which the back button then returns to.
pub async fn begin(visit: Visit) -> PageResult {
    Ok(Page::redirect(visit.moved_to(&Stage::Table.path(&new_id()), &[])))
}

/// A visit to one stage of a draft.
struct Wizard {
    id: String,
    draft: Draft,
    stage: Stage,
}

impl Wizard {
    async fn open(visit: &Visit, stage: Stage) -> Result<Self, Error> {
        let id = visit.param("draft").to_owned();
        Ok(Self { draft: visit.engine.copy_draft(visit.caller()?, &id).await?, id, stage })
    }

    /// The way back to an earlier stage that has not been filled in.
    fn detour(&self) -> Option<Page> {
        let reached = Stage::reached(&self.draft);
        (reached < self.stage).then(|| Page::redirect(reached.path(&self.id)))
    }

    fn page<V: IntoView + 'static>(self, draw: impl FnOnce(Self) -> V + Send + 'static) -> Page {
        let intent = &self.draft.intent;
        let ways = (self.stage == Stage::Table).then(|| intent.from.clone());
        let title = match self.stage {
            Stage::Table => "Copy a table".to_owned(),
            Stage::Destination => format!("Copy {} from {}", intent.table, intent.from),
            _ => format!("Copy {} from {} to {}", intent.table, intent.from, intent.to),
        };
        Page::new(Section::Copy, title.clone(), move |_| {
            view! {
                <Header title=title trail="Nothing is written until you start the reviewed plan".into_any() />
                {ways.map(|from| subnav(paths::COPY, &from))}
                {stepper(&self.id, self.stage, Some(Stage::reached(&self.draft)))}
                <div class="narrow">{draw(self)}</div>
            }
        })
    }
}

/// An automatic save stays where it is. A press of the main button moves on.
fn saved_or(button: &str, next: String) -> Reply {
    if button == "save" { Reply::Refresh } else { Reply::Go(next) }
}
