//! Whether a column's values survive a change of its data type.

use serde::{Deserialize, Serialize};

use crate::{
    finding::{Code, Finding},
    model::{TableConfig, TableType, ValueTest, flag, structure::Column},
    words::{agree, count},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Safety {
    Safe,
    /// Every value converts, but some can come out different.
    Lossy,
    /// Some values may not convert at all.
    Dependent,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Conversion {
    /// With its type.
    pub table: String,
    pub column: String,
    pub from: String,
    pub to: String,
    pub multi_value: bool,
    pub max_length: i64,
    pub safety: Safety,
    /// The rows that failed the test, if one was made.
    pub misfits: Option<u64>,
    /// Why the test could not be made.
    pub problem: Option<String>,
    /// The nulls for which another value would stand, with the one that stands for them now.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changed_nulls: Option<(u64, String)>,
}

fn safety(from: &str, to: &str) -> Safety {
    let number = |name| matches!(name, "INT" | "LONG" | "FLOAT" | "DOUBLE" | "BIG_DECIMAL");
    match (from, to) {
        ("INT", "LONG" | "DOUBLE" | "BIG_DECIMAL")
        | ("LONG", "BIG_DECIMAL" | "TIMESTAMP")
        | ("TIMESTAMP", "LONG")
        | ("FLOAT", "DOUBLE") => Safety::Safe,
        // Pinot cuts text to the column's maxLength.
        ("JSON", "STRING") => Safety::Lossy,
        (_, "STRING") if number(from) => Safety::Safe,
        // NaN and the infinities have no decimal form.
        ("FLOAT" | "DOUBLE", "BIG_DECIMAL") => Safety::Dependent,
        _ if number(from) && number(to) => Safety::Lossy,
        _ => Safety::Dependent,
    }
}

/// A pattern for the whole numbers from 0 to `most`.
fn digits_up_to(most: i64) -> String {
    let digits = most.to_string();
    let lower_at = |(at, digit): (usize, u8)| {
        (digit > b'0').then(|| format!("{}[0-{}][0-9]{{{}}}", &digits[..at], digit - b'1', digits.len() - at - 1))
    };
    let same_length = Vec::from_iter(digits.bytes().enumerate().filter_map(lower_at)).join("|");
    format!("0*([0-9]{{1,{}}}|{same_length}|{digits})", digits.len() - 1)
}

impl Conversion {
    /// `None` if the type stays.
    pub fn new(table: &str, from: &str, column: Column) -> Option<Self> {
        let from = from.to_ascii_uppercase();
        let to = column.data_type.to_ascii_uppercase();
        (from != to).then(|| Self {
            table: table.to_owned(),
            column: column.name.to_owned(),
            multi_value: column.multi_value,
            max_length: column.max_length(),
            safety: safety(&from, &to),
            from,
            to,
            misfits: None,
            problem: None,
            changed_nulls: None,
        })
    }

    /// A filter on a list passes if any one value does, so lists have no test.
    pub fn test(&self) -> Option<ValueTest> {
        let whole = self.from != "LONG" && self.from != "INT";
        let between = |least, most| ValueTest::Between { least, most, whole };
        let text = |pattern: String| ValueTest::Matches(format!("^[-+]?{pattern}$"));
        Some(match (self.from.as_str(), self.to.as_str()) {
            _ if self.multi_value || self.safety == Safety::Safe => return None,
            ("JSON", "STRING") => ValueTest::NoLongerThan(self.max_length),
            ("STRING", "INT") => text(digits_up_to(i32::MAX.into())),
            ("STRING", "LONG") => text(digits_up_to(i64::MAX)),
            // No more digits than the type holds exactly.
            ("STRING", "FLOAT") => text("([0-9]{1,6}|(?=.{3,7}$)[0-9]+[.][0-9]+)".to_owned()),
            ("STRING", "DOUBLE") => text("([0-9]{1,15}|(?=.{3,16}$)[0-9]+[.][0-9]+)".to_owned()),
            ("STRING", "BIG_DECIMAL") => text("[0-9]+([.][0-9]+)?".to_owned()),
            ("LONG" | "FLOAT" | "DOUBLE", "INT") => between(i32::MIN.into(), i32::MAX.into()),
            ("FLOAT" | "DOUBLE", "LONG") | ("LONG", "DOUBLE") => between(-(1 << 53), 1 << 53),
            ("INT" | "LONG", "FLOAT") => between(-(1 << 24), 1 << 24),
            _ => return None,
        })
    }

    /// Whether a rebuild gives a null another value than converting the present one would.
    pub fn changes_default(old: Column, new: Column) -> bool {
        let [old, new] = [old, new].map(|column| column.default_value());
        old != new && old.parse::<f64>().ok().zip(new.parse().ok()).is_none_or(|(old, new): (f64, f64)| old != new)
    }

    /// Whether stored values are known to come out different, or cannot be shown not to.
    pub fn loses_data(&self) -> bool {
        self.safety == Safety::Lossy && self.misfits != Some(0)
    }

    pub fn verdict(&self) -> String {
        match (self.safety, self.misfits) {
            (Safety::Safe, _) => "Every value fits".to_owned(),
            (_, Some(0)) => "Every stored value fits".to_owned(),
            (_, Some(rows)) => format!("{} {} not fit", count(rows, "row"), agree(rows, "does", "do")),
            (_, None) => "Not tested".to_owned(),
        }
    }

    pub(super) fn finding(&self, config: &TableConfig, kind: TableType) -> Option<Finding> {
        let Self { column, from, to, .. } = self;
        let instead = "Add a new column of that type, derived from this one.";
        let refuse = |code, why: &str| {
            Finding::blocker(code, format!("{column} cannot change from {from} to {to}")).because(why).remedy(instead)
        };
        if let Some((rows, value)) = &self.changed_nulls {
            let cause = format!(
                "In {}, it is null, which ordinary queries read as {value}. {to} has another default.",
                count(*rows, "row")
            );
            return Some(
                refuse(Code::RefreshNullValue, &cause).remedy(format!("Set its defaultNullValue to {value}.")),
            );
        }
        Some(match (self.safety, self.misfits, &self.problem) {
            (.., Some(problem)) => {
                refuse(Code::RefreshTypeUntested, &format!("Its values cannot be tested. {problem}"))
            }
            (Safety::Safe, ..) => return None,
            (Safety::Dependent, None, _) => {
                refuse(Code::RefreshTypeUntested, "No query can prove that its values convert.")
            }
            (Safety::Dependent, Some(1..), _) => refuse(Code::RefreshTypeMisfits, &format!("{}.", self.verdict())),
            (Safety::Dependent, ..) if kind == TableType::Realtime => refuse(
                Code::RefreshTypeStream,
                "A consumer silently drops each new row that does not convert, and future rows cannot be tested.",
            ),
            (Safety::Dependent, ..) if flag(&config.0["ingestionConfig"]["continueOnError"]) => refuse(
                Code::RefreshTypeDefaults,
                "With continueOnError, a value that fails is replaced by the default.",
            )
            .remedy("Switch ingestionConfig.continueOnError off first."),
            (Safety::Dependent, ..) => return None,
            (Safety::Lossy, ..) if self.loses_data() => {
                Finding::warning(Code::RefreshTypeLossy, format!("{column} loses precision, range or length as {to}"))
                    .because(format!("{}, and Pinot changes such values without an error.", self.verdict()))
                    .remedy(instead)
            }
            (Safety::Lossy, ..) => Finding::warning(Code::RefreshTypeNarrower, format!("{to} holds less than {from}"))
                .because(format!(
                    "Every stored value of {column} fits. A later one that does not is silently changed."
                )),
        })
    }
}
