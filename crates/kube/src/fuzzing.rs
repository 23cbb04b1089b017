//! Properties of the readers of manifests and admission reviews.

use crate::{Logins, Settings, admission, manifest};

whosit_fuzzing::targets! {
    kube_manifest: [DEPLOYMENT, POD],
    admission_review: [review()],
}

/// What is written can be read, and needs no second injection.
fn kube_manifest(input: &[u8]) -> bool {
    let Ok(text) = str::from_utf8(input) else { return false };
    let Ok(once) = manifest::filter(text, &settings()) else { return false };
    if once.changed > 0 {
        let twice = manifest::filter(&once.text, &settings());
        assert_eq!(twice.map(|it| it.changed).map_err(|it| it.to_string()), Ok(0), "{}", once.text);
    }
    once.changed > 0
}

fn admission_review(body: &[u8]) -> bool {
    let Ok(answer) = admission::answer(body, &settings()) else { return false };
    let response = &answer.review["response"];
    assert!(response["uid"].is_string());
    assert!(response["allowed"] == true || response["patch"].is_null());
    response["patch"].is_string()
}

fn settings() -> Settings {
    let (policy, worker_policy) = Default::default();
    Settings {
        image: "whosit:1".into(),
        pull_policy: None,
        pull_secrets: vec!["pull".into()],
        secret: "follower".into(),
        memory_mib: 64,
        logins: Some(Logins { policy, worker_policy, check_passwords: true, without_sss: true }),
    }
}

fn review() -> String {
    format!(
        r#"{{"apiVersion":"admission.k8s.io/v1","request":{{"uid":"1","operation":"CREATE",
        "kind":{{"group":"","kind":"Pod"}},"object":{POD}}}}}"#
    )
}

const POD: &str = r#"{"apiVersion":"v1","kind":"Pod","metadata":{"name":"a",
"labels":{"app.kubernetes.io/name":"login","app.kubernetes.io/component":"login"},
"annotations":{"whosit/rendered-files":"b"}},"spec":{"securityContext":{"runAsUser":0},
"volumes":[{"name":"v"}],"initContainers":[{"name":"b","image":"i"}],
"containers":[{"name":"login","image":"i","volumeMounts":[{"name":"v","mountPath":"/v"}]}]}}"#;

const DEPLOYMENT: &str = r#"kind: Service
--- # next
# a heading
apiVersion: apps/v1
kind: Deployment
metadata: {name: a, annotations: {"on": "yes", é: "a\tb"}}
spec:
  template:
    metadata: {labels: {whosit/inject: "true"}}
    spec:
      volumes: [{name: v, secret: {defaultMode: 0600}}]
      containers:
      - name: a
        image: i
        args: [1.5, null, [], "-"]
"#;
