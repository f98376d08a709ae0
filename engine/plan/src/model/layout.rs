//! An ideal state or an external view in flat arrays, which take 4 bytes for a replica.

use std::{collections::HashMap, fmt, sync::Arc};

use schemars::JsonSchema;
use serde::{
    Deserialize, Deserializer, Serialize,
    de::{DeserializeSeed, Error, MapAccess, Visitor},
};

use super::{NameList, NameListBuilder, pool::Pool};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum ReplicaState {
    Online,
    Consuming,
    Offline,
    Error,
}

impl ReplicaState {
    /// Whatever else Helix may say, such as `DROPPED`, serves no query.
    pub fn parse(text: &str) -> Self {
        match text {
            "ONLINE" => Self::Online,
            "CONSUMING" => Self::Consuming,
            "ERROR" => Self::Error,
            _ => Self::Offline,
        }
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Online => "Online",
            Self::Consuming => "Consuming",
            Self::Offline => "Offline",
            Self::Error => "Error",
        }
    }

    pub fn is_up(self) -> bool {
        matches!(self, Self::Online | Self::Consuming)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Replica {
    /// A position in the layout's `servers`.
    pub server: u16,
    pub state: ReplicaState,
}

/// Segments, servers and each segment's replicas are sorted by name.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Layout {
    names: Arc<NameList>,
    servers: Vec<String>,
    places: Arc<Places>,
}

#[derive(Debug, Default, PartialEq)]
struct Places {
    /// Where each segment's replicas end.
    ends: Vec<u32>,
    replicas: Vec<Replica>,
}

impl Places {
    fn of(&self, segment: usize) -> &[Replica] {
        let start = segment.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.replicas[start as usize..self.ends[segment] as usize]
    }
}

impl Layout {
    pub fn names(&self) -> &Arc<NameList> {
        &self.names
    }

    pub fn servers(&self) -> &[String] {
        &self.servers
    }

    pub fn server_position(&self, id: &str) -> Option<u16> {
        self.servers.binary_search_by(|server| server.as_str().cmp(id)).ok().map(|at| at as u16)
    }

    pub fn server(&self, replica: Replica) -> &str {
        &self.servers[usize::from(replica.server)]
    }

    /// The servers that have a replica of a segment, sorted.
    pub fn servers_of(&self, segment: usize) -> impl Iterator<Item = &str> {
        self.replicas(segment).iter().map(|replica| self.server(*replica))
    }

    pub fn replicas(&self, segment: usize) -> &[Replica] {
        self.places.of(segment)
    }
}

/// Makes a layout from segments with their servers, all online.
impl<'a, S: IntoIterator<Item = &'a str>> FromIterator<(&'a str, S)> for Layout {
    fn from_iter<I: IntoIterator<Item = (&'a str, S)>>(segments: I) -> Self {
        let mut builder = LayoutBuilder::default();
        for (name, servers) in segments {
            let servers = servers.into_iter().filter_map(|id| builder.server(id));
            let replicas = Vec::from_iter(servers.map(|server| Replica { server, state: ReplicaState::Online }));
            builder.add(name, &replicas);
        }
        builder.finish()
    }
}

/// Takes segments and servers in any order.
#[derive(Default)]
pub struct LayoutBuilder {
    names: NameListBuilder,
    places: Places,
    /// The number of each server until the end, when they are sorted.
    positions: HashMap<String, u16>,
}

impl LayoutBuilder {
    fn server(&mut self, id: &str) -> Option<u16> {
        if let Some(known) = self.positions.get(id) {
            return Some(*known);
        }
        let next = u16::try_from(self.positions.len()).ok()?;
        self.positions.insert(id.to_owned(), next);
        Some(next)
    }

    /// Reads `{server: state}`, for any number of calls of [`Self::add`].
    pub fn read_replicas<'de, D: Deserializer<'de>>(&mut self, text: D) -> Result<Vec<Replica>, D::Error> {
        Replicas(self).deserialize(text)
    }

    pub fn add(&mut self, segment: &str, replicas: &[Replica]) {
        self.names.push(segment);
        self.places.replicas.extend_from_slice(replicas);
        self.places.ends.push(self.places.replicas.len() as u32);
    }

    pub fn finish(self) -> Layout {
        static POOL: Pool<Places> = Pool::new();
        let Self { names, mut places, positions } = self;
        let names = names.finish();
        if !names.iter().is_sorted() {
            let mut order = Vec::from_iter(0..names.len());
            order.sort_by_key(|at| names.get(*at));
            let mut sorted = Self { positions, ..Self::default() };
            order.into_iter().for_each(|at| sorted.add(names.get(at), places.of(at)));
            return sorted.finish();
        }
        let mut servers = Vec::from_iter(positions);
        servers.sort();
        let mut renumbered = vec![0; servers.len()];
        for (new, (_, old)) in servers.iter().enumerate() {
            renumbered[usize::from(*old)] = new as u16;
        }
        places.replicas.iter_mut().for_each(|replica| replica.server = renumbered[usize::from(replica.server)]);
        for (start, end) in [0].iter().chain(&places.ends).zip(&places.ends) {
            places.replicas[*start as usize..*end as usize].sort_unstable();
        }
        places.ends.shrink_to_fit();
        places.replicas.shrink_to_fit();
        let servers = servers.into_iter().map(|(id, _)| id).collect();
        Layout { places: POOL.share(places, names.len()), names, servers }
    }
}

/// Reads `{segment: {server: state}}`.
impl<'de> Deserialize<'de> for Layout {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(LayoutBuilder::default())
    }
}

impl<'de> Visitor<'de> for LayoutBuilder {
    type Value = Layout;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("segments with their replicas")
    }

    fn visit_unit<E>(self) -> Result<Layout, E> {
        Ok(Layout::default())
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut segments: A) -> Result<Layout, A::Error> {
        let mut name = String::new();
        while segments.next_key_seed(Text(|key: &str| key.clone_into(&mut name)))?.is_some() {
            let replicas = segments.next_value_seed(Replicas(&mut self))?;
            self.add(&name, &replicas);
        }
        Ok(self.finish())
    }
}

struct Replicas<'a>(&'a mut LayoutBuilder);

impl<'de> DeserializeSeed<'de> for Replicas<'_> {
    type Value = Vec<Replica>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for Replicas<'_> {
    type Value = Vec<Replica>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("servers with their states")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut replicas: A) -> Result<Self::Value, A::Error> {
        let mut all = Vec::new();
        while let Some(server) = replicas.next_key_seed(Text(|id: &str| self.0.server(id)))? {
            let server = server.ok_or_else(|| A::Error::custom("too many servers"))?;
            let state = replicas.next_value_seed(Text(ReplicaState::parse))?;
            all.push(Replica { server, state });
        }
        Ok(all)
    }
}

/// Lends a string to a function.
struct Text<F>(F);

impl<'de, T, F: FnOnce(&str) -> T> DeserializeSeed<'de> for Text<F> {
    type Value = T;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<T, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl<T, F: FnOnce(&str) -> T> Visitor<'_> for Text<F> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("text")
    }

    fn visit_str<E>(self, text: &str) -> Result<T, E> {
        Ok(self.0(text))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_order_of_the_text_does_not_matter() {
        let read = |text| serde_json::from_str::<Layout>(text).unwrap();
        let layout = read(r#"{"b\"é": {"s2": "ONLINE", "s1": "ERROR"}, "a": {}, "c": {"s2": "DROPPED"}}"#);
        assert_eq!(layout, read(r#"{"a": {}, "b\"\u00e9": {"s1": "ERROR", "s2": "ONLINE"}, "c": {"s2": "OFFLINE"}}"#));
        assert_eq!(Vec::from_iter(layout.names().iter()), ["a", "b\"é", "c"]);
        let replicas =
            Vec::from_iter(layout.replicas(1).iter().map(|replica| (layout.server(*replica), replica.state)));
        assert_eq!(replicas, [("s1", ReplicaState::Error), ("s2", ReplicaState::Online)]);
        assert_eq!(read("null"), Layout::default());
    }
}
