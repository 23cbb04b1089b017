//! The two kinds of object that a keeper reads and writes, and the way to them.

use std::collections::BTreeMap;
use std::path::Path;
use std::{env, fmt};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tracing::info;
use whosit_net::{JsonApi, JsonReply, Tls};

const ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// Not `app.kubernetes.io/instance`: Argo CD would take the Secret for its own, and prune it.
const OWNER_LABEL: &str = "app.kubernetes.io/managed-by";

/// Each try that fails means that someone else's write has succeeded.
const TRIES: usize = 4;

#[derive(Clone, Copy)]
pub enum Object<'a> {
    Secret { namespace: &'a str, name: &'a str },
    Webhooks(&'a str),
}

/// A write gives `false` if another came first.
pub trait Cluster {
    fn get(&self, object: Object<'_>) -> Result<Option<Value>, String>;
    fn create(&self, object: Object<'_>, body: &Value) -> Result<bool, String>;
    /// `patch` is a strategic merge patch, with the `resourceVersion` that it was made for.
    fn amend(&self, object: Object<'_>, patch: &Value) -> Result<bool, String>;
}

/// The Kubernetes API, as a pod reaches it.
pub struct ApiServer(JsonApi);

/// A Secret's keys, decoded.
#[derive(Default)]
pub(super) struct Data(BTreeMap<String, String>);

/// Applies the patch that `change` asks for, if any, and gives the object as it then is.
pub(super) fn settle(
    cluster: &dyn Cluster,
    object: Object<'_>,
    change: impl Fn(Option<&Value>) -> Result<Option<Value>, String>,
) -> Result<Option<Value>, String> {
    for _ in 0..TRIES {
        let found = cluster.get(object)?;
        let wanted = change(found.as_ref()).map_err(|problem| format!("{object}: {problem}"))?;
        let Some(mut patch) = wanted else { return Ok(found) };
        let (is_written, verb) = if let Some(found) = found {
            patch["metadata"]["resourceVersion"] = found["metadata"]["resourceVersion"].clone();
            (cluster.amend(object, &patch)?, "updated")
        } else {
            patch["metadata"]["labels"][OWNER_LABEL] = "whosit".into();
            (cluster.create(object, &patch)?, "made")
        };
        if is_written {
            info!("{verb} {object}");
        }
    }
    Err(format!("{object}: something else keeps changing it"))
}

/// `missing` gives the keys to write. Unless `may_write`, the Secret must be there already.
pub(super) fn settle_secret(
    cluster: &dyn Cluster,
    secret: Object<'_>,
    may_write: bool,
    missing: impl Fn(&Data) -> Result<Data, String>,
) -> Result<Data, String> {
    let settled = settle(cluster, secret, |found| match found {
        _ if may_write => Ok(missing(&Data::of(found))?.patch()),
        Some(_) => Ok(None),
        None => Err("it does not exist; make it, or see why cert-manager has not".into()),
    });
    Ok(Data::of(settled?.as_ref()))
}

pub(super) fn is_ours(secret: &Value) -> bool {
    secret["metadata"]["labels"][OWNER_LABEL] == "whosit"
}

impl Data {
    pub(super) fn of(secret: Option<&Value>) -> Self {
        let decoded = |(key, value): (&String, &Value)| {
            let bytes = BASE64_STANDARD.decode(value.as_str()?).ok()?;
            let text = encoding_rs::UTF_8.decode(&bytes).0;
            (!text.is_empty()).then(|| (key.clone(), text.into_owned()))
        };
        let data = secret.and_then(|secret| secret["data"].as_object());
        Self(data.into_iter().flatten().filter_map(decoded).collect())
    }

    pub(super) fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    pub(super) fn required(&self, key: &str, secret: Object<'_>) -> Result<&str, String> {
        self.get(key).ok_or_else(|| format!("{secret}: it has no `{key}`; add that key"))
    }

    pub(super) fn set(&mut self, key: &str, text: &str) {
        self.0.insert(key.into(), text.into());
    }

    /// The keys that `other` lacks, or has otherwise.
    pub(super) fn beyond(&self, other: &Self) -> Self {
        let mut keys = self.0.clone();
        keys.retain(|key, text| other.get(key) != Some(text));
        Self(keys)
    }

    pub(super) fn patch(&self) -> Option<Value> {
        let data = self.0.iter().map(|(key, text)| (key, BASE64_STANDARD.encode(text)));
        (!self.0.is_empty()).then(|| json!({"data": BTreeMap::from_iter(data)}))
    }
}

impl<const N: usize> From<[(&str, &str); N]> for Data {
    fn from(keys: [(&str, &str); N]) -> Self {
        Self(keys.map(|(key, text)| (key.into(), text.into())).into())
    }
}

impl ApiServer {
    pub fn from_pod() -> Result<Self, String> {
        let host = env::var("KUBERNETES_SERVICE_HOST").ok();
        let port = env::var("KUBERNETES_SERVICE_PORT").ok().and_then(|port| port.parse().ok());
        let (host, port) = host.zip(port).ok_or("this runs only in the Helm chart's keeper pod")?;
        let account = Path::new(ACCOUNT);
        let tls = Tls { ca_file: Some(account.join("ca.crt")), ..Tls::default() };
        JsonApi::new(&host, port, tls, account.join("token")).map(Self)
    }
}

impl Cluster for ApiServer {
    fn get(&self, object: Object<'_>) -> Result<Option<Value>, String> {
        unless(404, self.0.get(&object.path())?, object)
    }

    /// By server-side apply, which RBAC can limit to a name, as it cannot a POST. The manager's name
    /// is new each time, so whatever another has written is a conflict.
    fn create(&self, object: Object<'_>, body: &Value) -> Result<bool, String> {
        let Object::Secret { name, .. } = object else {
            return Err(format!("{object} is the chart's to make"));
        };
        let mut body = body.clone();
        body["apiVersion"] = "v1".into();
        body["kind"] = "Secret".into();
        body["metadata"]["name"] = name.into();
        let manager = hex::encode(super::random::<8>()?);
        let path = format!("{}?fieldManager=whosit-{manager}", object.path());
        let reply = self.0.patch(&path, "application/apply-patch+yaml", &body)?;
        Ok(unless(409, reply, object)?.is_some())
    }

    fn amend(&self, object: Object<'_>, patch: &Value) -> Result<bool, String> {
        let kind = "application/strategic-merge-patch+json";
        Ok(unless(409, self.0.patch(&object.path(), kind, patch)?, object)?.is_some())
    }
}

/// The body of a good reply, and `None` for the status that is `expected`.
fn unless(expected: u16, reply: JsonReply, object: Object<'_>) -> Result<Option<Value>, String> {
    match reply {
        (200..300, body) if body.is_object() => Ok(Some(body)),
        (status, _) if status == expected => Ok(None),
        (status, body) => {
            let message = body["message"].as_str().unwrap_or("no reason");
            Err(format!("{object}: the API server answers {status}: {message}"))
        }
    }
}

impl Object<'_> {
    fn path(self) -> String {
        match self {
            Self::Secret { namespace, name } => {
                format!("/api/v1/namespaces/{namespace}/secrets/{name}")
            }
            Self::Webhooks(name) => {
                format!(
                    "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/{name}"
                )
            }
        }
    }
}

impl fmt::Display for Object<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Secret { namespace, name } => write!(f, "the Secret {namespace}/{name}"),
            Self::Webhooks(name) => write!(f, "the MutatingWebhookConfiguration {name}"),
        }
    }
}
