//! Reaches the cluster through the user's own kubectl, so that every kind of kubeconfig works.

use std::io::{self, Read, Seek};
use std::process::{Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// A lost node would otherwise keep `kubectl exec` waiting for many minutes.
const EXEC_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Kubectl {
    pub context: Option<String>,
}

impl Kubectl {
    pub(super) fn pods(&self, namespaces: &[String]) -> Result<Vec<Value>, String> {
        #[derive(Deserialize)]
        struct List {
            items: Vec<Value>,
        }
        let mut places = Vec::from_iter(namespaces.iter().map(|it| format!("--namespace={it}")));
        places.sort();
        places.dedup();
        if places.is_empty() {
            places.push("--all-namespaces".into());
        }
        let mut pods = Vec::new();
        for place in &places {
            let list = self.run::<List>(&["get", "pods", "--output=json", place], None);
            pods.extend(list.map_err(|problem| format!("cannot list the pods: {problem}"))?.items);
        }
        Ok(pods)
    }

    pub(super) fn exec<T: DeserializeOwned>(
        &self,
        (namespace, pod): (&str, &str),
        container: &str,
        command: &[&str],
    ) -> Result<T, String> {
        let exec = ["exec", "--namespace", namespace, "--container", container, pod, "--"];
        self.run(&[&exec, command].concat(), Some(EXEC_TIMEOUT))
    }

    /// The exit status is passed over, since `whosit status` has an answer with 3 too.
    fn run<T: DeserializeOwned>(
        &self,
        arguments: &[&str],
        timeout: Option<Duration>,
    ) -> Result<T, String> {
        let [stdout, stderr] =
            self.output(arguments, timeout).map_err(|error| match error.kind() {
                io::ErrorKind::NotFound => "there is no kubectl on the PATH; install it".into(),
                _ => format!("kubectl: {error}"),
            })?;
        let stderr = String::from_utf8_lossy(&stderr);
        let is_cause = |line: &&str| !line.is_empty() && !line.starts_with("command terminated");
        match stderr.lines().rfind(is_cause) {
            Some(cause) if stdout.is_empty() => Err(cause.trim_start_matches("whosit: ").into()),
            _ => serde_json::from_slice(&stdout)
                .map_err(|error| format!("kubectl's answer cannot be read: {error}")),
        }
    }

    fn output(&self, arguments: &[&str], timeout: Option<Duration>) -> io::Result<[Vec<u8>; 2]> {
        let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
        let mut child = Command::new("kubectl")
            .args(self.context.iter().map(|context| format!("--context={context}")))
            .args(arguments)
            // The listing comes first, and may have to ask the user to log in.
            .stdin(if timeout.is_some() { Stdio::null() } else { Stdio::inherit() })
            .stdout(stdout.try_clone()?)
            .stderr(stderr.try_clone()?)
            .spawn()?;
        let started = Instant::now();
        while child.try_wait()?.is_none() {
            if let Some(timeout) = timeout.filter(|&timeout| started.elapsed() > timeout) {
                child.kill().and_then(|()| child.wait())?;
                return Err(io::Error::other(format!("no answer in {} s", timeout.as_secs())));
            }
            thread::sleep(Duration::from_millis(20));
        }
        let read = |mut file: std::fs::File| {
            let mut bytes = Vec::new();
            file.rewind().and_then(|()| file.read_to_end(&mut bytes)).map(|_| bytes)
        };
        Ok([read(stdout)?, read(stderr)?])
    }
}
