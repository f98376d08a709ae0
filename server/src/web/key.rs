//! The key of a console that has no accounts. Being on its host is no credential: other users and proxies are there too.

use aws_lc_rs::{constant_time::verify_slices_are_equal, rand};
use axum::{
    Extension,
    extract::Query,
    http::{HeaderMap, Method, header},
    response::{IntoResponse, Redirect, Response},
    routing::get,
};
use decant_app::{Console, Routes, Rule, cookies, paths, refusal};
use decant_jobs::{SESSION_LIFETIME, now};
use decant_plan::{Time, address::tidy, picture};
use serde::{Deserialize, Serialize};

use super::{guard::bearer, origin::text};

/// The command line's, which leaves `Authorization` to its token.
pub const KEY_HEADER: &str = "x-decant-key";

pub const NEEDS_KEY: &str = "This console needs its key. `decant key` prints it for the user who runs `decant serve`. \
                             Give it as a bearer token, or to a command in DECANT_TOKEN.";

const WRONG_KEY: &str = "That is not the key. Decant makes a new one at each start.";

/// It is made at each start, so one that has got into a log or a history is soon worthless.
#[derive(Clone)]
pub struct Key(String);

/// What a browser gets for the key. It is sealed with the data's own key, so open pages outlive a restart.
#[derive(Serialize, Deserialize)]
enum Pass {
    ShowedKeyAt(Time),
}

impl Key {
    pub fn random() -> Self {
        let mut bytes = [0; 20];
        rand::fill(&mut bytes).expect("the operating system supplies random numbers");
        Self(hex::encode(bytes))
    }

    pub fn secret(&self) -> &str {
        &self.0
    }

    fn is(&self, given: &str) -> bool {
        verify_slices_are_equal(self.0.as_bytes(), tidy(given).as_bytes()).is_ok()
    }

    /// Whether a request has the key, or a pass that has not run out.
    pub(super) fn admits(&self, console: &Console, headers: &HeaderMap) -> bool {
        if [text(headers, KEY_HEADER), bearer(headers)].into_iter().flatten().any(|given| self.is(given)) {
            return true;
        }
        let pass = cookies::read(headers, &cookie_name(console)).and_then(|sealed| console.engine.unseal(&sealed));
        pass.is_some_and(|Pass::ShowedKeyAt(time)| now() - time < SESSION_LIFETIME)
    }
}

/// A browser keeps one set of cookies for all ports of a host, and two consoles must not overwrite each other's.
fn cookie_name(console: &Console) -> String {
    format!("decant_pass_{}", console.origin.rsplit(':').next().unwrap_or_default())
}

pub fn routes(routes: Routes, key: Option<Key>) -> Routes {
    routes.add(Method::GET, paths::ENTER, Rule::Anybody, get(enter).layer(Extension(key)))
}

/// Trades the key for a pass, and takes it out of the address bar.
async fn enter(
    Extension(console): Extension<Console>,
    Extension(key): Extension<Option<Key>>,
    Query(query): Query<picture::Query>,
) -> Response {
    let next = paths::own_or_start(query.text("next").unwrap_or_default());
    let Some(key) = key else { return Redirect::to(&next).into_response() };
    if !key.is(query.text("key").unwrap_or_default()) {
        let problem = console.problem_cookie(WRONG_KEY);
        return ([(header::SET_COOKIE, problem)], Redirect::to(&paths::sign_in(&next))).into_response();
    }
    match console.engine.seal(&Pass::ShowedKeyAt(now())) {
        Ok(pass) => {
            let cookie = console.cookie(&cookie_name(&console), &pass, SESSION_LIFETIME.num_seconds());
            ([(header::SET_COOKIE, cookie)], Redirect::to(&next)).into_response()
        }
        Err(error) => refusal(paths::ENTER, &error),
    }
}
