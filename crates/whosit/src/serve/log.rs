//! The log, on standard error. Text from outside goes into it only through [`escaped`].

use std::fmt::Display;
use std::io;

use clap::ValueEnum;
use tracing::{Level, error};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;
use whosit_directory::printable;

use crate::Exit;
use crate::output::Errors;

#[derive(ValueEnum, Clone, Copy)]
pub(crate) enum LogFormat {
    Text,
    Json,
}

/// From here on a panic in any thread ends the process, which must not limp on without it.
pub(crate) fn start(format: LogFormat) -> anyhow::Result<()> {
    let lines = tracing_subscriber::fmt::layer().with_writer(io::stderr).with_target(false);
    // It would report a closed standard error by printing to it, which panics.
    let lines = lines.log_internal_errors(false);
    let lines = match format {
        LogFormat::Text => lines.boxed(),
        LogFormat::Json => lines.json().flatten_event(true).boxed(),
    };
    // A library's events could hold anything, such as a signed URL.
    let own = Targets::new().with_target("whosit", Level::INFO);
    tracing_subscriber::registry().with(lines).with(own).try_init()?;
    std::panic::set_hook(Box::new(|panic| {
        error!("this is a bug in whosit, which {}", escaped(panic));
        std::process::exit(Exit::Failed as i32);
    }));
    Ok(())
}

pub(super) fn fatal(error: &anyhow::Error) {
    match error.downcast_ref() {
        Some(Errors(lines)) => lines.iter().for_each(|line| error!("{}", escaped(line))),
        None => error!("{}", escaped(error)),
    }
}

/// With its causes, if it is an error.
pub(crate) fn escaped(text: impl Display) -> String {
    printable(&format!("{text:#}")).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// It runs itself again, as the child that is to die.
    #[test]
    fn a_panic_in_any_thread_ends_the_process() {
        const CHILD: &str = "WHOSIT_TEST_CHILD";
        if std::env::var_os(CHILD).is_some() {
            start(LogFormat::Json).unwrap();
            _ = std::thread::spawn(|| panic!("on purpose")).join();
            return;
        }
        let mut child = std::process::Command::new(std::env::current_exe().unwrap());
        let output = child.arg("a_panic_in_any_thread").env(CHILD, "").output().unwrap();
        let event: serde_json::Value = serde_json::from_slice(&output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(Exit::Failed as i32));
        assert!(event["message"].as_str().unwrap().contains("on purpose"));
    }
}
