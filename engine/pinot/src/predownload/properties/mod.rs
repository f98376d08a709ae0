//! A server's properties, as `pinot-admin.sh StartServer -configFileName` and `PinotConfiguration` read them.
//!
//! Pinot fills placeholders in twice. While it reads the file, it does so for a value that begins with `${` and ends
//! with `}`. The others wait until a part of the server asks for them, and then see only that part's own keys.

mod file;
mod placeholders;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, path::Path};

use self::file::Entries;

/// A setting's text, or why Decant cannot know it. That matters only once the setting is needed.
type Value = Result<String, String>;

/// The variables that the server is taken to have.
#[derive(Clone, Default)]
pub struct Environment(pub BTreeMap<String, String>);

impl Environment {
    fn variable(&self, name: &str) -> Value {
        if name.to_ascii_uppercase().starts_with("DECANT_") {
            return Err(format!("{name} is a variable of Decant's own"));
        }
        self.0.get(name).cloned().ok_or_else(|| format!("the variable {name} is not set here"))
    }
}

/// Pinot takes all spellings of a key for the same if they differ only in case, `-` and `_`.
pub(super) fn relaxed(key: &str) -> String {
    key.replace(['-', '_'], "").to_lowercase()
}

#[derive(Clone, Default)]
pub struct Properties {
    /// By the relaxed key, without `prefix`.
    values: BTreeMap<String, Value>,
    /// Empty for the whole. For a part, the start of its keys with a dot.
    prefix: String,
    environment: Environment,
}

impl Properties {
    pub fn read(path: &Path, environment: Environment) -> Result<Self, String> {
        let entries = Entries::read(path, &environment)?;
        let as_read =
            entries.0.iter().map(|(key, values)| (key.clone(), value_as_read(values, &entries, &environment)));
        let mut values = with_relaxed_keys(as_read)?;
        let further_files = further_files(&values, &environment)?;
        take_dynamic_values(&mut values, &environment)?;
        for path in further_files {
            let entries = Entries::read(Path::new(&path), &environment)?.0.into_iter();
            let mut further = entries.map(|(key, values)| (key.replace('-', ""), joined(values))).collect();
            take_dynamic_values(&mut further, &environment)?;
            for (key, value) in with_relaxed_keys(further)? {
                values.entry(key).or_insert(value);
            }
        }
        Ok(Self { values, prefix: String::new(), environment })
    }

    /// A server takes from its cluster's config whatever its own properties lack.
    pub fn with_cluster_config(mut self, config: &BTreeMap<String, String>) -> Self {
        for (key, value) in config {
            let key = key.strip_prefix("pinot.all.").map_or(key.clone(), |rest| format!("pinot.server.{rest}"));
            self.values.entry(relaxed(&key)).or_insert_with(|| Ok(value.clone()));
        }
        self
    }

    /// The keys below `name`, as Pinot hands them to a part of the server.
    pub fn part(&self, name: &str) -> Self {
        let start = relaxed(name) + ".";
        let within = |(key, value): (&String, &Value)| Some((key.strip_prefix(&start)?.to_owned(), value.clone()));
        Self {
            values: self.values.iter().filter_map(within).collect(),
            prefix: format!("{}{name}.", self.prefix),
            environment: self.environment.clone(),
        }
    }

    /// A list has commas between its items. No error quotes a value, which may be a secret.
    pub fn get(&self, key: &str) -> Result<Option<String>, String> {
        let Some(value) = self.values.get(&relaxed(key)) else { return Ok(None) };
        let lookup = |name: &str| match self.values.get(name)? {
            Ok(list) if list.contains(',') => Some(Err(format!("it refers to {name}, which has several values"))),
            single => Some(single.clone()),
        };
        let filled = value.clone().and_then(|text| placeholders::fill_in(&text, &self.environment, &lookup));
        let text = filled.map_err(|why| self.problem(key, &why))?;
        if text.contains("${") {
            let why = "Pinot leaves a placeholder in it as it is written. \
                       Set the whole value in another key, and refer to that as ${key} with nothing around it";
            return Err(self.problem(key, why));
        }
        Ok(Some(Vec::from_iter(items(&text)).join(",")))
    }

    /// For the parts that Pinot turns into a map, where it fills in only a value that is wrapped in placeholders.
    pub fn get_from_map(&self, key: &str) -> Result<Option<String>, String> {
        match self.values.get(&relaxed(key)) {
            Some(Ok(text)) if text.contains("${") && !is_wrapped(text) => {
                Err(self.problem(key, "Pinot fills a placeholder in here only if nothing is around it"))
            }
            _ => self.get(key),
        }
    }

    pub fn problem(&self, key: &str, why: &str) -> String {
        format!("{}{key} cannot be used: {why}.", self.prefix)
    }
}

fn is_wrapped(text: &str) -> bool {
    text.starts_with("${") && text.ends_with('}')
}

/// Pinot trims the items of a list, but not a single value.
fn items(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(move |item| if text.contains(',') { file::trim(item) } else { item })
}

/// The last of a repeated key does not win. Its values make a list.
fn joined(values: impl IntoIterator<Item = Value>) -> Value {
    Ok(values.into_iter().collect::<Result<Vec<_>, _>>()?.join(","))
}

fn value_as_read(values: &[Value], entries: &Entries, environment: &Environment) -> Value {
    match values {
        [Ok(text)] if !is_wrapped(text) => Ok(text.clone()),
        _ => joined(values.iter().map(|value| entries.fill_in(&value.clone()?, environment))),
    }
}

fn with_relaxed_keys(written: impl IntoIterator<Item = (String, Value)>) -> Result<BTreeMap<String, Value>, String> {
    let mut values = BTreeMap::new();
    for (key, value) in written {
        if values.insert(relaxed(&key), value).is_some() {
            return Err(format!("{key} is also set in another spelling, and with both Pinot does not start."));
        }
    }
    Ok(values)
}

/// The files that `config.paths` names, as a key and then as a variable. No other variable sets a key by its name.
fn further_files(values: &BTreeMap<String, Value>, environment: &Environment) -> Result<Vec<String>, String> {
    const KEY: &str = "config.paths";
    let variable = environment.0.iter().find(|(name, _)| name.replace('_', ".").eq_ignore_ascii_case(KEY));
    let lists = values.get(KEY).cloned().into_iter().chain(variable.map(|(_, list)| Ok(list.clone())));
    let paths = joined(lists).map_err(|why| format!("{KEY} cannot be used: {why}."))?;
    let paths = Vec::from_iter(paths.split(',').filter(|path| !path.is_empty()).map(str::to_owned));
    match paths.iter().all(|path| path.starts_with('/')) {
        true => Ok(paths),
        false => Err(format!("Only the server can find a file that {KEY} names. Give its absolute path there.")),
    }
}

/// Each key that `dynamic.env.config` lists holds the name of the variable that has its value.
fn take_dynamic_values(values: &mut BTreeMap<String, Value>, environment: &Environment) -> Result<(), String> {
    const KEY: &str = "dynamic.env.config";
    let is_on = |flag: &String| ["true", "yes", "on", "t", "y"].contains(&flag.to_lowercase().as_str());
    let is_done = values.get("templated").is_some_and(|flag| flag.as_ref().is_ok_and(is_on));
    let Some(listed) = values.get(KEY).filter(|_| !is_done).cloned() else { return Ok(()) };
    for key in items(&listed.map_err(|why| format!("{KEY} cannot be used: {why}."))?) {
        let value = values.get_mut(key).ok_or_else(|| {
            format!(
                "{KEY} lists {key:?}, which Pinot does not find, so it does not start. \
                 List a key that is set, in lower case and without - and _."
            )
        })?;
        // It is not quoted, in case it is the secret itself.
        let unset = |_| format!("{KEY} lists it, and its variable is not set here or is one of Decant's own");
        *value = value.clone().and_then(|name| environment.variable(&name).map_err(unset));
    }
    Ok(())
}
