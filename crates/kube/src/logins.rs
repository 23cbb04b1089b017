//! Logins by ssh: which container gets them, the init step that wires sshd and PAM for it, and the
//! mounts that put the result in place.

use serde_json::{Value, json};

use crate::names::{
    FILES_ANNOTATION, LOGINS_ANNOTATION, LOGINS_STEP, LOGINS_VOLUME, SKIP_ANNOTATION,
};
use crate::route::Route;
use crate::shape::{is_within, items, mount_path, name};
use crate::{Refusal, parts, pod};

#[derive(Clone, Debug)]
pub struct Logins {
    /// The text of the policy file.
    pub policy: String,
    /// The same, for Slinky's workers.
    pub worker_policy: String,
    pub check_passwords: bool,
    pub without_sss: bool,
}

/// Those of Slinky's pods that run sshd.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Login,
    Worker { has_ssh: bool },
    Other,
}

/// Where the step leaves its work. The helper has the same names.
const OUTPUT_DIR: &str = "/.whosit/logins";
const PAM_DIR: &str = "/etc/pam.d";
const SSHD_CONFIG: &str = "/etc/ssh/sshd_config";
const SSHD_DROP_INS: &str = "/etc/ssh/sshd_config.d";

/// The kinds that the kubelet mounts read-only, whatever the mount says.
const READ_ONLY_VOLUMES: [&str; 5] = ["configMap", "downwardAPI", "image", "projected", "secret"];

/// What the step makes, and where the container mounts it. These are all by `subPath`, since a
/// volume's top is open to everybody, and sshd takes no command from such a folder.
const MOUNTS: [(&str, &str); 4] = [
    ("pam.d", PAM_DIR),
    ("programs", "/usr/libexec/whosit"),
    ("policy", "/etc/security/whosit.conf"),
    ("sshd", "/etc/ssh/sshd_config.d/00-whosit.conf"),
];

impl Role {
    /// Slinky gives a worker an sshd_config only if its NodeSet has `ssh.enabled`.
    pub(crate) fn of(pod: &Value) -> Self {
        let mut mounts = pod::containers(pod).flat_map(|it| items(&it["volumeMounts"]));
        match pod::slinky_component(pod) {
            Some("login") => Self::Login,
            Some("worker") => {
                Self::Worker { has_ssh: mounts.any(|it| mount_path(it) == SSHD_CONFIG) }
            }
            _ => Self::Other,
        }
    }
}

/// Takes out what [`wire`] put in.
pub(crate) fn unwire(pod: &Value) -> Value {
    let mut plain = pod.clone();
    let Some(step) = step(pod) else { return plain };
    let spec = &mut plain["spec"];
    spec["initContainers"] = without(&spec["initContainers"], LOGINS_STEP).cloned().collect();
    spec["volumes"] = without(&spec["volumes"], LOGINS_VOLUME).cloned().collect();
    for container in spec["containers"].as_array_mut().into_iter().flatten() {
        if is_wired(container) {
            let mounts = &container["volumeMounts"];
            let own = items(&step["volumeMounts"]).iter().filter(|it| is_stack(it));
            container["volumeMounts"] =
                without(mounts, LOGINS_VOLUME).chain(own).cloned().collect();
        }
    }
    plain
}

/// Gives logins to a pod that has its users, if it is to have any.
pub(crate) fn wire(pod: &mut Value, role: Role, logins: Option<&Logins>) -> Result<(), Refusal> {
    let Some((at, logins)) = choose(pod, role, logins)? else { return Ok(()) };
    let container = &pod["spec"]["containers"][at];
    check(pod, container)?;
    let step = new_step(pod, container, role, logins);
    // Its own stacks go to the step, which copies them. Left here, they would hide the copies.
    let own = items(&container["volumeMounts"]).iter().filter(|it| !is_stack(it)).cloned();
    let ours = MOUNTS.map(|(file, path)| match path {
        // Slinky's entry script runs `sed -i` on sshd's stack.
        PAM_DIR => json!({"name": LOGINS_VOLUME, "subPath": file, "mountPath": path}),
        _ => parts::file_mount(LOGINS_VOLUME, file, path),
    });
    let mounts = own.chain(ours).collect();
    let spec = &mut pod["spec"];
    spec["containers"][at]["volumeMounts"] = mounts;
    let mut first = items(&spec["initContainers"]).to_vec();
    if logins.check_passwords {
        let sidecars = first.iter_mut().filter(|it| pod::is_sidecar(it));
        sidecars.for_each(|it| it["args"] = json!(["--check-passwords"]));
    }
    spec["initContainers"] = first.into_iter().chain([step]).collect();
    let volume = json!({"name": LOGINS_VOLUME, "emptyDir": {}});
    spec["volumes"] = items(&spec["volumes"]).iter().cloned().chain([volume]).collect();
    Ok(())
}

/// The step of an earlier injection, in the image that its container has now.
pub(crate) fn kept_step(pod: &Value) -> Option<Value> {
    let mut step = step(pod)?.clone();
    let target = pod::containers(pod).find(|it| it["name"] == step["command"][2]);
    target.inspect(|container| parts::follow_image(container, &mut step));
    Some(step)
}

fn step(pod: &Value) -> Option<&Value> {
    items(&pod["spec"]["initContainers"]).iter().find(|it| pod::is_preparer(it) && is_wired(it))
}

fn is_wired(container: &Value) -> bool {
    items(&container["volumeMounts"]).iter().any(|it| name(it) == LOGINS_VOLUME)
}

/// The place of the container that runs sshd.
fn choose<'a>(
    pod: &Value,
    role: Role,
    logins: Option<&'a Logins>,
) -> Result<Option<(usize, &'a Logins)>, Refusal> {
    let find = |wanted: &str| {
        let mut containers = items(&pod["spec"]["containers"]).iter();
        containers.position(|it| name(it) == wanted && pod::needs_users(pod, it))
    };
    let value = &pod["metadata"]["annotations"][LOGINS_ANNOTATION];
    if value.is_null() {
        let at = match role {
            Role::Login => find("login"),
            Role::Worker { has_ssh: true } => find("slurmd"),
            Role::Worker { has_ssh: false } | Role::Other => None,
        };
        return Ok(at.zip(logins));
    }
    match (value.as_str().and_then(find), logins) {
        _ if value == "false" => Ok(None),
        (Some(at), Some(logins)) => Ok(Some((at, logins))),
        (Some(_), None) => Err(Refusal(format!(
            "the pod has the annotation {LOGINS_ANNOTATION}, and logins are off; set the chart's \
             logins.enabled, or give --logins"
        ))),
        (None, _) => Err(Refusal(format!(
            "the annotation {LOGINS_ANNOTATION} is {value}; write the name of the container that \
             runs sshd, which must not be an init container or in {SKIP_ANNOTATION}, or \"false\""
        ))),
    }
}

fn check(pod: &Value, container: &Value) -> Result<(), Refusal> {
    let refuse = |cause: &str, cure: &str| {
        Err(Refusal(format!(
            "the container `{}` cannot have logins, since {cause}; {cure}, or set the annotation \
             {LOGINS_ANNOTATION} to \"false\"",
            name(container)
        )))
    };
    let security = |key: &str| match &container["securityContext"][key] {
        Value::Null => &pod["spec"]["securityContext"][key],
        own => own,
    };
    let user = security("runAsUser");
    if security("runAsNonRoot") == true || !(user.is_null() || user == 0) {
        return refuse("sshd and PAM need root", "run it as root");
    }
    if Route::of(pod, container) == Route::Files {
        let cause = "in a rendered passwd everybody is a local user, to whom no rule applies";
        return refuse(cause, &format!("take it out of {FILES_ANNOTATION}"));
    }
    let volumes = items(&pod["spec"]["volumes"]);
    let mut names = pod::containers(pod).chain(volumes).map(name);
    if let Some(taken) = names.find(|it| [LOGINS_STEP, LOGINS_VOLUME].contains(it)) {
        return refuse(&format!("whosit needs the name `{taken}`"), "rename what has it");
    }
    for mount in items(&container["volumeMounts"]).iter().filter(|it| !is_stack(it)) {
        let path = mount_path(mount);
        // The runtime cannot make a mount point in such a volume.
        let is_closed = mount["readOnly"] == true
            || volumes
                .iter()
                .filter(|it| name(it) == name(mount))
                .any(|volume| READ_ONLY_VOLUMES.iter().any(|kind| !volume[kind].is_null()));
        let is_in_the_way = |ours| is_within(path, ours) || is_closed && is_within(ours, path);
        if let Some((_, ours)) = MOUNTS.into_iter().find(|&(_, ours)| is_in_the_way(ours)) {
            let cause = format!("its mount at {path} is in the way of {ours}");
            return refuse(&cause, "mount only the files that it needs, by subPath");
        }
    }
    Ok(())
}

/// A preparer that is root, whoever the image runs as, and that sees sshd's and PAM's config.
fn new_step(pod: &Value, container: &Value, role: Role, logins: &Logins) -> Value {
    let is_config =
        |path: &str| ["/etc/ssh", SSHD_CONFIG].contains(&path) || is_within(path, SSHD_DROP_INS);
    let mut step = parts::preparer(pod, container, |it| is_config(it) || is_within(it, PAM_DIR));
    parts::follow_image(container, &mut step);
    let mut mounts = items(&step["volumeMounts"]).to_vec();
    mounts.push(json!({"name": LOGINS_VOLUME, "mountPath": OUTPUT_DIR}));
    // `unwire` gives them back last, and a second injection must come to the same.
    mounts.sort_by_key(is_stack);
    step["volumeMounts"] = mounts.into();
    step["name"] = LOGINS_STEP.into();
    step["securityContext"]["runAsUser"] = 0.into();

    let policy = match role {
        Role::Worker { .. } => &logins.worker_policy,
        Role::Login | Role::Other => &logins.policy,
    };
    // The kubelet expands $(NAME) in a command.
    let (target, policy) = (name(container), policy.replace('$', "$$"));
    step["command"] = match logins.without_sss {
        true => {
            json!([parts::helper(), "logins-without-sss", target, policy, parts::nsswitch(target)])
        }
        false => json!([parts::helper(), "logins", target, policy]),
    };
    step
}

fn is_stack(mount: &Value) -> bool {
    is_within(mount_path(mount), PAM_DIR)
}

fn without<'a>(list: &'a Value, unwanted: &'a str) -> impl Iterator<Item = &'a Value> {
    items(list).iter().filter(move |it| name(it) != unwanted)
}
