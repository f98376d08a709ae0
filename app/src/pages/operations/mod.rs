//! Each operation's pages. The rest of the console reaches them only through the functions here.

mod check;
mod compare;
mod copy;
mod rebalance;
mod refresh;
mod repair;
mod replace;
mod restart;
mod tiers;

use decant_jobs::{Error, Plan, for_each_operation};
use decant_plan::picture::Concern;
use leptos::prelude::*;

use super::operation_view::{HasPages, OperationView, TableCare};
use crate::web::Routes;

/// A [`HasPages`] as a value, so that all operations fit in one array.
struct Entry {
    name: &'static str,
    label: &'static str,
    actions: &'static [&'static str],
    pages: fn(Routes) -> Routes,
    view: fn(&Plan) -> Result<Box<dyn OperationView>, Error>,
    server_actions: fn(&str, &str) -> Option<AnyView>,
    concern_action: fn(&str, &Concern) -> Option<AnyView>,
    care_panel: fn(&TableCare) -> Option<AnyView>,
}

fn entries() -> impl Iterator<Item = Entry> {
    fn entry<O: HasPages>() -> Entry {
        Entry {
            name: O::NAME,
            label: O::LABEL,
            actions: O::ACTIONS,
            pages: O::pages,
            view: O::view,
            server_actions: O::server_actions,
            concern_action: O::concern_action,
            care_panel: O::care_panel,
        }
    }
    for_each_operation!(entry).into_iter()
}

pub fn add_pages(routes: Routes) -> Routes {
    entries().fold(routes, |routes, entry| (entry.pages)(routes))
}

pub fn actions() -> impl Iterator<Item = &'static str> {
    entries().flat_map(|entry| entry.actions.iter().copied())
}

pub fn view_of(plan: &Plan) -> Result<Box<dyn OperationView>, Error> {
    let name = &plan.operation;
    match entries().find(|entry| entry.name == name) {
        Some(entry) => (entry.view)(plan),
        None => Err(Error::NotFound(format!("This version of Decant cannot show a plan of the kind {name}."))),
    }
}

/// Each operation's name in plans, with its name for people.
pub fn labels() -> impl Iterator<Item = (&'static str, &'static str)> {
    entries().map(|entry| (entry.name, entry.label))
}

pub fn label(operation: &str) -> &'static str {
    labels().find(|(name, _)| *name == operation).map_or("Operation", |(_, label)| label)
}

pub fn server_actions(cluster: &str, server: &str) -> Vec<AnyView> {
    entries().filter_map(|entry| (entry.server_actions)(cluster, server)).collect()
}

pub fn concern_action(cluster: &str, concern: &Concern) -> Option<AnyView> {
    entries().find_map(|entry| (entry.concern_action)(cluster, concern))
}

pub fn care_panels(care: &TableCare) -> Vec<AnyView> {
    entries().filter_map(|entry| (entry.care_panel)(care)).collect()
}
