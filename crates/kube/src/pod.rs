//! What a pod, or a template of one, asks for and what it has.

use serde_json::Value;

use crate::names::{INJECT_LABEL, SIDECAR, SKIP_ANNOTATION};
use crate::route::Route;
use crate::shape::{items, mount_path, name};
use crate::{Refusal, parts};

/// The labels `name` and `component` of Slinky's five kinds of pod.
const SLINKY: [(&str, &str); 5] = [
    ("slurmctld", "controller"),
    ("slurmrestd", "restapi"),
    ("slurmdbd", "accounting"),
    ("login", "login"),
    ("slurmd", "worker"),
];

/// They look up nobody.
const SLINKY_HELPERS: [&str; 3] = ["logfile", "initconf", "reconfigure"];

const NAME_LABEL: &str = "app.kubernetes.io/name";
const COMPONENT_LABEL: &str = "app.kubernetes.io/component";

/// Whether the webhook injects it.
pub(crate) fn is_selected(pod: &Value) -> bool {
    wish(pod).is_ok_and(|wish| wish.unwrap_or_else(|| is_slinky(pod)))
}

pub(crate) fn sidecar(pod: &Value) -> Option<&Value> {
    items(&pod["spec"]["initContainers"]).iter().find(|container| is_sidecar(container))
}

/// The containers that should have whosit's mounts, and lack one.
pub(crate) fn uncovered(pod: &Value) -> Vec<&str> {
    let is_covered = |container: &Value| {
        let mounts = items(&container["volumeMounts"]);
        // A container that needs the socket does not start without it.
        let route = match Route::of(pod, container) {
            Route::Files => Route::Files,
            Route::Module | Route::ModuleOrSocket => Route::Module,
        };
        parts::mounts(name(container), route).iter().all(|wanted| {
            mounts.iter().any(|it| name(it) == name(wanted) && mount_path(it) == mount_path(wanted))
        })
    };
    containers(pod).filter(|it| needs_users(pod, it) && !is_covered(it)).map(name).collect()
}

/// Whether an object's labels ask for injection, or against it.
pub(crate) fn wish(object: &Value) -> Result<Option<bool>, Refusal> {
    let labels = &object["metadata"]["labels"];
    if labels[NAME_LABEL] == "whosit" {
        return Ok(Some(false));
    }
    match &labels[INJECT_LABEL] {
        Value::Null => Ok(None),
        value if value == "true" || value == "false" => Ok(Some(value == "true")),
        value => Err(Refusal(format!(
            "the label {INJECT_LABEL} is {value}; write \"true\" or \"false\", with the quotes"
        ))),
    }
}

pub(crate) fn containers(pod: &Value) -> impl Iterator<Item = &Value> {
    items(&pod["spec"]["initContainers"]).iter().chain(items(&pod["spec"]["containers"]))
}

pub(crate) fn needs_users(pod: &Value, container: &Value) -> bool {
    let is_skipped = is_listed(pod, SKIP_ANNOTATION, name(container));
    let is_helper = is_slinky(pod) && SLINKY_HELPERS.contains(&name(container));
    !(is_skipped || is_helper || is_sidecar(container) || is_preparer(container))
}

pub(crate) fn is_listed(pod: &Value, annotation: &str, item: &str) -> bool {
    let list = pod["metadata"]["annotations"][annotation].as_str().unwrap_or_default();
    list.split(',').any(|listed| listed.trim() == item)
}

pub(crate) fn is_sidecar(container: &Value) -> bool {
    name(container) == SIDECAR && items(&container["command"]) == parts::SIDECAR_COMMAND
}

pub(crate) fn is_preparer(container: &Value) -> bool {
    container["command"][0] == parts::helper()
}

pub(crate) fn slinky_component(pod: &Value) -> Option<&'static str> {
    let labels = &pod["metadata"]["labels"];
    let fits =
        |&(app, part): &(&str, &str)| labels[NAME_LABEL] == app && labels[COMPONENT_LABEL] == part;
    SLINKY.into_iter().find(fits).map(|(_, part)| part)
}

fn is_slinky(pod: &Value) -> bool {
    slinky_component(pod).is_some()
}
