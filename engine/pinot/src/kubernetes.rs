//! Finds the pod of an instance, and evicts it.

use std::{path::PathBuf, time::Duration};

use decant_plan::secrets::mask_text;
use reqwest::{Certificate, Client, Method, redirect::Policy};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{PinotError, Result, error::optional, http::shortened};

const OWN_CLUSTER: &str = "https://kubernetes.default.svc";
const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
const TIMEOUT: Duration = Duration::from_secs(20);

/// What is absent is that of Decant's own pod.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KubernetesAccess {
    pub namespace: String,
    pub url: Option<String>,
    pub token_file: Option<PathBuf>,
    pub ca_file: Option<PathBuf>,
}

impl KubernetesAccess {
    pub fn validate(&self) -> Result<(), String> {
        if !is_label(&self.namespace) {
            return Err("Its namespace must have only small letters, digits and hyphens.".to_owned());
        }
        let has_tls = |url: &String| url::Url::parse(url).is_ok_and(|url| url.scheme() == "https");
        if !self.url.iter().all(has_tls) {
            return Err("Its url must start with https://, since the token goes there.".to_owned());
        }
        Ok(())
    }
}

pub struct Kubernetes {
    client: Client,
    url: String,
    namespace: String,
    token_file: PathBuf,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Eviction {
    /// That pod is on its way out, or is gone already.
    Done,
    /// With the reason that Kubernetes gives.
    OverBudget(String),
}

impl Kubernetes {
    pub fn new(access: &KubernetesAccess) -> Result<Self> {
        let of_pod = |name| PathBuf::from(SERVICE_ACCOUNT).join(name);
        let ca_file = access.ca_file.clone().unwrap_or_else(|| of_pod("ca.crt"));
        let pem = std::fs::read(&ca_file).map_err(|error| unreadable("ca_file", &ca_file, &error))?;
        let not_pem = || PinotError::Unusable(format!("{} is not a certificate in PEM form.", ca_file.display()));
        let authorities = Certificate::from_pem_bundle(&pem).ok().filter(|all| !all.is_empty()).ok_or_else(not_pem)?;
        let client = Client::builder().tls_certs_only(authorities).redirect(Policy::none()).timeout(TIMEOUT);
        Ok(Self {
            client: client.build().map_err(|_| not_pem())?,
            url: access.url.as_deref().unwrap_or(OWN_CLUSTER).trim_end_matches('/').to_owned(),
            namespace: access.namespace.clone(),
            token_file: access.token_file.clone().unwrap_or_else(|| of_pod("token")),
        })
    }

    /// The uid of the instance's pod, if there is one now.
    pub async fn pod(&self, instance: &str) -> Result<Option<String>> {
        let host = PodHost::of(instance, &self.namespace).map_err(PinotError::Unusable)?;
        let Some(pod) = optional(self.call(Method::GET, &self.path_of(host.pod), None).await)? else { return Ok(None) };
        let mut owners = pod["metadata"]["ownerReferences"].as_array().into_iter().flatten();
        if !owners.any(|owner| owner["kind"] == "StatefulSet") {
            let why = "so nothing would bring it back under the same name";
            return Err(PinotError::Unusable(format!("The pod {} belongs to no StatefulSet, {why}.", host.pod)));
        }
        if host.service.zip(pod["spec"]["subdomain"].as_str()).is_some_and(|(named, real)| named != real) {
            return Err(PinotError::Unusable(format!("The pod {} has another host name than {instance}.", host.pod)));
        }
        Ok(pod["metadata"]["uid"].as_str().map(str::to_owned))
    }

    /// Asks the access control, without trying it.
    pub async fn may_evict(&self, instance: &str) -> Result<bool> {
        let host = PodHost::of(instance, &self.namespace).map_err(PinotError::Unusable)?;
        let wish = json!({
            "namespace": self.namespace, "verb": "create", "resource": "pods", "subresource": "eviction", "name": host.pod,
        });
        let review = json!({"kind": "SelfSubjectAccessReview", "spec": {"resourceAttributes": wish}});
        let reply = self.call(Method::POST, "apis/authorization.k8s.io/v1/selfsubjectaccessreviews", Some(review));
        Ok(reply.await?["status"]["allowed"] == true)
    }

    /// Only the pod with this uid, so that a repeated call never hits its successor.
    pub async fn evict(&self, instance: &str, uid: &str) -> Result<Eviction> {
        let host = PodHost::of(instance, &self.namespace).map_err(PinotError::Unusable)?;
        // Even an eviction that fails for its uid uses up the disruption budget for two minutes.
        let pod = optional(self.call(Method::GET, &self.path_of(host.pod), None).await)?.unwrap_or_default();
        if pod["metadata"]["uid"] != uid || pod["metadata"]["deletionTimestamp"].is_string() {
            return Ok(Eviction::Done);
        }
        let eviction = json!({
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": host.pod, "namespace": self.namespace},
            "deleteOptions": {"preconditions": {"uid": uid}},
        });
        match self.call(Method::POST, &format!("{}/eviction", self.path_of(host.pod)), Some(eviction)).await {
            Ok(_) | Err(PinotError::Status { status: 404, .. }) => Ok(Eviction::Done),
            // A conflict is over the budget's record, or the pod has just gone. The next call finds out.
            Err(PinotError::Status { status: 409 | 429, message, .. }) => Ok(Eviction::OverBudget(message)),
            Err(error) => Err(error),
        }
    }

    fn path_of(&self, pod: &str) -> String {
        format!("api/v1/namespaces/{}/pods/{pod}", self.namespace)
    }

    async fn call(&self, method: Method, path: &str, body: Option<Value>) -> Result<Value> {
        // Kubernetes replaces a pod's token every hour.
        let token = tokio::fs::read_to_string(&self.token_file).await;
        let token = token.map_err(|error| unreadable("token_file", &self.token_file, &error))?;
        let label = format!("{method} /{path}");
        let mut request = self.client.request(method, format!("{}/{path}", self.url));
        request = request.bearer_auth(decant_plan::address::tidy(&token));
        if let Some(body) = body {
            request = request.json(&body);
        }
        let response = request.send().await.map_err(|error| PinotError::unreachable(&self.url, &error))?;
        let status = response.status();
        let reply = response.json::<Value>().await;
        if status.is_success() {
            return reply.map_err(|error| PinotError::unreachable(&self.url, &error));
        }
        let message = shortened(&mask_text(reply.unwrap_or_default()["message"].as_str().unwrap_or_default()));
        Err(PinotError::Status { origin: self.url.clone(), request: label, status: status.as_u16(), message })
    }
}

fn unreadable(setting: &str, file: &std::path::Path, error: &std::io::Error) -> PinotError {
    let file = file.display();
    PinotError::Unusable(format!("{file} cannot be read: {error}. Outside a pod, the restarter needs a {setting}."))
}

fn is_label(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-')
}

/// Pinot's chart makes ids such as `Server_POD.SERVICE.NAMESPACE.svc.cluster.local_8098`.
#[derive(Debug, PartialEq, Eq)]
struct PodHost<'a> {
    pod: &'a str,
    service: Option<&'a str>,
}

impl<'a> PodHost<'a> {
    fn of(instance: &'a str, namespace: &str) -> Result<Self, String> {
        let host = instance.split('_').nth(1).unwrap_or_default();
        let labels = Vec::from_iter(host.split('.'));
        if host.parse::<std::net::IpAddr>().is_ok() || !is_label(labels[0]) {
            return Err(format!("The id {instance} has no pod's name in it. Use a command to restart it."));
        }
        match labels[..] {
            [_, _, other, "svc", ..] if other != namespace => {
                Err(format!("{instance} is in the namespace {other}, and the restarter is for {namespace}."))
            }
            _ => Ok(Self { pod: labels[0], service: labels.get(1).copied() }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_leads_to_a_pod_of_the_restarters_namespace_or_to_none() {
        let host = |id| PodHost::of(id, "pinot");
        let id = "Server_pinot-server-10.pinot-server-headless.pinot.svc.cluster.local_8098";
        assert_eq!(host(id), Ok(PodHost { pod: "pinot-server-10", service: Some("pinot-server-headless") }));
        assert_eq!(host("Broker_pinot-broker-0_8099"), Ok(PodHost { pod: "pinot-broker-0", service: None }));
        let elsewhere = host("Server_pinot-server-0.pinot-server-headless.staging.svc.cluster.local_8098");
        assert!(elsewhere.unwrap_err().contains("namespace staging"));
        for id in ["Server_10.0.0.7_8098", "Server_::1_8098", "own-name", "Server_a/../b_1", "Server__1"] {
            assert!(host(id).unwrap_err().contains("no pod's name"), "{id}");
        }
    }

    #[test]
    fn a_token_goes_nowhere_without_tls() {
        let access =
            |url: &str| KubernetesAccess { namespace: "a".into(), url: Some(url.into()), ..Default::default() };
        assert!(access("https://127.0.0.1:1").validate().is_ok());
        assert!(access("http://127.0.0.1:1").validate().unwrap_err().contains("https://"));
    }
}
