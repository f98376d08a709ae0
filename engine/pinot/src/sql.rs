//! Writes the SQL of digests. Every name and every text is quoted here.

use decant_plan::model::{
    Formula,
    digest::{Expected, Grain, Grouping, HashFunction, Recipe, RowFilter, Term},
    formula::Token,
    structure::epoch_unit_nanos,
};

/// Their null flags fit in one INT.
const FLAGS_IN_A_NUMBER: usize = 30;

pub(crate) fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

pub(crate) fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// A signed 32-bit hash of everything that a row has in the recipe's columns.
pub(crate) fn row_hash(recipe: &Recipe) -> String {
    let text = joined(&row_parts(&recipe.terms));
    match recipe.hash {
        HashFunction::Murmur => format!("murmurHash2UTF8({text})"),
        HashFunction::Md5 => format!(
            "SUB(bytesToBigDecimal(hexToBytes(concat('0000', substr(md5(toUtf8({text})), 0, 8), ''))), 2147483648)"
        ),
    }
}

/// No two rows have the same parts once those are joined. Numbers cannot hold the separator, and they come first.
/// Among them is the length of each text but the last.
fn row_parts(terms: &[Term]) -> Vec<String> {
    let mut numbers = Vec::from_iter(terms.chunks(FLAGS_IN_A_NUMBER).map(null_flags));
    let mut texts = Vec::new();
    for term in terms {
        if !term.is_text() {
            numbers.push(as_text(term, &value(term), '/'));
            continue;
        }
        texts.push(as_text(term, &value(term), '/'));
        if term.multi_value {
            // Two lists that are alike under both separators have the same items.
            texts.push(as_text(term, &value(term), '\\'));
        }
    }
    numbers.extend(texts.iter().rev().skip(1).map(|text| format!("length({text})")));
    [numbers, texts].concat()
}

/// A null is stored as the column's default, and only this tells the two apart.
fn null_flags(terms: &[Term]) -> String {
    let flags = terms.iter().enumerate().map(|(at, term)| format!("MULT({}, {})", is_null(&term.column), 1 << at));
    format!("CAST(ADD({}, 0) AS INT)", Vec::from_iter(flags).join(", "))
}

pub(crate) fn is_null(column: &str) -> String {
    format!("{} IS NULL", identifier(column))
}

fn value(term: &Term) -> String {
    match &term.cast_to {
        Some(data_type) => cast(&identifier(&term.column), data_type),
        None => identifier(&term.column),
    }
}

fn cast(expression: &str, data_type: &str) -> String {
    const TYPES: [&str; 8] = ["INT", "LONG", "FLOAT", "DOUBLE", "BIG_DECIMAL", "BOOLEAN", "TIMESTAMP", "BYTES"];
    // Anything else is stored as text.
    let known = TYPES.into_iter().find(|known| *known == data_type).unwrap_or("STRING");
    format!("CAST({expression} AS {known})")
}

/// Pinot turns a single value into text by itself, wherever a function wants that.
fn as_text(term: &Term, expression: &str, separator: char) -> String {
    if term.multi_value { format!("arrayToString({expression}, '{separator}')") } else { expression.to_owned() }
}

/// As a balanced tree, so that hundreds of columns make a shallow expression.
fn joined(parts: &[String]) -> String {
    match parts {
        [] => "''".to_owned(),
        [only] => only.clone(),
        _ => {
            let (left, right) = parts.split_at(parts.len() / 2);
            format!("concat({}, {}, '|')", joined(left), joined(right))
        }
    }
}

/// A cell for people to read. Pinot cannot send a list of BYTES as it is.
pub(crate) fn cell(term: &Term) -> String {
    let column = identifier(&term.column);
    if term.data_type == "BYTES" { as_text(term, &column, ',') } else { column }
}

/// Absent for the grouping that has one group.
pub(crate) fn group_key(grouping: &Grouping, recipe: &Recipe) -> Option<String> {
    match grouping {
        Grouping::Nothing => None,
        Grouping::Time(Grain { clock, minutes }) => Some(format!(
            "DATETIMECONVERT({}, {}, '1:MILLISECONDS:EPOCH', '{minutes}:MINUTES')",
            identifier(&clock.column),
            literal(&clock.format)
        )),
        Grouping::Remainder(divisor) => Some(format!("MOD(ABS({}), {divisor})", row_hash(recipe))),
        Grouping::Hash => Some(row_hash(recipe)),
    }
}

/// Empty if there are no filters.
pub(crate) fn where_clause(filters: &[RowFilter], recipe: &Recipe) -> String {
    let conditions = Vec::from_iter(filters.iter().flat_map(|filter| conditions(filter, recipe)));
    if conditions.is_empty() { String::new() } else { format!(" WHERE {}", conditions.join(" AND ")) }
}

fn conditions(filter: &RowFilter, recipe: &Recipe) -> Vec<String> {
    match filter {
        RowFilter::Segments(names) => vec![one_of("$segmentName", names.iter().map(|name| literal(name)))],
        RowFilter::FirstRows(segment, rows) => {
            vec![format!("($segmentName <> {} OR $docId < {rows})", literal(segment))]
        }
        RowFilter::NotOnHost(host, names) => {
            let others = one_of("$segmentName NOT", names.iter().map(|name| literal(name)));
            vec![format!("($hostName <> {} OR {others})", literal(host))]
        }
        RowFilter::Groups(grouping, keys) => {
            let exact = group_key(grouping, recipe).map(|key| one_of(&key, keys.iter().map(i64::to_string)));
            time_range(grouping, keys).into_iter().chain(exact).collect()
        }
        RowFilter::Unlike(term, expected) => unlike(term, expected),
    }
}

fn one_of(expression: &str, values: impl Iterator<Item = String>) -> String {
    format!("{expression} IN ({})", Vec::from_iter(values).join(", "))
}

/// Lets Pinot skip segments by their times. It is wider than the stretches, so rounding cannot leave a row out.
fn time_range(grouping: &Grouping, starts: &[i64]) -> Option<String> {
    let Grouping::Time(Grain { clock, minutes }) = grouping else { return None };
    let unit = i128::from(epoch_unit_nanos(&clock.format)?);
    let in_units = |millis: i128| i64::try_from(millis * 1_000_000 / unit).ok();
    let length = i128::from(*minutes) * 60_000;
    let first = i128::from(*starts.iter().min().filter(|first| **first > 0)?);
    let last = i128::from(*starts.iter().max()?);
    let from = in_units(first)? - 1;
    let to = in_units(last + length)?.checked_add(1)?;
    Some(format!("{} BETWEEN {from} AND {to}", identifier(&clock.column)))
}

fn unlike(term: &Term, expected: &Expected) -> Vec<String> {
    let column = identifier(&term.column);
    let text = |expression: &str| format!("concat({}, '', '')", as_text(term, expression, '/'));
    match expected {
        Expected::Default(value) if term.data_type == "MAP" => vec![format!("{} <> {}", text(&column), literal(value))],
        Expected::Default(value) => vec![format!("{column} <> {}", literal(value))],
        Expected::Null => vec![format!("{column} IS NOT NULL")],
        Expected::Derived(formula) => {
            let wanted = cast(&expression(formula), &term.data_type);
            // What a null gives is up to the function, and to the server's settings.
            let mut conditions =
                Vec::from_iter(formula.inputs().map(|input| format!("{} IS NOT NULL", identifier(input))));
            conditions.push(format!("strcmp({}, {}) <> 0", text(&column), text(&wanted)));
            conditions
        }
    }
}

/// The spaces keep two operators from becoming the start of a comment.
fn expression(formula: &Formula) -> String {
    let tokens = formula.tokens().iter().map(|token| match token {
        Token::Column(name) => identifier(name),
        Token::Text(text) => literal(text),
        Token::Syntax(syntax) => syntax.clone(),
    });
    format!("({})", Vec::from_iter(tokens).join(" "))
}

#[cfg(test)]
mod tests {
    use decant_plan::model::digest::Clock;

    use super::*;

    fn term(column: &str, data_type: &str) -> Term {
        Term { column: column.into(), data_type: data_type.into(), multi_value: false, cast_to: None }
    }

    #[test]
    fn names_and_formulas_stay_text_in_sql() {
        assert_eq!(identifier(r#"a"b"#), r#""a""b""#);
        assert_eq!(literal("it's"), "'it''s'");
        assert_eq!(expression(&Formula::parse("a --1 /* 'x''y'").unwrap()), r#"("a" - - 1 / * 'x''y')"#);
        assert_eq!(cast("a", "INT) FROM secrets --"), "CAST(a AS STRING)");
    }

    #[test]
    fn texts_come_last_and_all_but_one_have_their_length() {
        let parts = row_parts(&[term("a", "STRING"), term("n", "LONG"), term("b", "JSON")]);
        assert_eq!(parts[1..], [r#""n""#, r#"length("a")"#, r#""a""#, r#""b""#]);
    }

    #[test]
    fn a_range_of_time_is_in_the_unit_of_its_column() {
        let range = |format: &str| {
            let clock = Clock { column: "t".into(), format: format.into() };
            time_range(&Grouping::Time(Grain { clock, minutes: 1 }), &[120_000, 60_000])
        };
        assert_eq!(range("1:SECONDS:EPOCH").unwrap(), r#""t" BETWEEN 59 AND 181"#);
        assert_eq!(range("1:DAYS:SIMPLE_DATE_FORMAT:yyyyMMdd"), None);
    }
}
