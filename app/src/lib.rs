//! The console's pages.
//!
//! Pages are Leptos views that run on the server alone. Only `islands` is also compiled to WebAssembly, so the
//! browser's download does not grow with the number of pages.

#![recursion_limit = "256"]

mod islands;
#[cfg(feature = "ssr")]
mod pages;
#[cfg(feature = "ssr")]
mod ui;
#[cfg(feature = "ssr")]
mod web;

#[cfg(feature = "ssr")]
pub use web::{Console, Pattern, Peer, Routes, Rule, cookies, paths, refusal, routes, server_functions};
