//! Setting and checking passwords, with Argon2id.

use argon2::{
    Argon2,
    password_hash::{PasswordHasher, PasswordVerifier, phc::PasswordHash},
};
use tokio::sync::Semaphore;

use super::{Accounts, TokenKind};
use crate::{Action, Caller, Error, Result};

pub const SHORTEST_PASSWORD: usize = 12;
const LONGEST_PASSWORD: usize = 256;

/// Each hash takes 19 MB and a core, of which a flood of attempts must not take them all.
async fn in_turn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    static TURNS: Semaphore = Semaphore::const_new(2);
    let turn = TURNS.acquire().await;
    let done = tokio::task::spawn_blocking(move || (work(), drop(turn))).await;
    done.map(|(result, ())| result).map_err(|panic| Error::Store(panic.to_string()))
}

pub(super) async fn hash(password: &str) -> Result<String> {
    if !(SHORTEST_PASSWORD..=LONGEST_PASSWORD).contains(&password.chars().count()) {
        return Err(Error::Invalid(format!(
            "Choose a password of {SHORTEST_PASSWORD} to {LONGEST_PASSWORD} characters."
        )));
    }
    let password = password.to_owned();
    let hashed = in_turn(move || Argon2::default().hash_password(password.as_bytes()).map(|hash| hash.to_string()));
    hashed.await?.map_err(|error| Error::Store(error.to_string()))
}

/// It takes as long without a hash, so that the time does not tell which accounts exist.
pub(super) async fn matches(password: &str, stored: Option<String>) -> Result<bool> {
    let password = String::from_iter(password.chars().take(LONGEST_PASSWORD + 1));
    in_turn(move || match stored.and_then(|text| PasswordHash::new(&text).ok()) {
        Some(hash) => Argon2::default().verify_password(password.as_bytes(), &hash).is_ok(),
        None => {
            _ = Argon2::default().hash_password(password.as_bytes());
            false
        }
    })
    .await
}

impl Accounts {
    /// Ends the account's sessions and one-time links.
    pub(super) async fn store_password(&self, caller: &Caller, name: &str, hash: &str) -> Result<()> {
        self.store.set_password(name, hash).await?;
        for kind in [TokenKind::Session, TokenKind::Invitation] {
            self.store.remove_tokens(kind, Some(name)).await?;
        }
        self.record(caller, Action::Account, name, &format!("Set the password of {name}")).await
    }

    /// For whoever has the data directory: makes `name` an admin, with this password or with a one-time link's token.
    pub async fn appoint_admin(&self, caller: &Caller, name: &str, password: Option<&str>) -> Result<Option<String>> {
        let hash = match password {
            Some(password) => Some(hash(password).await?),
            None => None,
        };
        let account = match self.get(name).await {
            Err(Error::NotFound(_)) => self.add(caller, name, &crate::Role::Admin).await?,
            _ => self.set_role(caller, name, &crate::Role::Admin).await?,
        };
        match hash {
            Some(hash) => self.store_password(caller, &account.name, &hash).await.map(|()| None),
            None => self.invite(caller, &account.name).await.map(Some),
        }
    }

    /// Ends every session of the caller, and returns a new one.
    pub async fn change_password(&self, caller: &Caller, old: &str, new: &str) -> Result<String> {
        let account = self.local(&caller.name).await?;
        let hash = hash(new).await?;
        self.attempts.count(&account.name, None)?;
        if !matches(old, self.store.password(&account.name).await?).await? {
            return Err(Error::Invalid("Your present password is not that. Type it again.".to_owned()));
        }
        self.store_password(caller, &account.name, &hash).await?;
        self.new_session(&account.name).await
    }
}
