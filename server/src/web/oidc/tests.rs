use axum::{Form, Json, Router, routing::post};
use decant_jobs::{Engine, EngineSettings};
use openidconnect::core::CoreHmacKey;

use super::*;
use crate::web::Policy;

const SECRET: &str = "the secret of the client";

/// A console, and a provider on loopback that gives back as the ID token whatever code it is sent.
struct Rig {
    console: Console,
    provider: Provider,
    _data: tempfile::TempDir,
}

impl Rig {
    async fn with_roles(roles: &str) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let issuer = format!("http://{}", listener.local_addr().unwrap());
        let metadata = json!({
            "issuer": issuer, "authorization_endpoint": issuer, "token_endpoint": format!("{issuer}/token"),
            "jwks_uri": format!("{issuer}/keys"), "userinfo_endpoint": format!("{issuer}/user"),
            "response_types_supported": ["code"], "subject_types_supported": ["public"],
            "id_token_signing_alg_values_supported": ["HS256"],
        });
        let token = async |Form(form): Form<Map<String, Value>>| {
            Json(json!({"access_token": "a", "token_type": "bearer", "id_token": form["code"]}))
        };
        let router = Router::new()
            .route("/.well-known/openid-configuration", get(Json(metadata)))
            .route("/keys", get(Json(json!({"keys": []}))))
            .route("/user", get(Json(json!({"sub": "ann"}))))
            .route("/token", post(token));
        tokio::spawn(axum::serve(listener, router).into_future());

        let settings =
            format!("issuer = '{issuer}'\nclient_id = 'decant'\nclient_secret = '{SECRET}'\nroles = {roles}");
        let provider = Provider::new(toml::from_str(&settings).unwrap()).unwrap();
        let data = tempfile::tempdir().unwrap();
        let engine = Engine::open(EngineSettings { data: data.path().into(), ..Default::default() }).await.unwrap();
        let console = crate::web::console(engine, "https://decant.example", Some(&provider), &Policy::default());
        Self { console, provider, _data: data }
    }

    /// Signs Ann in with a token that has these claims too.
    async fn sign_in(&self, more: Value) -> Result<(), String> {
        let (_, attempt) = self.provider.begin(&self.console, String::new()).await.unwrap();
        let mut claims = json!({
            "iss": self.provider.settings.issuer, "sub": "ann", "aud": "decant", "nonce": attempt.nonce,
            "iat": now().timestamp(), "exp": now().timestamp() + 3600,
        });
        claims.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        let claims = serde_json::from_value(claims).unwrap();
        let token = Token::new(claims, &CoreHmacKey::new(SECRET), CoreJwsSigningAlgorithm::HmacSha256, None, None);
        let code = token.unwrap().to_string();
        let session = self.provider.finish(&self.console, attempt, &code, [127, 0, 0, 1].into()).await;
        session.map(drop).map_err(|error| error.to_string())
    }

    async fn role(&self) -> Option<Role> {
        self.console.engine.accounts.get("ann").await.ok().map(|account| account.role)
    }
}

#[tokio::test]
async fn a_token_for_several_audiences_counts_only_if_it_was_issued_to_decant() {
    let rig = Rig::with_roles("{ '*' = 'viewer' }").await;
    for (claims, cause) in [
        (json!({"aud": ["project", "decant"]}), "azp"),
        (json!({"aud": ["project", "decant"], "azp": "project"}), "azp"),
        (json!({"azp": "other"}), "azp"),
        (json!({"aud": ["project", "other"], "azp": "decant"}), "must contain `decant`"),
    ] {
        let refusal = rig.sign_in(claims).await.unwrap_err();
        assert!(refusal.contains(cause), "{refusal}");
    }
    assert_eq!(rig.role().await, None);
    assert_eq!(rig.sign_in(json!({"aud": ["project", "decant"], "azp": "decant"})).await, Ok(()));
}

#[tokio::test]
async fn groups_that_were_left_out_neither_remove_nor_demote_an_account() {
    let overages = [json!({"_claim_names": {"groups": "src1"}}), json!({"hasgroups": true})];
    for (roles, without_groups) in
        [("{ ops = 'admin' }", None), ("{ ops = 'admin', '*' = 'viewer' }", Some(Role::Viewer))]
    {
        let rig = Rig::with_roles(roles).await;
        rig.sign_in(json!({"groups": ["ops"]})).await.unwrap();
        for overage in overages.clone() {
            let refusal = rig.sign_in(overage).await.unwrap_err();
            assert!(refusal.contains("left your groups out"), "{refusal}");
            assert_eq!(rig.role().await, Some(Role::Admin));
        }
        _ = rig.sign_in(json!({})).await;
        assert_eq!(rig.role().await, without_groups);
    }
    let open_to_all = Rig::with_roles("{ '*' = 'viewer' }").await;
    assert_eq!(open_to_all.sign_in(overages[0].clone()).await, Ok(()));
}

#[test]
fn groups_add_up_to_a_role_and_an_unknown_one_gives_none() {
    let settings = "issuer = 'https://id.example'\nclient_id = 'a'\ngroups_claim = 'realm.roles'\n\
                        roles = { east = 'operator:east', west = 'operator:west', all = 'viewer' }";
    let provider = Provider::new(toml::from_str(settings).unwrap()).unwrap();
    let role = |groups: Value| {
        provider.role(&provider.groups(&json!({"realm": {"roles": groups}})).unwrap()).map(String::from)
    };
    assert_eq!(role(json!(["all", "west", "other", "east"])).unwrap(), "operator:east,west");
    assert_eq!((role(json!("all")).unwrap(), role(json!(["other", "East"]))), ("viewer".to_owned(), None));
}
