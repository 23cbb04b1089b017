//! The one function behind the webhook and the filter.

use serde_json::{Value, json};

use crate::logins::{self, Logins, Role};
use crate::names::{
    self, FILES_ANNOTATION, INJECTED_ANNOTATION, REWRITTEN, SIDECAR, SKIP_ANNOTATION, VOLUMES,
};
use crate::pod::{self, is_preparer, is_sidecar, needs_users};
use crate::route::{self, Route};
use crate::shape::{self, items, mount_path, name};
use crate::{Refusal, parts};

#[derive(Clone, Debug)]
pub struct Settings {
    /// whosit's own.
    pub image: String,
    pub pull_policy: Option<String>,
    pub pull_secrets: Vec<String>,
    /// The follower's config, in the pod's namespace.
    pub secret: String,
    /// The sidecar's limit.
    pub memory_mib: u32,
    /// Without it, no pod's sshd or PAM is touched.
    pub logins: Option<Logins>,
}

impl Settings {
    /// What the sidecar asks for, and so the lowest limit.
    pub const MIN_MEMORY_MIB: u32 = 64;
}

/// What becomes of the parts that an earlier injection left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Earlier {
    /// They stay, with whatever a person or another webhook has changed in them.
    Keep,
    /// The sidecar and the volumes are made afresh from the settings.
    Renew,
}

/// `pod`, which may be a template, with all that it lacks to know the directory's users.
pub(crate) fn inject(pod: &Value, settings: &Settings, earlier: Earlier) -> Result<Value, Refusal> {
    inject_as(Role::of(pod), pod, settings, earlier)
}

/// Whoever makes the sidecar decides about logins, since they need its version and its flags.
pub(crate) fn inject_as(
    role: Role,
    pod: &Value,
    settings: &Settings,
    earlier: Earlier,
) -> Result<Value, Refusal> {
    shape::check_pod(pod)?;
    if earlier == Earlier::Keep && pod::sidecar(pod).is_some() {
        return give_users(pod, settings, earlier);
    }
    let mut injected = give_users(&logins::unwire(pod), settings, earlier)?;
    logins::wire(&mut injected, role, settings.logins.as_ref())?;
    Ok(injected)
}

fn give_users(pod: &Value, settings: &Settings, earlier: Earlier) -> Result<Value, Refusal> {
    check_names(pod)?;
    route::check_annotation(pod)?;
    let is_fresh = earlier == Earlier::Renew || pod::sidecar(pod).is_none();
    if pod::sidecar(pod).is_none() && !pod::containers(pod).any(|it| needs_users(pod, it)) {
        return Ok(pod.clone());
    }
    let mut injected = pod.clone();
    let spec = &mut injected["spec"];
    let kept = pod::sidecar(pod).filter(|_| !is_fresh);
    let sidecar = kept.cloned().unwrap_or_else(|| parts::sidecar(pod, settings));
    let (mut first, main) = cover_containers(pod, &sidecar)?;
    place_sidecar(&mut first, sidecar);
    first.extend(logins::kept_step(pod));
    spec["initContainers"] = first.into();
    spec["containers"] = main.into();
    for volume in parts::volumes(settings) {
        put(&mut spec["volumes"], volume, earlier);
    }
    if is_fresh {
        for secret in &settings.pull_secrets {
            put(&mut spec["imagePullSecrets"], json!({"name": secret}), Earlier::Keep);
        }
        injected["metadata"]["annotations"][INJECTED_ANNOTATION] = env!("CARGO_PKG_VERSION").into();
    }
    Ok(injected)
}

fn check_names(pod: &Value) -> Result<(), Refusal> {
    let taken = |kind: &str, name: &str| {
        Err(Refusal(format!("whosit needs the name of the {kind} `{name}`; give it another")))
    };
    let covered = pod::containers(pod).filter(|it| needs_users(pod, it));
    let preparers = Vec::from_iter(covered.map(|it| names::preparer(name(it))));
    let mut own = pod::containers(pod).filter(|it| !is_sidecar(it) && !is_preparer(it)).map(name);
    if let Some(name) = own.find(|&name| name == SIDECAR || preparers.iter().any(|it| it == name)) {
        return taken("container", name);
    }
    match items(&pod["spec"]["volumes"]).iter().map(name).find(|name| VOLUMES.contains(name)) {
        Some(name) if pod::sidecar(pod).is_none() => taken("volume", name),
        _ => Ok(()),
    }
}

/// The init containers and the others. Each is prepared as late as can be, since an earlier init
/// container may be what writes its nsswitch.conf.
fn cover_containers(pod: &Value, sidecar: &Value) -> Result<(Vec<Value>, Vec<Value>), Refusal> {
    let (mut first, mut main) = (Vec::new(), Vec::new());
    for container in items(&pod["spec"]["initContainers"]).iter().filter(|it| !is_preparer(it)) {
        let (preparer, container) = cover(pod, sidecar, container)?;
        first.extend(preparer.into_iter().chain([container]));
    }
    for container in items(&pod["spec"]["containers"]) {
        let (preparer, container) = cover(pod, sidecar, container)?;
        first.extend(preparer);
        main.push(container);
    }
    Ok((first, main))
}

/// The container's preparer, if it needs one, and the container with its mounts.
fn cover(
    pod: &Value,
    sidecar: &Value,
    container: &Value,
) -> Result<(Option<Value>, Value), Refusal> {
    let target = name(container);
    let earlier =
        pod::containers(pod).find(|it| is_preparer(it) && name(it) == names::preparer(target));
    if !needs_users(pod, container) {
        return Ok((None, uncover(container, earlier)));
    }
    if container["image"].as_str().is_none_or(str::is_empty) {
        return Err(Refusal(format!("the container `{target}` has no image; give it one")));
    }
    let route = choose_route(pod, sidecar, container)?;
    let wanted = parts::mounts(target, route);
    let (mut mounts, mut kept) = (release(container, earlier, &wanted), earlier);
    for wanted in wanted {
        let path = mount_path(&wanted);
        match mounts.iter_mut().find(|mount| mount_path(mount) == path) {
            None => mounts.push(wanted),
            Some(mount) if name(mount) == name(&wanted) => *mount = wanted,
            // The container's own file goes to a new preparer, which adds whosit to a copy.
            Some(mount) if REWRITTEN.contains(&path) => (*mount, kept) = (wanted, None),
            Some(mount) => {
                return Err(Refusal(format!(
                    "the container `{target}` mounts `{}` at {path}, which whosit needs; remove \
                     that mount, or name the container in the annotation {SKIP_ANNOTATION}",
                    name(mount)
                )));
            }
        }
    }
    let mut preparer = kept
        .cloned()
        .unwrap_or_else(|| parts::preparer(pod, &uncover(container, earlier), |_| false));
    parts::follow_image(container, &mut preparer);
    parts::follow_route(target, route, &mut preparer);
    let mut container = container.clone();
    container["volumeMounts"] = mounts.into();
    Ok((Some(preparer), container))
}

fn choose_route(pod: &Value, sidecar: &Value, container: &Value) -> Result<Route, Refusal> {
    match Route::of(pod, container) {
        route if parts::takes_requests(sidecar) => Ok(route),
        Route::Files => Err(Refusal(format!(
            "an older whosit injected this pod, and its sidecar renders no files for the \
             annotation {FILES_ANNOTATION}; run the manifest through this version's `kube inject`"
        ))),
        Route::Module | Route::ModuleOrSocket => Ok(Route::Module),
    }
}

/// The container as it was before it was given `preparer`.
fn uncover(container: &Value, preparer: Option<&Value>) -> Value {
    let mut container = container.clone();
    if preparer.is_some() {
        container["volumeMounts"] = release(&container, preparer, &[]).into();
    }
    container
}

/// The container's mounts, less those of whosit that are not `wanted`. Where one of these took the
/// place of the container's own file, that comes back from the preparer.
fn release(container: &Value, preparer: Option<&Value>, wanted: &[Value]) -> Vec<Value> {
    let is_ours = |mount: &Value| VOLUMES.contains(&name(mount));
    let is_wanted = |mount: &Value| wanted.iter().any(|it| mount_path(it) == mount_path(mount));
    let (kept, gone): (Vec<_>, Vec<_>) = items(&container["volumeMounts"])
        .iter()
        .partition(|it| preparer.is_none() || !is_ours(it) || is_wanted(it));
    let own = preparer
        .into_iter()
        .flat_map(|it| items(&it["volumeMounts"]))
        .filter(|own| !is_ours(own) && gone.iter().any(|it| mount_path(it) == mount_path(own)));
    kept.into_iter().chain(own).cloned().collect()
}

/// A new sidecar goes first. An earlier one moves only if a preparer would run before it.
fn place_sidecar(first: &mut Vec<Value>, sidecar: Value) {
    let earlier = first.iter().position(is_sidecar).inspect(|&at| _ = first.remove(at));
    let latest = first.iter().position(is_preparer).unwrap_or(first.len());
    first.insert(earlier.unwrap_or(0).min(latest), sidecar);
}

/// Adds to a list of named items.
fn put(list: &mut Value, item: Value, earlier: Earlier) {
    let mut all = items(list).to_vec();
    match all.iter_mut().find(|it| name(it) == name(&item)) {
        Some(found) if earlier == Earlier::Renew => *found = item,
        Some(_) => {}
        None => all.push(item),
    }
    *list = all.into();
}
