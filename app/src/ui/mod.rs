//! The components that all pages share. Their styles are in `style/`.

mod chart;
mod controls;
mod diff;
mod form;
mod layout;
mod list;
mod navigation;
mod shell;
mod status;

pub use chart::{Point, TimeChart, round_up};
pub use controls::{Choice, Confirm, Field, Hidden, Search, Select, Tabs, TextArea};
pub use diff::{Changes, path_cell};
pub use form::{LOCKED, ServerForm, is_locked};
pub use layout::{Empty, Fact, Header, Panel, Stepper, Table};
pub use list::{List, options};
pub use shell::Shell;
pub use status::{
    Bar, FindingNotice, HealthTag, Issued, JobTag, ModeTag, Moment, Notice, OutcomeTag, ReachTag, Show, StateTag, Tag,
    Tone,
};
