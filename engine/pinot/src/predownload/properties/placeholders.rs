//! Fills in `${key}`, `${key:-default}` and `${env:NAME}`, as commons-configuration2 does.

use super::{Environment, Value};

/// It also ends a value that refers to itself.
const MOST_PLACEHOLDERS: usize = 100;

/// A key that `lookup` lacks stays as it is written, since Pinot may fill it in later.
pub(super) fn fill_in(text: &str, environment: &Environment, lookup: &dyn Fn(&str) -> Option<Value>) -> Value {
    Filler { environment, lookup, placeholders: 0 }.fill_in(text)
}

struct Filler<'a> {
    environment: &'a Environment,
    lookup: &'a dyn Fn(&str) -> Option<Value>,
    placeholders: usize,
}

impl Filler<'_> {
    fn fill_in(&mut self, mut text: &str) -> Value {
        let mut filled = String::new();
        while let Some((before, rest)) = text.split_once("${")
            && let Some((inside, after)) = rest.split_once('}')
        {
            if before.ends_with('$') {
                return Err("it has an escaped placeholder, which Pinot may yet fill in".to_owned());
            }
            filled += before;
            filled += &self.replacement(inside)?;
            text = after;
        }
        Ok(filled + text)
    }

    fn replacement(&mut self, inside: &str) -> Value {
        self.placeholders += 1;
        if self.placeholders > MOST_PLACEHOLDERS {
            return Err(format!("it refers to itself, or has more than {MOST_PLACEHOLDERS} placeholders"));
        }
        let (name, default) = inside.split_once(":-").map_or((inside, None), |(name, default)| (name, Some(default)));
        let found = match name.split_once(':') {
            // No default is taken here, as the variable may be set in the server's container alone.
            Some(("env", variable)) => Some(self.environment.variable(variable)?),
            Some((kind, _)) => return Err(format!("only the server can fill in ${{{kind}:…}}")),
            None => (self.lookup)(name).transpose()?,
        };
        match found.as_deref().or(default) {
            Some(value) => self.fill_in(value),
            None => Ok(format!("${{{inside}}}")),
        }
    }
}
