//! The webhook's side of an `AdmissionReview`.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::{Earlier, Refusal, Settings, inject, pod};

pub struct Answer {
    /// What goes back to the API server.
    pub review: Value,
    /// `NAMESPACE/NAME`, or only the start of a name that is yet to be made up.
    pub pod: String,
    pub verdict: Verdict,
}

pub enum Verdict {
    Unchanged,
    Injected,
    Refused(Refusal),
}

/// An error means that `body` is no review at all.
pub fn answer(body: &[u8], settings: &Settings) -> Result<Answer, Refusal> {
    let review: Value =
        serde_json::from_slice(body).map_err(|error| Refusal(format!("not JSON: {error}")))?;
    let request = &review["request"];
    if review["apiVersion"] != API_VERSION || !request["uid"].is_string() {
        return Err(Refusal(format!("not an AdmissionReview of {API_VERSION} with a request")));
    }
    let mut response = json!({"uid": request["uid"], "allowed": true});
    let verdict = match patch(request, settings) {
        Ok(patch) if patch.is_empty() => Verdict::Unchanged,
        Ok(patch) => {
            response["patchType"] = "JSONPatch".into();
            response["patch"] = STANDARD.encode(Value::from(patch).to_string()).into();
            Verdict::Injected
        }
        Err(refusal) => {
            response["allowed"] = false.into();
            response["status"] = json!({"code": 400, "message": refusal.to_string()});
            Verdict::Refused(refusal)
        }
    };
    let metadata = &request["object"]["metadata"];
    let name = metadata["name"].as_str().or(metadata["generateName"].as_str());
    let namespace = request["namespace"].as_str();
    Ok(Answer {
        review: json!({"apiVersion": API_VERSION, "kind": "AdmissionReview", "response": response}),
        pod: format!("{}/{}", namespace.unwrap_or_default(), name.unwrap_or_default()),
        verdict,
    })
}

/// Only a new pod can be given containers, however widely the webhook has been registered.
fn patch(request: &Value, settings: &Settings) -> Result<Vec<Value>, Refusal> {
    let (kind, before) = (&request["kind"], &request["object"]);
    let is_new_pod =
        kind["group"] == "" && kind["kind"] == "Pod" && request["operation"] == "CREATE";
    if !is_new_pod || !pod::wish(before).map(|_| pod::is_selected(before))? {
        return Ok(Vec::new());
    }
    let after = inject(before, settings, Earlier::Keep)?;
    // To add a member that exists is to replace it. No key at this depth needs escaping.
    let changes = ["metadata", "spec"].into_iter().flat_map(|part| {
        let members = after[part].as_object().into_iter().flatten();
        members.filter(move |(key, value)| before[part][key] != **value).map(
            move |(key, value)| json!({"op": "add", "path": format!("/{part}/{key}"), "value": value}),
        )
    });
    Ok(changes.collect())
}

const API_VERSION: &str = "admission.k8s.io/v1";
