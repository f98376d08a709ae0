//! What some tests need beyond the mixed lab.
//!
//! A test says so in its name. Where the need is not met, `./x test` leaves such tests out and lists them as not
//! run. One that is run all the same fails.

use std::path::PathBuf;

use crate::test_name;

#[derive(Debug, Clone, Copy)]
pub enum Need {
    CompletePinot,
    /// The number after `1.`.
    Release(u32),
    S3,
    Tmpfs,
    ReleasedBinary,
}

impl Need {
    /// `scripts/live.sh` looks for the same words.
    fn word_in_name(self) -> String {
        match self {
            Self::CompletePinot => "a_complete_pinot".to_owned(),
            Self::Release(minor) => format!("since_1_{minor}"),
            Self::S3 => "_s3_".to_owned(),
            Self::Tmpfs => "tmpfs".to_owned(),
            Self::ReleasedBinary => "the_released_binary".to_owned(),
        }
    }

    /// Returns what was `found`, and fails the test if that is nothing or its name hides the need.
    #[track_caller]
    pub fn require<T>(self, found: Option<T>) -> T {
        let word = self.word_in_name();
        // With one thread for all tests, they have no names of their own.
        let is_declared = test_name().contains(&word) || test_name() == "main";
        assert!(is_declared, "Put `{word}` in this test's name, so that it is left out where it cannot run.");
        found.unwrap_or_else(|| panic!("This test needs {self:?}. docs/testing.md says how to provide that."))
    }
}

/// The `decant` of the last release.
pub fn released_binary() -> PathBuf {
    Need::ReleasedBinary.require(std::env::var_os("DECANT_RELEASED_BIN")).into()
}
