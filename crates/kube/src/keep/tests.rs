use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use serde_json::Value;

use super::certificates::{check_server, days};
use super::*;

const WEBHOOKS: Object<'_> = Object::Webhooks("hooks");
const START: Timestamp = Timestamp::constant(1_800_000_000, 0);

/// Keeps objects as the API server does, as far as a keeper can tell.
#[derive(Default)]
struct Memory {
    objects: RefCell<BTreeMap<String, Value>>,
    writes: Cell<usize>,
    /// A rival keeper does a whole round just before the write with this number.
    rival_at: Cell<Option<usize>>,
}

impl Memory {
    fn installed() -> Self {
        let cluster = Self::default();
        cluster.put(WEBHOOKS, json!({"webhooks": [{"name": "one"}, {"name": "two"}]}));
        cluster.writes.set(0);
        cluster
    }

    fn kept() -> Self {
        let cluster = Self::installed();
        assert_eq!(plan().carry_out(&cluster, START), [""; 0]);
        cluster
    }

    fn put(&self, object: Object<'_>, mut body: Value) {
        self.writes.update(|writes| writes + 1);
        body["metadata"]["resourceVersion"] = self.writes.get().into();
        self.objects.borrow_mut().insert(object.to_string(), body);
    }

    fn give(&self, object: Object<'_>, data: impl Into<Data>) {
        self.put(object, data.into().patch().unwrap());
    }

    fn delete(&self, object: Object<'_>) {
        self.objects.borrow_mut().remove(&object.to_string()).unwrap();
    }

    fn data(&self, object: Object<'_>) -> Data {
        Data::of(self.get(object).unwrap().as_ref())
    }

    fn text(&self, object: Object<'_>, key: &str) -> String {
        self.data(object).get(key).unwrap().into()
    }

    fn write_if(&self, object: Object<'_>, patch: &Value) -> Result<bool, String> {
        if self.rival_at.get() == Some(self.writes.get()) {
            self.rival_at.set(None);
            assert_eq!(plan().carry_out(self, START), [""; 0]);
        }
        let mut found = self.get(object)?.unwrap_or_default();
        let is_first = found["metadata"]["resourceVersion"] == patch["metadata"]["resourceVersion"];
        if is_first {
            merge(&mut found, patch);
            self.put(object, found);
        }
        Ok(is_first)
    }

    /// Whether the API server would trust the webhook, and each follower the publisher.
    fn assert_sound(&self, time: Timestamp) {
        let mut webhook = self.data(own("webhook-tls"));
        for hook in self.get(WEBHOOKS).unwrap().unwrap()["webhooks"].as_array().unwrap() {
            let bundle = BASE64_STANDARD.decode(hook["clientConfig"]["caBundle"].as_str().unwrap());
            webhook.set("ca.crt", str::from_utf8(&bundle.unwrap()).unwrap());
            check_server(&webhook, "webhook.own.svc", time).unwrap();
        }
        let mut publisher = self.data(own("publisher-tls"));
        for secret in ["a", "b"].map(follower) {
            publisher.set("ca.crt", &self.text(secret, "ca.crt"));
            check_server(&publisher, "publisher.own.svc", time).unwrap();
            assert_eq!(self.text(secret, "key.pub"), self.text(own("keys"), "key.pub"));
            assert_eq!(self.text(secret, "token"), self.text(own("keys"), "token").trim());
        }
    }
}

impl Cluster for Memory {
    fn get(&self, object: Object<'_>) -> Result<Option<Value>, String> {
        Ok(self.objects.borrow().get(&object.to_string()).cloned())
    }

    fn create(&self, object: Object<'_>, body: &Value) -> Result<bool, String> {
        self.write_if(object, body)
    }

    fn amend(&self, object: Object<'_>, patch: &Value) -> Result<bool, String> {
        self.write_if(object, patch)
    }
}

fn merge(into: &mut Value, patch: &Value) {
    match patch {
        Value::Object(keys) => keys.iter().for_each(|(key, value)| merge(&mut into[key], value)),
        Value::Array(items) => items.iter().for_each(|item| {
            let mut known = into.as_array_mut().unwrap().iter_mut();
            merge(known.find(|it| it["name"] == item["name"]).unwrap(), item);
        }),
        _ => *into = patch.clone(),
    }
}

fn plan() -> Plan {
    let server = |name| json!({"secret": format!("{name}-tls"), "host": format!("{name}.own.svc"), "make": true});
    serde_json::from_value(json!({
        "namespace": "own",
        "authority": "ca",
        "keys": {"secret": "keys", "make": true},
        "publisher": server("publisher"),
        "webhook": server("webhook"),
        "webhook_configuration": "hooks",
        "followers": {"secret": "follower", "namespaces": ["a", "b"], "config": "[store]"},
    }))
    .unwrap()
}

fn own(name: &str) -> Object<'_> {
    Object::Secret { namespace: "own", name }
}

fn follower(namespace: &str) -> Object<'_> {
    Object::Secret { namespace, name: "follower" }
}

#[test]
fn the_first_round_makes_everything_and_the_next_nothing() {
    let cluster = Memory::kept();
    cluster.assert_sound(START);
    assert_eq!(plan().carry_out(&cluster, START + days(240)), [""; 0]);
    assert_eq!(cluster.writes.get(), 7);
}

#[test]
fn a_follower_gets_no_private_key() {
    let secret = Memory::kept().get(follower("a")).unwrap().unwrap();
    let mut keys = Vec::from_iter(secret["data"].as_object().unwrap().keys());
    keys.sort();
    assert_eq!(keys, ["ca.crt", "key.pub", "token", "whosit.toml"]);
}

#[test]
fn two_keepers_agree_wherever_one_overtakes_the_other() {
    for write in 0..7 {
        let cluster = Memory::installed();
        cluster.rival_at.set(Some(write));
        assert_eq!(plan().carry_out(&cluster, START), [""; 0]);
        assert_eq!((cluster.rival_at.get(), cluster.writes.get()), (None, 7));
        cluster.assert_sound(START);
    }
}

#[test]
fn certificates_are_renewed_in_time_and_the_first_ca_still_verifies_them() {
    let cluster = Memory::kept();
    let (key, first) = (cluster.text(own("keys"), "key"), cluster.text(own("ca"), "ca.crt"));
    for now in (1..35).map(|round| START + days(100 * round)) {
        assert_eq!(plan().carry_out(&cluster, now), [""; 0]);
        cluster.assert_sound(now + days(100));
        let mut server = cluster.data(own("publisher-tls"));
        server.set("ca.crt", &first);
        check_server(&server, "publisher.own.svc", now).unwrap();
    }
    assert_ne!(cluster.text(own("ca"), "ca.crt"), first);
    assert_eq!(cluster.text(own("keys"), "key"), key);
}

#[test]
fn what_is_deleted_or_damaged_comes_back() {
    let damages: [fn(&Memory); 5] = [
        |cluster| cluster.delete(own("ca")),
        |cluster| cluster.delete(follower("b")),
        |cluster| cluster.give(own("webhook-tls"), cluster.data(own("publisher-tls"))),
        |cluster| cluster.give(own("publisher-tls"), [("tls.crt", "rubbish")]),
        |cluster| cluster.put(WEBHOOKS, json!({"webhooks": [{"name": "one"}]})),
    ];
    for damage in damages {
        let cluster = Memory::kept();
        damage(&cluster);
        assert_eq!(plan().carry_out(&cluster, START), [""; 0]);
        cluster.assert_sound(START);
    }
}

#[test]
fn a_lost_signing_key_is_not_replaced_and_the_rest_goes_on() {
    let (cluster, later) = (Memory::kept(), START + days(300));
    cluster.delete(own("keys"));
    let problems = plan().carry_out(&cluster, later);
    assert!(matches!(&problems[..], [one] if one.contains("restore it")), "{problems:?}");
    assert_eq!(cluster.get(own("keys")), Ok(None));
    for name in ["webhook", "publisher"] {
        let server = cluster.data(own(&format!("{name}-tls")));
        check_server(&server, &format!("{name}.own.svc"), later + days(300)).unwrap();
    }
}

#[test]
fn given_secrets_are_awaited_and_only_read() {
    let (cluster, mut plan) = (Memory::installed(), plan());
    (plan.keys.make, plan.publisher.make, plan.webhook) = (false, false, None);
    assert!(plan.carry_out(&cluster, START)[0].contains("own/keys: it does not exist"));
    cluster.give(own("keys"), [("key.pub", "public"), ("token", "\u{feff}old\r\nnew\r\n# c\r\n")]);
    cluster.give(own("publisher-tls"), [("tls.crt", "theirs")]);
    assert!(plan.carry_out(&cluster, START)[0].contains("it has no `ca.crt`"));
    cluster.give(own("publisher-tls"), [("ca.crt", "theirs")]);

    let before = cluster.writes.get();
    assert_eq!(plan.carry_out(&cluster, START), [""; 0]);
    assert_eq!(cluster.writes.get(), before + 2);
    assert_eq!(cluster.text(follower("b"), "token"), "new");
    assert_eq!(cluster.text(follower("b"), "ca.crt"), "theirs");
}

#[test]
fn a_stranger_of_the_same_name_is_left_alone() {
    let cluster = Memory::installed();
    cluster.give(follower("a"), [("token", "mine")]);
    let problems = plan().carry_out(&cluster, START);
    assert!(matches!(&problems[..], [one] if one.contains("a/follower: whosit did not make it")));
    assert_eq!(cluster.text(follower("a"), "token"), "mine");
    assert!(cluster.data(follower("b")).get("token").is_some());
}
