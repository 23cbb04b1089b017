//! An identity's roles on single resources.

use std::collections::BTreeMap;

use super::keys::{At, Keys};
use crate::plan::BINDING_KINDS;
use crate::{Binding, BindingKind, denylist, names};

pub(super) fn read(keys: &mut Keys<'_>, project: Option<&str>) -> Vec<Binding> {
    let mut bindings = Vec::new();
    let mut owners = BTreeMap::new();
    for kind in &BINDING_KINDS {
        for (key, entry) in keys.tables(kind.key) {
            if key.value.is_empty() || key.value.contains(char::is_control) {
                keys.refuse(key.at, "a binding needs a name, without control characters");
            }
            let Some(binding) = read_one(kind, key.value, entry, project) else { continue };
            if let Some(other) = owners.insert(binding.to_string(), key.value) {
                keys.refuse(key.at, format!("{other:?} also gives {binding}; remove one"));
            }
            if binding.target.get("bucket").is_some_and(|it| names::is_script_bucket(it)) {
                let message = "a startup-script module can remove a binding on its bucket, and \
                               whoever writes there is root on the nodes; use its `bucket_viewers`";
                keys.warn(key.at, message);
            }
            bindings.push(binding);
        }
    }
    bindings
}

fn read_one(
    kind: &'static BindingKind,
    key: &str,
    mut keys: Keys<'_>,
    project: Option<&str>,
) -> Option<Binding> {
    let role = keys.require("role", "a binding").shaped("role", &names::ROLE);
    if let Some(At { value, at }) = role {
        if let Some(why) = denylist::role(value) {
            keys.refuse(at, format!("{value} {why}; bind a role of the resource's own service"));
        } else if value.starts_with("roles/") && value.ends_with(".admin") {
            keys.warn(at, format!("{value} lets the account change who may use the resource"));
        }
    }
    let mut target = BTreeMap::new();
    for &(field, shape) in kind.fields {
        let value = if field == "project" && keys.place(field).is_none() {
            project
        } else {
            keys.require(field, "this binding").shaped(field, shape).map(|it| it.value)
        };
        target.extend(value.map(|value| (field, value.to_owned())));
    }
    keys.finish();
    let role = role?.value.into();
    (target.len() == kind.fields.len()).then(|| Binding { kind, key: key.into(), role, target })
}
