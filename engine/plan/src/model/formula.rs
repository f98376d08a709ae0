//! A transform function, read far enough to know its inputs and to ask it as a query.

const KEYWORDS: [&str; 16] = [
    "AND", "AS", "BETWEEN", "CASE", "ELSE", "END", "FALSE", "IN", "IS", "LIKE", "NOT", "NULL", "OR", "THEN", "TRUE",
    "WHEN",
];
/// A query cannot repeat what these gave.
const UNREPEATABLE: [&str; 5] = ["GROOVY", "NOW", "AGO", "RAND", "SLEEP"];
const OPERATORS: [&str; 15] = ["<=", ">=", "<>", "!=", "(", ")", ",", "+", "-", "*", "/", "%", "<", ">", "="];

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Token {
    Column(String),
    Text(String),
    /// A function's name, a keyword, a number or an operator. It holds no quote and no space.
    Syntax(String),
}

/// Its brackets are balanced, so it stays one expression wherever it is put.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Formula(Vec<Token>);

impl Formula {
    /// `None` unless it is plain SQL that gives the same value every time.
    pub fn parse(text: &str) -> Option<Self> {
        let mut tokens = Vec::new();
        let mut rest = text.trim();
        let mut depth = 0_u32;
        while !rest.is_empty() {
            let (token, after) = next_token(rest, tokens.last())?;
            match &token {
                Token::Syntax(bracket) if bracket == "(" => depth += 1,
                Token::Syntax(bracket) if bracket == ")" => depth = depth.checked_sub(1)?,
                _ => {}
            }
            tokens.push(token);
            rest = after.trim_start();
        }
        (depth == 0 && !tokens.is_empty()).then_some(Self(tokens))
    }

    pub fn tokens(&self) -> &[Token] {
        &self.0
    }

    /// The columns that it reads.
    pub fn inputs(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|token| if let Token::Column(name) = token { Some(name.as_str()) } else { None })
    }
}

/// Whether a transform gives another value each time that it runs.
pub fn varies(text: &str) -> bool {
    let text = text.to_ascii_lowercase().replace(' ', "");
    ["now(", "ago(", "rand(", "random(", "currenttimemillis("].iter().any(|call| text.contains(call))
}

fn next_token<'a>(text: &'a str, previous: Option<&Token>) -> Option<(Token, &'a str)> {
    if text.starts_with('\'') {
        return quoted(text, '\'').map(|(inner, rest)| (Token::Text(inner), rest));
    }
    if text.starts_with('"') {
        return quoted(text, '"').map(|(inner, rest)| (Token::Column(inner), rest));
    }
    if let Some(operator) = OPERATORS.iter().find(|operator| text.starts_with(**operator)) {
        return Some((Token::Syntax((*operator).to_owned()), &text[operator.len()..]));
    }
    let end = text.find(|c: char| !c.is_alphanumeric() && !"_$.".contains(c)).unwrap_or(text.len());
    let (word, rest) = text.split_at(end);
    let upper = word.to_ascii_uppercase();
    let is_function = rest.trim_start().starts_with('(');
    if word.is_empty() || (is_function && UNREPEATABLE.contains(&&*upper)) {
        return None;
    }
    let is_type = matches!(previous, Some(Token::Syntax(word)) if word.eq_ignore_ascii_case("AS"));
    let is_number = word.starts_with(|c: char| c.is_ascii_digit() || c == '.');
    let is_syntax = is_function || is_type || is_number || KEYWORDS.contains(&&*upper);
    Some((if is_syntax { Token::Syntax(word.to_owned()) } else { Token::Column(word.to_owned()) }, rest))
}

/// What stands between the quotes, in which a doubled quote is one, and the rest.
fn quoted(text: &str, quote: char) -> Option<(String, &str)> {
    let mut inner = String::new();
    let mut rest = &text[1..];
    loop {
        let (part, after) = rest.split_once(quote)?;
        inner += part;
        let Some(more) = after.strip_prefix(quote) else { return Some((inner, after)) };
        inner.push(quote);
        rest = more;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn inputs(text: &str) -> Option<Vec<String>> {
        Some(Formula::parse(text)?.inputs().map(str::to_owned).collect())
    }

    #[test]
    fn inputs_are_the_names_that_are_not_functions_keywords_or_text() {
        assert_eq!(inputs("times(amont, 2.5)").unwrap(), ["amont"]);
        assert_eq!(inputs(r#"concat("a ""b", 'it''s c', CAST(d AS STRING))"#).unwrap(), ["a \"b", "d"]);
        assert_eq!(inputs("CASE WHEN e IS NULL THEN 1 ELSE f END").unwrap(), ["e", "f"]);
    }

    #[test]
    fn what_a_query_cannot_repeat_or_would_escape_by_is_refused() {
        for text in ["Groovy({a + 1}, a)", "now()", "a) OR (b", "a; DROP", "'open", "(a", ""] {
            assert_eq!(inputs(text), None, "{text}");
        }
    }
}
