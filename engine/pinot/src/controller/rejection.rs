//! Turns Pinot's reason for refusing a config or schema into words for the person who typed it.

use regex_lite::Regex;

/// Leaves out the document that Pinot quotes, and the names of Java's classes.
pub(crate) fn in_plain_words(message: &str) -> String {
    let Some(quoted) = message.strip_prefix("Invalid TableConfigs json string") else { return message.to_owned() };
    let reason = quoted.rsplit_once("Reason: ").map_or(quoted, |(_, reason)| reason);
    let (problem, chain) = reason.split_once("(through reference chain:").unwrap_or((reason, ""));
    let problem = problem.rsplit_once("problem: ").map_or(problem, |(_, problem)| problem);
    let problem = problem.split("at [Source").next().unwrap_or_default();
    let problem = pattern(r"\b([a-z][a-z0-9]*\.){2,}(\w+\$)?([A-Z]\w*)").replace_all(problem, "$3");
    let fields = pattern(r#"\["([^"]+)"\]|\[(\d+)\]"#);
    let path: Vec<&str> =
        fields.captures_iter(chain).filter_map(|found| Some(found.get(1).or(found.get(2))?.as_str())).collect();
    let place = if path.is_empty() { String::new() } else { format!(" at {}", path.join(".")) };
    format!("It cannot read a value{place}: {}.", problem.trim().trim_end_matches('.'))
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the patterns are constants")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_quoted_document_and_the_classes_are_left_out() {
        let message = "Invalid TableConfigs json string: {\"tableName\":\"t\"}. Reason: Cannot deserialize value of \
            type `org.apache.pinot.spi.data.FieldSpec$DataType` from String \"INTT\"\n at [Source: UNKNOWN; byte offset: \
            #UNKNOWN] (through reference chain: org.apache.pinot.spi.config.TableConfigs[\"schema\"]->org.apache.pinot.\
            spi.data.Schema[\"metricFieldSpecs\"]->java.util.ArrayList[1]->org.apache.pinot.spi.data.MetricFieldSpec[\"dataType\"])";
        assert_eq!(
            in_plain_words(message),
            "It cannot read a value at schema.metricFieldSpecs.1.dataType: Cannot deserialize value of type `DataType` \
             from String \"INTT\"."
        );
        let plain = "Invalid TableConfigs: t. Column Name x defined in Inverted Index Config must be a valid column";
        assert_eq!(in_plain_words(plain), plain);
    }
}
