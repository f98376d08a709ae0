//! What each operation adds to the plan and job pages, which are otherwise the same for all.

use decant_jobs::{Error, Job, Plan, Sample};
use leptos::prelude::*;

use super::{copy, rebalance, refresh, replace, tiers};
use crate::web::{Section, Visit};

/// Each operation's name in plans, with its name for people.
pub const OPERATIONS: [(&str, &str); 10] = [
    (decant_jobs::rebalance::OPERATION, "Rebalance"),
    (decant_jobs::tiers::OPERATION, "Tiers"),
    (decant_jobs::refresh::OPERATION, "Refresh"),
    (decant_jobs::refresh::RESTORE, "Restore archives"),
    (decant_jobs::replace::OPERATION, "Replace a server"),
    (decant_jobs::copy::OPERATION, "Copy a table"),
    (decant_jobs::copy::MIGRATE, "Migrate tables"),
    (decant_jobs::copy::TOP_UP, "Top up a copy"),
    (decant_jobs::copy::DEEPEN, "Make a copy deep"),
    (decant_jobs::copy::UNDO, "Undo a copy"),
];

pub trait OperationView: Send {
    fn section(&self) -> Section;

    /// The words on the button that starts the plan.
    fn start_label(&self) -> &'static str;

    /// The wizard's steps, with `started` telling the review from the run.
    fn stepper(&self, _plan: &Plan, _started: bool) -> Option<AnyView> {
        None
    }

    /// Up to three `Fact`s about the plan.
    fn facts(&self) -> AnyView;

    /// The panels of the review's main column.
    fn panels(&self, visit: &Visit) -> AnyView;

    /// Panels that need the whole width, above the two columns.
    fn wide_panels(&self, _visit: &Visit, _plan: &Plan) -> Option<AnyView> {
        None
    }

    /// Where the choices behind the plan can be changed, if no wizard's steps lead there.
    fn form(&self, _plan: &Plan) -> Option<String> {
        None
    }

    /// The one table, with its type, whose maintenance window suits the plan.
    fn table(&self) -> Option<&str> {
        None
    }

    /// Figures and charts for the job's page, in place of the general ones.
    fn progress(&self, _visit: &Visit, _job: &Job, _samples: &[Sample]) -> Option<(AnyView, AnyView)> {
        None
    }

    /// What the operator needs for their own part in the job.
    fn guide(&self, _visit: &Visit, _job: &Job) -> Option<AnyView> {
        None
    }

    /// What is true once the job is verified.
    fn achievement(&self) -> String;

    /// Why the job's result no longer holds, once a later job has undone it.
    fn superseded(&self, _job: &Job) -> Option<String> {
        None
    }

    /// What the job measured, to follow that.
    fn measured(&self, _job: &Job) -> Option<String> {
        None
    }

    /// Further buttons for the job's page.
    fn job_actions(&self, _job: &Job) -> Option<AnyView> {
        None
    }
}

pub fn view_of(plan: &Plan) -> Result<Box<dyn OperationView>, Error> {
    Ok(match plan.operation.as_str() {
        decant_jobs::copy::OPERATION => Box::new(copy::review::CopyView(plan.detail()?)),
        decant_jobs::copy::MIGRATE => Box::new(copy::migration_review::MigrationView(plan.detail()?)),
        kind @ (decant_jobs::copy::TOP_UP | decant_jobs::copy::DEEPEN) => Box::new(copy::follow_up::FollowUpView {
            detail: plan.detail()?,
            deepens: kind == decant_jobs::copy::DEEPEN,
        }),
        decant_jobs::copy::UNDO => Box::new(copy::undo::UndoView(plan.detail()?)),
        decant_jobs::rebalance::OPERATION => Box::new(rebalance::RebalanceView(plan.detail()?)),
        decant_jobs::tiers::OPERATION => Box::new(tiers::TiersView(plan.detail()?)),
        decant_jobs::refresh::OPERATION => Box::new(refresh::RefreshView(plan.detail()?)),
        decant_jobs::refresh::RESTORE => Box::new(refresh::restore::RestoreView(plan.detail()?)),
        decant_jobs::replace::OPERATION => Box::new(replace::ReplaceView(plan.detail()?)),
        other => {
            return Err(Error::NotFound(format!("This version of Decant cannot show a plan of the kind {other}.")));
        }
    })
}

pub fn label(operation: &str) -> &'static str {
    OPERATIONS.iter().find(|(name, _)| *name == operation).map_or("Operation", |(_, label)| label)
}
