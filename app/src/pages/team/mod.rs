//! The pages about people: signing in, accounts, tokens and the audit log.

pub mod account;
pub mod audit;
pub mod people;
pub mod sign_in;
mod tokens;
