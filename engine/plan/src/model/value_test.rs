//! A condition on a column's values, which a query can count the exceptions to.

/// What a value must be to survive a change of its data type.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ValueTest {
    Matches(String),
    NoLongerThan(i64),
    NotNull,
    Between { least: i64, most: i64, whole: bool },
}
