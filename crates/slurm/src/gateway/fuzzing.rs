//! Properties of the rewrite of a submission.

use hyper::Method;
use serde_json::Value;

use super::environment::complete;
use super::submission::{Change, job_id};

/// The rewrite is done once, and changes nothing but a job's `environment`, which only grows.
pub(crate) fn submission(body: &[u8]) -> bool {
    assert_ne!(job_id(body), Some(0));
    let is_path = Change::of(&Method::POST, &String::from_utf8_lossy(body)).is_some();
    let defaults = [("HOME", "/home/\"é\\"), ("PATH", "/bin")];
    let Some(rewritten) = complete(body, &defaults) else { return is_path };
    assert_eq!(complete(&rewritten, &defaults), None);
    if let Ok(before) = serde_json::from_slice(body) {
        assert_grown(&before, &serde_json::from_slice(&rewritten).unwrap(), false);
    }
    true
}

fn assert_grown(before: &Value, after: &Value, may_grow: bool) {
    match (before, after) {
        (Value::Object(old), Value::Object(new)) => {
            assert!(
                may_grow || new.keys().all(|key| key == "environment" || old.contains_key(key))
            );
            old.iter().for_each(|(key, it)| assert_grown(it, &new[key], key == "environment"));
        }
        (Value::Array(old), Value::Array(new)) => {
            assert!(old.len() == new.len() || may_grow && old.len() < new.len());
            old.iter().zip(new).for_each(|(old, new)| assert_grown(old, new, false));
        }
        (Value::Null, Value::Array(_)) if may_grow => {}
        _ => assert_eq!(before, after),
    }
}

pub(crate) const SUBMISSIONS: [&str; 3] = [
    r##"{"script":"#!/bin/sh\necho é","job":{"name":"a","environment":["PATH=/x",1]},"job_id":7}"##,
    r#"{"jobs":[{ },{"environment":null},{"environment":{"SLURM_GET_USER_ENV":1}}],"hetjob":[{}]}"#,
    "/slurm/./v0.0.42//%6aob/submit",
];
