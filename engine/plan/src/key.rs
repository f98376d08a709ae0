//! The names under which a job's steps and remedies are stored and asked for.

use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

/// An enum whose variants carry nothing, or one text. Serde's name of a variant is its key, such as `pin`.
/// The text follows after a colon, as in `enable:Server_a_8098`. Released keys never change.
pub trait Key: Serialize {
    fn text(&self) -> String {
        match json!(self) {
            Value::String(name) => name,
            Value::Object(variant) => {
                variant.iter().map(|(name, data)| format!("{name}:{}", data.as_str().unwrap_or_default())).collect()
            }
            other => other.to_string(),
        }
    }
}

impl<K: Key + ?Sized> Key for &K {}

pub fn parse<K: Key + DeserializeOwned>(text: &str) -> Option<K> {
    let variant = match text.split_once(':') {
        Some((name, data)) => json!({name: data}),
        None => json!(text),
    };
    serde_json::from_value(variant).ok()
}

/// The remedies of an operation that offers none.
#[derive(Debug, Clone, Copy, Serialize, serde::Deserialize)]
pub enum NoRemedy {}

impl Key for NoRemedy {}

/// The steps of an operation that only verifies.
#[derive(Debug, Clone, Copy, Serialize, serde::Deserialize)]
pub enum NoStep {}

impl Key for NoStep {}

#[cfg(test)]
mod tests {
    use serde::Deserialize;

    use super::*;

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    #[serde(rename_all = "kebab-case")]
    enum Remedy {
        SkipCheck,
        Enable(String),
    }

    impl Key for Remedy {}

    #[test]
    fn a_key_reads_back_as_its_variant() {
        for (remedy, text) in [(Remedy::SkipCheck, "skip-check"), (Remedy::Enable("a:1".to_owned()), "enable:a:1")] {
            assert_eq!(remedy.text(), text);
            assert_eq!(parse(text), Some(remedy));
        }
        for unknown in ["", "enable", "skip-check:a", "other"] {
            assert_eq!(parse::<Remedy>(unknown), None);
        }
    }
}
