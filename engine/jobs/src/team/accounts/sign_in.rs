//! The ways to a session: a password, a one-time link, and the word of an identity provider.

use std::{net::IpAddr, num::NonZeroU32, time::Duration};

use chrono::TimeDelta;
use decant_plan::{address::tidy, words};
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter, clock::Clock};

use super::{Account, Accounts, MAX_NAME_LENGTH, TokenKind, password, proper_name};
use crate::{Action, Caller, Channel, Error, Result, Role, vault::digest_of};

pub const SESSION_LIFETIME: TimeDelta = TimeDelta::hours(12);
const INVITATION_LIFETIME: TimeDelta = TimeDelta::days(3);
const FIRST_LINK_LIFETIME: TimeDelta = TimeDelta::hours(1);
const MOST_REMEMBERED: usize = 10_000;

/// Counts attempts for one name from one address, from one address, and for one name.
/// The first runs out soonest, so that one guesser cannot lock the account's owner out.
pub(super) struct Attempts([DefaultKeyedRateLimiter<String>; 3]);

impl Default for Attempts {
    fn default() -> Self {
        Self([(10, 60), (50, 6), (50, 6)].map(|(at_once, seconds_for_another)| {
            let quota = Quota::with_period(Duration::from_secs(seconds_for_another)).zip(NonZeroU32::new(at_once));
            RateLimiter::keyed(quota.map(|(quota, burst)| quota.allow_burst(burst)).expect("no figure is zero"))
        }))
    }
}

impl Attempts {
    pub fn count(&self, name: &str, address: Option<IpAddr>) -> Result<()> {
        let name = String::from_iter(name.chars().take(MAX_NAME_LENGTH)).to_lowercase();
        let address = address.map_or_else(|| name.clone(), |address| address.to_string());
        for (limiter, key) in self.0.iter().zip([format!("{name} {address}"), address, name]) {
            if limiter.len() > MOST_REMEMBERED {
                limiter.retain_recent();
            }
            limiter.check_key(&key).map_err(|later| {
                let wait = words::duration(later.wait_time_from(limiter.clock().now()).as_secs() + 1);
                Error::TooOften(format!("There have been too many attempts. Try again in {wait}."))
            })?;
        }
        Ok(())
    }
}

impl Accounts {
    pub(super) async fn new_session(&self, name: &str) -> Result<String> {
        Ok(self.issue(TokenKind::Session, Some(name), "", Some(SESSION_LIFETIME)).await?.1)
    }

    async fn admit(&self, account: Account, how: &str) -> Result<String> {
        let caller = account.caller(Channel::Browser);
        self.store.note_sign_in(&caller.name).await?;
        self.record(&caller, Action::SignedIn, &caller.name, how).await?;
        self.new_session(&caller.name).await
    }

    /// Returns the session's token.
    pub async fn sign_in(&self, name: &str, password: &str, from: IpAddr) -> Result<String> {
        let name = tidy(name);
        self.attempts.count(name, Some(from))?;
        let is_right = password::matches(password, self.store.password(name).await?).await?;
        match self.store.account(name).await? {
            Some(account) if is_right => return self.admit(account, &format!("With a password, from {from}")).await,
            // An unknown name is not recorded, as it may be a password in the wrong field.
            account => {
                let caller = account
                    .map_or(Caller::system("Decant", Channel::Browser), |account| account.caller(Channel::Browser));
                self.record(&caller, Action::SignInRefused, "", &format!("A wrong name or password, from {from}"))
                    .await?;
            }
        }
        Err(Error::Unidentified("The name or the password is wrong.".to_owned()))
    }

    /// `subject` never changes. The first of `names` that will do becomes the account's name for good.
    /// With no role, the account ends, and its sessions and tokens with it.
    pub async fn sign_in_external(
        &self,
        subject: &str,
        names: &[&str],
        role: Option<Role>,
        from: IpAddr,
    ) -> Result<String> {
        let known = self.store.account_of_subject(subject).await?;
        let Some(role) = role else {
            if let Some(account) = known {
                self.store.remove_external_account(subject).await?;
                let text = "Removed, as none of its groups has a role";
                let caller = account.caller(Channel::Browser);
                self.record(&caller, Action::Account, &caller.name, text).await?;
            }
            return Err(Error::Forbidden("None of your groups has a role in Decant. Ask an admin for one.".to_owned()));
        };
        match known {
            Some(_) => self.store.set_external_role(subject, &role).await?,
            None => {
                for name in names.iter().filter_map(|name| proper_name(name).ok()) {
                    if self.store.insert_account(name, &role, Some(subject)).await? {
                        break;
                    }
                }
            }
        }
        let taken = || Error::Blocked("Your name is taken by another account. Ask an admin to remove that.".to_owned());
        let account = self.store.account_of_subject(subject).await?.ok_or_else(taken)?;
        self.admit(account, &format!("Through the identity provider as {}, from {from}", role.label())).await
    }

    pub async fn sign_out(&self, caller: &Caller, session: &str) -> Result<()> {
        self.store.spend_token(TokenKind::Session, &digest_of(session)).await?;
        self.record(caller, Action::SignedOut, &caller.name, "").await
    }

    /// The token of a one-time link that sets an account's password. It replaces earlier ones.
    pub async fn invite(&self, caller: &Caller, name: &str) -> Result<String> {
        caller.require_admin()?;
        let Account { name, .. } = self.local(name).await?;
        self.store.remove_tokens(TokenKind::Invitation, Some(&name)).await?;
        self.record(caller, Action::Account, &name, &format!("Made a one-time link for {name}")).await?;
        Ok(self.issue(TokenKind::Invitation, Some(&name), "", Some(INVITATION_LIFETIME)).await?.1)
    }

    /// The token of a one-time link that makes the first admin, unless there is one.
    pub async fn invite_first_admin(&self) -> Result<Option<String>> {
        self.store.remove_tokens(TokenKind::Invitation, None).await?;
        if self.has_admin().await? {
            return Ok(None);
        }
        Ok(Some(self.issue(TokenKind::Invitation, None, "", Some(FIRST_LINK_LIFETIME)).await?.1))
    }

    /// The account that a one-time link is for, which is none for the first admin's.
    pub async fn invited(&self, token: &str) -> Result<Option<String>> {
        match self.store.holder(TokenKind::Invitation, &digest_of(token)).await? {
            Some(name) if name.is_some() || !self.has_admin().await? => Ok(name),
            _ => Err(spent()),
        }
    }

    /// `name` counts only for the first admin. Returns the session's token.
    pub async fn accept_invitation(&self, token: &str, name: &str, password: &str, from: IpAddr) -> Result<String> {
        let invited = self.invited(token).await?;
        let name = invited.as_deref().map_or_else(|| proper_name(name), Ok)?;
        if invited.is_none() && self.store.account(name).await?.is_some() {
            return Err(Error::Invalid(format!("An account is called {name} already. Choose another name.")));
        }
        let hash = password::hash(password).await?;
        if !self.store.spend_token(TokenKind::Invitation, &digest_of(token)).await? {
            return Err(spent());
        }
        let account = match &invited {
            Some(name) => self.get(name).await?,
            None => self.add(&Caller::system(name, Channel::Browser), name, &Role::Admin).await?,
        };
        self.store_password(&account.clone().caller(Channel::Browser), &account.name, &hash).await?;
        self.admit(account, &format!("With a one-time link, from {from}")).await
    }
}

fn spent() -> Error {
    Error::NotFound("This link has been used, has expired, or is incomplete. Ask an admin for a new one.".to_owned())
}
