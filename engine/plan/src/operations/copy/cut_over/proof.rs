//! Judges whether the source may go. By then the target may rightly have more rows and columns, but never fewer.

use crate::{
    checks::compare::Answers,
    model::{Definition, RowCounts, Segment, TableType, structure::column},
    words::{self, count},
};

/// One half alone, as a table in which no row hides another. Its stored rows are then one for each message.
pub fn as_stored(definition: &Definition, kind: TableType) -> Definition {
    let mut half = definition.clone();
    half.configs.retain(|other, _| *other == kind);
    for config in half.configs.values_mut().filter_map(|config| config.0.as_object_mut()) {
        config.shift_remove("upsertConfig");
    }
    half
}

/// A comparison leaves out what one side has read beyond the other's pause. The target must not be that other.
pub fn paused_behind(answers: &Answers) -> Option<String> {
    let messages = answers.leads[0].messages;
    (messages > 0).then(|| format!("The target is paused, {} behind the source.", count(messages, "message")))
}

/// `answers` compare the source's stored rows with the target's. Returns what would be lost, or is not known.
pub fn lacking(answers: &Answers, source: &Definition) -> Option<String> {
    let columns = Vec::from_iter(answers.skipped.iter().filter(|name| column(&source.schema, name).is_some()));
    if !columns.is_empty() {
        return Some(format!("The target lacks {}, or has another type for that.", words::list(columns)));
    }
    if let Some(behind) = paused_behind(answers) {
        return Some(behind);
    }
    if answers.only_on[0] > 0 {
        return Some(format!(
            "The target lacks at least {}, or has other values there.",
            count(answers.only_on[0], "row")
        ));
    }
    // The search ends early once it has found enough rows that nothing explains.
    answers
        .exceeds_leads()
        .then(|| "The target has other rows among the source's, so they could not all be compared.".to_owned())
}

/// The segments that no longer answer with the rows that they had at the proof.
pub fn lost_since(proved: &[Segment], counts: &RowCounts) -> Vec<String> {
    let is_short = |segment: &&Segment| counts.get(&segment.name).copied().unwrap_or(0) < segment.rows.unwrap_or(0);
    proved.iter().filter(is_short).map(|segment| segment.name.clone()).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::checks::compare::Lead;

    #[test]
    fn the_target_may_be_ahead_and_wider_but_lack_nothing() {
        let source = Definition {
            schema: json!({"metricFieldSpecs": [{"name": "amount", "dataType": "INT"}]}),
            configs: [].into(),
        };
        let ahead = [Lead::default(), Lead { messages: 90, compared: 40, adds_one_row_each: true }];
        let lacks = |only_on, skipped: &str| {
            lacking(&Answers { only_on, leads: ahead, skipped: vec![skipped.into()], ..Answers::default() }, &source)
                .is_some()
        };
        assert!(!lacks([0, 40], "added"));
        assert!(lacks([1, 40], "added") && lacks([0, 41], "added") && lacks([0, 0], "amount"));

        let behind = Answers { leads: [ahead[1], ahead[0]], ..Answers::default() };
        assert!(lacking(&behind, &source).is_some_and(|why| why.contains("90 messages behind")));
    }
}
