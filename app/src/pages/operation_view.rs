//! What an operation adds to the console. The plan and job pages are otherwise the same for all.

use std::sync::Arc;

use decant_jobs::{Error, Job, Named, Plan, Routine, Sample};
use decant_plan::{
    model::Examination,
    picture::{Concern, Table},
};
use leptos::prelude::*;

use crate::web::{Routes, Section, Visit};

/// An operation's place in the console.
pub trait HasPages: Named {
    /// Its server functions, which only operators may call.
    const ACTIONS: &[&str] = &[];

    /// Adds its own pages, such as the form that makes a plan.
    fn pages(routes: Routes) -> Routes {
        routes
    }

    fn view(plan: &Plan) -> Result<Box<dyn OperationView>, Error>;

    /// What it offers on a server's page.
    fn server_actions(_cluster: &str, _server: &str) -> Option<AnyView> {
        None
    }

    /// What it offers against a concern.
    fn concern_action(_cluster: &str, _concern: &Concern) -> Option<AnyView> {
        None
    }

    /// Its panel on a table's page of checks and repairs.
    fn care_panel(_care: &TableCare) -> Option<AnyView> {
        None
    }
}

/// What that page knows of a table.
pub struct TableCare {
    pub table: Arc<Table>,
    pub routine: Routine,
    pub last_check: Option<Examination>,
}

/// Its parts of the pages of one plan and that plan's job.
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
