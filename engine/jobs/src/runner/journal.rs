//! What a job writes down for its later steps, and for itself after a restart.

use std::{borrow::Cow, marker::PhantomData};

use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{Engine, Error, Result, store::Store};

/// The key of a note, with the type of what it holds. A released key and its format never change.
pub(crate) struct Note<T> {
    key: Cow<'static, str>,
    holds: PhantomData<fn() -> T>,
}

impl<T> Note<T> {
    pub const fn named(key: &'static str) -> Self {
        Self { key: Cow::Borrowed(key), holds: PhantomData }
    }

    /// For a key that is made at run time, such as one for each table.
    pub fn keyed(key: String) -> Self {
        Self { key: Cow::Owned(key), holds: PhantomData }
    }

    pub fn key(&self) -> &str {
        &self.key
    }
}

impl<T: Serialize> Note<T> {
    /// The note as a job can be begun with.
    pub fn holding(&self, value: &T) -> Result<(String, Value)> {
        Ok((self.key.to_string(), serde_json::to_value(value)?))
    }
}

/// The notes of one job.
pub(crate) struct Journal {
    store: Store,
    job_id: String,
}

impl Engine {
    pub(crate) fn journal(&self, job_id: &str) -> Journal {
        Journal { store: self.store.clone(), job_id: job_id.to_owned() }
    }
}

impl Journal {
    /// It is on disk when this returns. It is stored in the clear, so it must hold no secret.
    pub async fn write<T: Serialize>(&self, note: &Note<T>, value: &T) -> Result<()> {
        self.store.write_note(&self.job_id, note.key(), serde_json::to_string(value)?).await
    }

    pub async fn read<T: DeserializeOwned>(&self, note: &Note<T>) -> Result<Option<T>> {
        self.store.note(&self.job_id, note.key()).await
    }

    /// For a collection that grows with a table. It stores only what is new, and `gathered` gives the whole.
    pub async fn append<T: Serialize>(&self, note: &Note<T>, more: &T) -> Result<()> {
        self.store.append_to_note(&self.job_id, note.key(), serde_json::to_string(more)?).await
    }

    /// In a map, a later entry takes the place of an earlier one.
    pub async fn gathered<T>(&self, note: &Note<T>) -> Result<T>
    where
        T: DeserializeOwned + Default + IntoIterator + Extend<T::Item>,
    {
        let mut whole = T::default();
        for part in self.store.note_parts(&self.job_id, note.key()).await? {
            whole.extend(serde_json::from_str::<T>(&part)?);
        }
        Ok(whole)
    }

    /// For a note that an earlier step has written, and without which the job cannot go on.
    pub async fn require<T: DeserializeOwned>(&self, note: &Note<T>) -> Result<T> {
        self.read(note).await?.ok_or_else(|| Error::Store(format!("the job has lost its note “{}”", note.key())))
    }

    pub async fn forget<T>(&self, note: &Note<T>) -> Result<()> {
        self.store.forget_note(&self.job_id, note.key()).await
    }
}
