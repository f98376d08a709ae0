//! Hides the credentials in table configs and error texts, and puts them back after an edit.

mod text;

use serde_json::Value;
pub use text::mask_text;

pub const MASK: &str = "••••••";

/// Whether a setting of this name holds a secret. Case and separators are ignored.
pub fn is_secret_key(key: &str) -> bool {
    const ANYWHERE: [&str; 15] = [
        "accesskey",
        "accountkey",
        "apikey",
        "authorization",
        "connectionstring",
        "credential",
        "jaasconfig",
        "jsonkey",
        "keytab",
        "passphrase",
        "passwd",
        "password",
        "privatekey",
        "secret",
        "token",
    ];
    const AT_END: [&str; 6] = ["clientkey", "cookie", "keystorekey", "pwd", "signature", "userinfo"];
    let plain: String = key.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect();
    plain == "sig" || ANYWHERE.iter().any(|word| plain.contains(word)) || AT_END.iter().any(|end| plain.ends_with(end))
}

/// A copy of `value` with the same shape and no secrets.
pub fn mask(value: &Value) -> Value {
    mask_under(value, false)
}

fn mask_under(value: &Value, secret: bool) -> Value {
    match value {
        Value::Object(fields) => {
            fields.iter().map(|(key, field)| (key.clone(), mask_under(field, secret || is_secret_key(key)))).collect()
        }
        Value::Array(items) => items.iter().map(|item| mask_under(item, secret)).collect(),
        Value::String(text) if secret => mask_whole(text).into(),
        Value::Number(_) if secret => MASK.into(),
        Value::String(text) => match embedded_json(text) {
            Some(inner) => Some(mask(&inner)).filter(|masked| *masked != inner).map_or(value.clone(), as_text),
            None => mask_text(text).into(),
        },
        _ => value.clone(),
    }
}

/// `${NAME}` only says where the secret is, so it stays readable. Its default does not.
fn mask_whole(text: &str) -> String {
    let placeholder = text.strip_prefix("${").and_then(|rest| rest.strip_suffix('}'));
    let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c));
    match placeholder.map(|inside| inside.split_once(':').ok_or(inside)) {
        Some(Err(name)) if is_name(name) => text.to_owned(),
        Some(Ok((name, _))) if is_name(name) => format!("${{{name}:{MASK}}}"),
        _ if text.is_empty() => String::new(),
        _ => MASK.to_owned(),
    }
}

fn embedded_json(text: &str) -> Option<Value> {
    text.trim_start().starts_with(['{', '[']).then(|| serde_json::from_str(text).ok())?
}

fn as_text(value: Value) -> Value {
    value.to_string().into()
}

/// Replaces each mask in `edited` by the secret at the same path in `real`. Masks with no such secret stay.
pub fn unmask(edited: &Value, real: &Value) -> Value {
    fill(edited, real, &mask(real))
}

/// Where `items[at]` is in the saved list. Going by position alone would give one stream another's password.
fn counterpart(items: &[Value], at: usize, real: &Value) -> Option<usize> {
    fn identity(item: &Value) -> Option<&Value> {
        item.as_object()?.iter().find(|(key, _)| *key == "name" || key.ends_with(".topic.name")).map(|(_, name)| name)
    }
    let saved = real.as_array()?;
    let is_same = |other: &Value| identity(other) == identity(&items[at]);
    let renamed = || saved.len() == items.len() && items.iter().all(|item| identity(item) != identity(&saved[at]));
    let in_place = saved.get(at).is_some_and(is_same).then_some(at);
    in_place.or_else(|| saved.iter().position(is_same)).or_else(|| renamed().then_some(at))
}

fn fill(edited: &Value, real: &Value, shown: &Value) -> Value {
    match edited {
        Value::Object(fields) => {
            fields.iter().map(|(key, field)| (key.clone(), fill(field, &real[key], &shown[key]))).collect()
        }
        Value::Array(items) => {
            let filled = |(at, item)| {
                counterpart(items, at, real).map_or(Value::clone(item), |at| fill(item, &real[at], &shown[at]))
            };
            items.iter().enumerate().map(filled).collect()
        }
        Value::String(_) if edited == shown => real.clone(),
        Value::String(text) if text.contains(MASK) => {
            let both = embedded_json(text).zip(real.as_str().and_then(embedded_json));
            both.map_or(edited.clone(), |(edited, real)| as_text(unmask(&edited, &real)))
        }
        _ => edited.clone(),
    }
}

/// The paths at which `value` still holds a mask.
pub fn masked_paths(value: &Value) -> Vec<String> {
    let leaves = crate::diff::leaves(value).into_iter();
    leaves.filter(|(_, leaf)| leaf.to_string().contains(MASK)).map(|(path, _)| path).collect()
}

/// The settings of `value` that masking changes, with their paths.
pub(crate) fn hidden(value: &Value) -> impl Iterator<Item = (String, &Value)> {
    let shown: Vec<Value> = crate::diff::leaves(&mask(value)).into_iter().map(|(_, leaf)| leaf.clone()).collect();
    crate::diff::leaves(value).into_iter().zip(shown).filter(|(real, shown)| real.1 != shown).map(|(real, _)| real)
}

/// Masks a reply to a request that carried `sent`. Pinot quotes values in errors, often without their keys.
pub fn mask_reply(reply: &str, sent: &Value) -> String {
    const SHORTEST_RECOGNISABLE: usize = 4;
    let secrets =
        hidden(sent).filter_map(|(_, secret)| secret.as_str()).filter(|secret| secret.len() >= SHORTEST_RECOGNISABLE);
    mask_text(&secrets.fold(reply.to_owned(), |text, secret| text.replace(secret, MASK)))
}

#[cfg(test)]
mod tests;
