//! Sign-in through an OpenID Connect provider: the authorization code flow, with PKCE.

#[cfg(test)]
mod tests;

use std::{error::Error as StdError, net::IpAddr, sync::Arc, time::Duration};

use axum::{
    Extension,
    extract::Query,
    http::{HeaderMap, Method, header},
    response::{AppendHeaders, IntoResponse, Redirect, Response},
    routing::get,
};
use decant_app::{Console, Peer, Routes, Rule, cookies, paths};
use decant_jobs::{Error, Role, now};
use decant_plan::{Time, address::tidy, picture};
use openidconnect::{
    AdditionalClaims, AuthorizationCode, ClientId, ClientSecret, CsrfToken, DiscoveryError, EndpointMaybeSet,
    EndpointNotSet, EndpointSet, HttpRequest, HttpResponse, IdToken, IssuerUrl, Nonce, OAuth2TokenResponse,
    PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, Scope, TokenResponse, UserInfoClaims,
    core::{
        CoreAuthenticationFlow, CoreClient, CoreGenderClaim, CoreJweContentEncryptionAlgorithm,
        CoreJwsSigningAlgorithm, CoreProviderMetadata,
    },
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{outbound, settings::Oidc};

const CALLBACK: &str = "/sign-in/callback";
const ATTEMPT_COOKIE: &str = "decant_sign_in";
const ATTEMPT_SECONDS: i64 = 600;

type Client =
    CoreClient<EndpointSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointMaybeSet, EndpointMaybeSet>;
type Token = IdToken<OtherClaims, CoreGenderClaim, CoreJweContentEncryptionAlgorithm, CoreJwsSigningAlgorithm>;
type Configured = Option<Arc<Provider>>;

pub struct Provider {
    settings: Oidc,
    http: reqwest::Client,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct OtherClaims(Map<String, Value>);

impl AdditionalClaims for OtherClaims {}

/// The browser carries it, sealed, to the provider and back.
#[derive(Serialize, Deserialize)]
struct Attempt {
    state: CsrfToken,
    nonce: Nonce,
    verifier: PkceCodeVerifier,
    next: String,
    began: Time,
}

pub fn routes(routes: Routes, provider: Option<Provider>) -> Routes {
    let provider: Extension<Configured> = Extension(provider.map(Arc::new));
    routes.add(Method::GET, paths::PROVIDER, Rule::Anybody, get(leave).layer(provider.clone())).add(
        Method::GET,
        CALLBACK,
        Rule::Anybody,
        get(come_back).layer(provider),
    )
}

fn configured(provider: &Configured) -> Result<&Provider, Error> {
    provider.as_deref().ok_or_else(|| Error::NotFound("No identity provider is set up.".to_owned()))
}

fn redirect(to: &str, cookies: impl IntoIterator<Item = String>) -> Response {
    (AppendHeaders(cookies.into_iter().map(|cookie| (header::SET_COOKIE, cookie))), Redirect::to(to)).into_response()
}

fn back_to_sign_in(console: &Console, error: &Error) -> Response {
    tracing::warn!("A sign-in through the identity provider failed. {error}");
    redirect(&paths::at(paths::SIGN_IN), [console.problem_cookie(&error.to_string())])
}

async fn leave(
    Extension(console): Extension<Console>,
    Extension(provider): Extension<Configured>,
    Query(query): Query<picture::Query>,
) -> Response {
    let begun = async {
        let next = paths::own_or_start(query.text("next").unwrap_or_default());
        let (url, attempt) = configured(&provider)?.begin(&console, next).await?;
        Ok(redirect(&url, [console.cookie(ATTEMPT_COOKIE, &console.engine.seal(&attempt)?, ATTEMPT_SECONDS)]))
    };
    begun.await.unwrap_or_else(|error| back_to_sign_in(&console, &error))
}

async fn come_back(
    Extension(console): Extension<Console>,
    Extension(provider): Extension<Configured>,
    Extension(Peer(peer)): Extension<Peer>,
    Query(query): Query<picture::Query>,
    headers: HeaderMap,
) -> Response {
    let finished = async {
        let attempt =
            cookies::read(&headers, ATTEMPT_COOKIE).and_then(|sealed| console.engine.unseal::<Attempt>(&sealed));
        let attempt = attempt
            .filter(|attempt| query.exact("state") == Some(attempt.state.secret()))
            .filter(|attempt| (now() - attempt.began).num_seconds() < ATTEMPT_SECONDS)
            .ok_or_else(|| {
                Error::Invalid(format!(
                    "This sign-in is too old, or did not begin at {}. Try again.",
                    console.base_url()
                ))
            })?;
        let code = query.exact("code").ok_or_else(|| {
            let why = String::from_iter(query.text("error").unwrap_or("no reason").chars().take(60));
            Error::Forbidden(format!("The identity provider did not sign you in ({why})."))
        })?;
        let next = attempt.next.clone();
        let session = configured(&provider)?.finish(&console, attempt, code, peer).await?;
        Ok(redirect(&next, [console.session_cookie(&session), console.cookie(ATTEMPT_COOKIE, "", 0)]))
    };
    finished.await.unwrap_or_else(|error| back_to_sign_in(&console, &error))
}

/// For `map_err`. It never quotes a reply, which may hold tokens.
fn failed<E: StdError>(what: &str) -> impl Fn(E) -> Error {
    move |error| Error::Failed(format!("{what}: {error}. An admin should check the oidc settings."))
}

impl Provider {
    pub fn new(mut settings: Oidc) -> Result<Self, String> {
        settings.issuer = tidy(&settings.issuer).to_owned();
        let is_safe = settings.issuer.starts_with("https://") || outbound::leads_to_loopback(&settings.issuer);
        if !is_safe || IssuerUrl::new(settings.issuer.clone()).is_err() {
            return Err("Give the issuer as an https:// URL.".to_owned());
        }
        if settings.client_id.trim().is_empty() || settings.roles.is_empty() {
            return Err("Give the client_id, and the role of at least one group, such as roles = { ops = \"admin\" }."
                .to_owned());
        }
        if settings.scopes.is_empty() {
            settings.scopes = vec!["profile".to_owned(), "email".to_owned()];
        }
        let http = outbound::client(&settings.issuer, outbound::AGENT, Duration::from_secs(15));
        Ok(Self { http: http.map_err(|error| outbound::cause(&error))?, settings })
    }

    pub fn name(&self) -> &str {
        self.settings.name.as_deref().unwrap_or("your identity provider")
    }

    fn transport(
        &self,
    ) -> impl Fn(HttpRequest) -> futures::future::BoxFuture<'static, reqwest::Result<HttpResponse>> + use<> {
        let http = self.http.clone();
        move |request| {
            let http = http.clone();
            Box::pin(async move {
                let answer = http.execute(request.try_into()?).await?;
                let mut response = HttpResponse::default();
                (*response.status_mut(), *response.headers_mut()) = (answer.status(), answer.headers().clone());
                *response.body_mut() = answer.bytes().await?.into();
                Ok(response)
            })
        }
    }

    /// Asks each time, so that the console starts while the provider is down, and new keys work at once.
    async fn client(&self, console: &Console) -> Result<Client, Error> {
        let Oidc { issuer, client_id, client_secret, .. } = &self.settings;
        let http = self.transport();
        let url = |issuer: String| IssuerUrl::new(issuer).map_err(failed("The issuer is no URL"));
        let discovered = match CoreProviderMetadata::discover_async(url(issuer.clone())?, &http).await {
            // The issuer must match to the letter, and some end in a slash.
            Err(DiscoveryError::Validation(_)) => {
                let other = issuer.strip_suffix('/').map_or_else(|| format!("{issuer}/"), str::to_owned);
                CoreProviderMetadata::discover_async(url(other)?, &http).await
            }
            first => first,
        };
        let metadata = discovered.map_err(|error| {
            Error::Failed(format!(
                "The identity provider cannot be asked: {}. Try again, or use a local account.",
                outbound::cause(&error)
            ))
        })?;
        let callback =
            RedirectUrl::new(console.url(&paths::at(CALLBACK))).map_err(failed("The public URL is no URL"))?;
        let id = ClientId::new(client_id.trim().to_owned());
        let secret = client_secret.clone().map(ClientSecret::new);
        Ok(CoreClient::from_provider_metadata(metadata, id, secret).set_redirect_uri(callback))
    }

    async fn begin(&self, console: &Console, next: String) -> Result<(String, Attempt), Error> {
        let client = self.client(console).await?;
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let scopes = self.settings.scopes.iter().filter(|scope| *scope != "openid").cloned().map(Scope::new);
        let request =
            client.authorize_url(CoreAuthenticationFlow::AuthorizationCode, CsrfToken::new_random, Nonce::new_random);
        let (url, state, nonce) = request.add_scopes(scopes).set_pkce_challenge(challenge).url();
        Ok((url.into(), Attempt { state, nonce, verifier, next, began: now() }))
    }

    /// Returns the session's token.
    async fn finish(&self, console: &Console, attempt: Attempt, code: &str, peer: IpAddr) -> Result<String, Error> {
        let client = self.client(console).await?;
        let http = self.transport();
        let exchange = client
            .exchange_code(AuthorizationCode::new(code.to_owned()))
            .map_err(failed("The provider gives no tokens"))?;
        let tokens = exchange
            .set_pkce_verifier(attempt.verifier)
            .request_async(&http)
            .await
            .map_err(failed("The provider gave no token"))?;
        let token = tokens.id_token().map(ToString::to_string).unwrap_or_default();
        let token: Token = token.parse().map_err(failed("The provider gave no ID token"))?;
        // Zitadel, for one, adds its project as an audience.
        let verifier = client.id_token_verifier().set_other_audience_verifier_fn(|_| true);
        let verified = token.into_claims(&verifier, &attempt.nonce).map_err(failed("The ID token is not valid"))?;
        require_issued_to(client.client_id(), verified.authorized_party(), verified.audiences().len())?;

        let mut sources = vec![json!(verified)];
        // Many providers put names and groups only here.
        if (self.groups(&sources[0]).is_none() || names(&sources).is_empty())
            && let Ok(request) = client.user_info(tokens.access_token().clone(), Some(verified.subject().clone()))
        {
            let more: UserInfoClaims<OtherClaims, CoreGenderClaim> =
                request.request_async(&http).await.map_err(failed("The provider did not describe the user"))?;
            sources.push(json!(more));
        }
        let role = self.role(&self.all_groups(&sources)?);
        let issuer = verified.issuer().as_str();
        let subject = verified.subject().as_str();
        let names = [names(&sources), vec![subject]].concat();
        console.engine.accounts.sign_in_external(&format!("{issuer} {subject}"), &names, role, peer).await
    }

    fn groups_claim(&self) -> &str {
        self.settings.groups_claim.as_deref().unwrap_or("groups")
    }

    /// Groups that were left out are unknown. Taken for none, they would demote the account or remove it.
    fn all_groups<'a>(&self, sources: &'a [Value]) -> Result<Vec<&'a str>, Error> {
        if let Some(groups) = sources.iter().find_map(|claims| self.groups(claims)) {
            return Ok(groups);
        }
        let name = self.groups_claim();
        // The two ways in which Entra ID says that somebody has more groups than fit in a token.
        let leaves_out = |claims: &Value| {
            let has_groups = claims["hasgroups"] == true || claims["hasgroups"] == "true";
            claims["_claim_names"].get(name).is_some() || (name == "groups" && has_groups)
        };
        let groups_matter = self.settings.roles.keys().any(|group| group != "*");
        if groups_matter && sources.iter().any(leaves_out) {
            return Err(Error::Failed(
                "The identity provider left your groups out, as Entra ID does for more than 200, so your role is \
                 unknown. An admin should have it send only the groups that are assigned to Decant, or use app roles."
                    .to_owned(),
            ));
        }
        Ok(Vec::new())
    }

    /// The claim's name may be a URL, or a path with dots.
    fn groups<'a>(&self, claims: &'a Value) -> Option<Vec<&'a str>> {
        let name = self.groups_claim();
        match claims.get(name).or_else(|| name.split('.').try_fold(claims, |claims, key| claims.get(key)))? {
            Value::Array(groups) => Some(groups.iter().filter_map(Value::as_str).collect()),
            one => one.as_str().map(|group| vec![group]),
        }
    }

    fn role(&self, groups: &[&str]) -> Option<Role> {
        groups.iter().chain(&["*"]).filter_map(|group| self.settings.roles.get(*group).cloned()).reduce(Role::and)
    }
}

/// A token for several audiences may have been issued to any of them. Its `azp` says to which.
fn require_issued_to(client: &ClientId, party: Option<&ClientId>, audiences: usize) -> Result<(), Error> {
    if party.map_or(audiences == 1, |party| party == client) {
        return Ok(());
    }
    Err(Error::Failed(
        "The ID token is not valid: its azp claim does not name Decant's client_id. \
         An admin should check the oidc settings."
            .to_owned(),
    ))
}

fn names(sources: &[Value]) -> Vec<&str> {
    ["preferred_username", "email"]
        .iter()
        .filter_map(|key| sources.iter().find_map(|claims| claims[key].as_str()))
        .collect()
}
