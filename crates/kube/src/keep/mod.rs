//! Makes the keys, tokens and certificates that a release lacks, and hands them to who needs them.
//!
//! A round changes only what is missing, wrong or soon to expire. Every write is conditional, so two
//! keepers at once agree on whatever the first of them wrote.

mod certificates;
mod cluster;
#[cfg(test)]
mod tests;

use base64::prelude::{BASE64_STANDARD, Engine};
pub use cluster::{ApiServer, Cluster};
use cluster::{Data, Object, settle, settle_secret};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;
use whosit_net::SigningKey;

/// The chart writes this. Secrets are in `namespace`, but for the followers'.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Plan {
    namespace: String,
    /// The Secret of the CA, which is made only if a certificate is.
    authority: String,
    keys: Keys,
    publisher: Server,
    webhook: Option<Server>,
    webhook_configuration: Option<String>,
    followers: Followers,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Keys {
    secret: String,
    /// Otherwise the Secret is someone else's, and is only read.
    make: bool,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Server {
    secret: String,
    host: String,
    make: bool,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Followers {
    secret: String,
    namespaces: Vec<String>,
    config: String,
}

struct Round<'a> {
    plan: &'a Plan,
    cluster: &'a dyn Cluster,
    now: Timestamp,
}

impl Plan {
    /// Gives what went wrong. No part waits for another that it does not need.
    pub fn carry_out(&self, cluster: &dyn Cluster, now: Timestamp) -> Vec<String> {
        let round = Round { plan: self, cluster, now };
        let mut problems = Vec::from_iter(round.webhook().err());
        match round.for_followers() {
            Ok(data) => problems.extend(
                self.followers.namespaces.iter().filter_map(|it| round.hand_out(it, &data).err()),
            ),
            Err(problem) => problems.push(problem),
        }
        problems.dedup();
        problems
    }
}

impl Round<'_> {
    fn webhook(&self) -> Result<(), String> {
        let Plan { webhook: Some(server), webhook_configuration: Some(name), .. } = self.plan
        else {
            return Ok(());
        };
        let bundle = BASE64_STANDARD.encode(self.certificate(server)?);
        settle(self.cluster, Object::Webhooks(name), |found| {
            let found = found.ok_or("it does not exist; `helm upgrade` brings it back")?;
            let webhooks = found["webhooks"].as_array().into_iter().flatten();
            let changes: Vec<_> = webhooks
                .filter(|it| it["clientConfig"]["caBundle"] != bundle)
                .map(|it| json!({"name": it["name"], "clientConfig": {"caBundle": bundle}}))
                .collect();
            Ok((!changes.is_empty()).then(|| json!({"webhooks": changes})))
        })
        .map(drop)
    }

    fn for_followers(&self) -> Result<Data, String> {
        let (authority, keys) = (self.certificate(&self.plan.publisher), self.keys()?);
        let secret = self.own(&self.plan.keys.secret);
        // To rotate, a new token is added below the old one.
        let mut tokens = keys.required("token", secret)?.lines().map(str::trim);
        let token = tokens.rfind(|line| !line.is_empty() && !line.starts_with('#'));
        Ok(Data::from([
            ("whosit.toml", self.plan.followers.config.as_str()),
            ("token", token.ok_or_else(|| format!("{secret}: `token` has only comments"))?),
            ("key.pub", keys.required("key.pub", secret)?),
            ("ca.crt", &authority?),
        ]))
    }

    fn hand_out(&self, namespace: &str, wanted: &Data) -> Result<(), String> {
        let secret = Object::Secret { namespace, name: &self.plan.followers.secret };
        settle(self.cluster, secret, |found| match found {
            Some(found) if !cluster::is_ours(found) => {
                Err("whosit did not make it, and will not write over it; delete it".into())
            }
            _ => Ok(wanted.beyond(&Data::of(found)).patch()),
        })
        .map(drop)
    }

    fn keys(&self) -> Result<Data, String> {
        let Keys { secret, make } = &self.plan.keys;
        settle_secret(self.cluster, self.own(secret), *make, |found| {
            let mut new = Data::default();
            if found.get("key").is_none() {
                self.check_that_no_key_is_trusted()?;
                let (key, text) = SigningKey::generate().ok_or(NO_RANDOMNESS)?;
                new.set("key", &format!("{}\n", text.expose()));
                new.set("key.pub", &format!("{}\n", key.public()));
            }
            if found.get("token").is_none() {
                new.set("token", &format!("{}\n", hex::encode(random::<32>()?)));
            }
            Ok(new)
        })
    }

    /// A new key would lock the publisher out of its own store, and overwrite the last copies of the
    /// public key that opens it.
    fn check_that_no_key_is_trusted(&self) -> Result<(), String> {
        let Followers { secret: name, namespaces, .. } = &self.plan.followers;
        for namespace in namespaces {
            let secret = Object::Secret { namespace, name };
            if self.cluster.get(secret)?.is_some_and(|found| cluster::is_ours(&found)) {
                return Err(format!(
                    "its key is gone, and {secret} still trusts that key; restore it from a backup, \
                     or see \"A lost key\" in docs/chart.md"
                ));
            }
        }
        Ok(())
    }

    /// Sees to a server's certificate, and gives its CA's.
    fn certificate(&self, server: &Server) -> Result<String, String> {
        let (secret, now) = (self.own(&server.secret), self.now);
        let authority = self.own(&self.plan.authority);
        let authority = server
            .make
            .then(|| settle_secret(self.cluster, authority, true, |it| certificates::ca(it, now)))
            .transpose()?
            .unwrap_or_default();
        let data = settle_secret(self.cluster, secret, server.make, |found| {
            certificates::server(found, &authority, &server.host, now)
        })?;
        data.required("ca.crt", secret).map(Into::into)
    }

    fn own<'a>(&'a self, name: &'a str) -> Object<'a> {
        Object::Secret { namespace: &self.plan.namespace, name }
    }
}

const NO_RANDOMNESS: &str = "the system gives no random numbers";

fn random<const N: usize>() -> Result<[u8; N], &'static str> {
    let mut bytes = [0; N];
    aws_lc_rs::rand::fill(&mut bytes).map(|()| bytes).map_err(|_| NO_RANDOMNESS)
}
