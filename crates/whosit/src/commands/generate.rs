//! `generate`: the files that a package holds beside the binary.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;
use clap::{CommandFactory, Subcommand};
use clap_complete::Shell;

use crate::cli::Cli;
use crate::{Exit, HELPER, MODULE, PAM_MODULE};

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Write a manual page for each command
    Man {
        /// Where to write them, such as /usr/local/share/man/man1
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Print the script that completes whosit's commands in a shell
    Completions {
        /// The shell that is to load it
        shell: Shell,
    },
    /// Write the NSS module, the PAM module and the helper, for a package. Nothing is wired
    Modules {
        /// Where to write them
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
}

pub(crate) fn run(command: Command) -> anyhow::Result<Exit> {
    match command {
        Command::Man { folder } => write_pages(&folder)
            .with_context(|| format!("cannot write the manual pages in {}", folder.display()))?,
        Command::Completions { shell } => {
            // The generator panics if it cannot write, as into a closed pipe.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "whosit", &mut script);
            io::stdout().write_all(&script)?;
        }
        Command::Modules { folder } => whosit_deliver::unpack(&folder, MODULE, PAM_MODULE, HELPER)?,
    }
    Ok(Exit::Done)
}

fn write_pages(folder: &Path) -> io::Result<()> {
    std::fs::create_dir_all(folder)?;
    clap_mangen::generate_to(Cli::command(), folder)
}
