//! The people who may use the console. It needs only the store, so commands can use it beside a running console.

mod password;
mod sign_in;
#[cfg(test)]
mod tests;
mod tokens;

use decant_plan::{Time, address::tidy};
pub use password::SHORTEST_PASSWORD;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
pub use sign_in::SESSION_LIFETIME;
pub use tokens::ApiToken;
pub(crate) use tokens::TokenKind;

use crate::{Action, Caller, Changes, Channel, Error, Result, Role, Topic, store::Store, team::audit::NO_CLUSTER};

const MAX_NAME_LENGTH: usize = 80;
/// The audit log has these for what no account did.
const RESERVED_NAMES: [&str; 4] = ["local", "routine", "pinot", "decant"];

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Account {
    pub name: String,
    pub role: Role,
    /// It signs in through the identity provider, which also decides its role.
    pub external: bool,
    pub created_at: Time,
    pub signed_in_at: Option<Time>,
}

impl Account {
    fn caller(self, door: Channel) -> Caller {
        Caller { name: self.name, door, role: self.role }
    }
}

pub struct Accounts {
    store: Store,
    changes: Changes,
    attempts: sign_in::Attempts,
}

/// ASCII only, so that nobody can pass for somebody else with letters that look alike.
fn proper_name(typed: &str) -> Result<&str> {
    let name = tidy(typed);
    let plain = name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "._@+-".contains(c));
    if !plain || name.len() > MAX_NAME_LENGTH {
        return Err(Error::Invalid(format!(
            "Name the account with up to {MAX_NAME_LENGTH} letters, digits and . _ @ + -, starting with a letter or digit."
        )));
    }
    match RESERVED_NAMES.iter().any(|reserved| reserved.eq_ignore_ascii_case(name)) {
        true => Err(Error::Invalid(format!("Decant uses the name {name} itself. Choose another."))),
        false => Ok(name),
    }
}

impl Accounts {
    pub(crate) fn new(store: Store, changes: Changes) -> Self {
        Self { store, changes, attempts: Default::default() }
    }

    pub async fn any(&self) -> Result<bool> {
        self.store.has_accounts().await
    }

    pub async fn list(&self, caller: &Caller) -> Result<Vec<Account>> {
        caller.require_admin()?;
        self.store.accounts().await
    }

    pub async fn get(&self, name: &str) -> Result<Account> {
        let found = self.store.account(tidy(name)).await?;
        found.ok_or_else(|| Error::NotFound(format!("There is no account {name:?}.")))
    }

    async fn has_admin(&self) -> Result<bool> {
        Ok(self.store.accounts().await?.iter().any(|account| account.role == Role::Admin))
    }

    async fn record(&self, caller: &Caller, action: Action, name: &str, text: &str) -> Result<()> {
        if matches!(action, Action::Account | Action::Token) {
            self.changes.announce(Topic::Accounts);
        }
        self.store.audit(caller, action, NO_CLUSTER, name, text).await
    }

    /// It cannot sign in until its password is set.
    pub async fn add(&self, caller: &Caller, name: &str, role: &Role) -> Result<Account> {
        caller.require_admin()?;
        let name = proper_name(name)?;
        if *role != Role::Admin && !self.any().await? {
            return Err(Error::Invalid("The first account turns sign-in on, so make it an admin.".to_owned()));
        }
        if !self.store.insert_account(name, role, None).await? {
            return Err(Error::Invalid(format!("An account is called {name} already. Choose another name.")));
        }
        self.record(caller, Action::Account, name, &format!("Added {name} as {}", role.label())).await?;
        self.get(name).await
    }

    pub async fn set_role(&self, caller: &Caller, name: &str, role: &Role) -> Result<Account> {
        caller.require_admin()?;
        let Account { name, .. } = self.local(name).await?;
        if !self.store.set_role_unless_last_admin(&name, role).await? {
            return Err(last_admin(&name));
        }
        self.record(caller, Action::Account, &name, &format!("Made {name} {}", role.label())).await?;
        self.get(&name).await
    }

    /// Its sessions and tokens end with it.
    pub async fn remove(&self, caller: &Caller, name: &str) -> Result<()> {
        caller.require_admin()?;
        let Account { name, .. } = self.get(name).await?;
        if !self.store.remove_account_unless_last_admin(&name).await? {
            return Err(last_admin(&name));
        }
        self.record(caller, Action::Account, &name, &format!("Removed {name}")).await
    }

    async fn local(&self, name: &str) -> Result<Account> {
        match self.get(name).await? {
            Account { external: true, name, .. } => Err(Error::Blocked(format!(
                "{name} signs in through the identity provider, so change its password and groups there."
            ))),
            account => Ok(account),
        }
    }
}

fn last_admin(name: &str) -> Error {
    Error::Blocked(format!("{name} is the only admin. Make another one first."))
}
