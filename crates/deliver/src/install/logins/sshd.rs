//! Names the key command to sshd: in a drop-in if sshd would read that first, and otherwise at the
//! top of sshd_config.

use std::path::{Path, PathBuf};

use regex_lite::Regex;
use whosit_wiring::sshd::{self, CONFIG, DROP_IN, Directive};

use super::{Edit, Logins, changed, collect, list, read, read_sshd_file, refusal, stack};
use crate::root::Root;
use crate::{Error, text};

/// As in sshd.
const MAX_DEPTH: usize = 16;

pub(super) fn add(
    root: &Root<'_>,
    helper: &str,
    logins: &Logins<'_>,
    notes: &mut Vec<String>,
) -> Result<Vec<Edit>, Error> {
    let (config, drop_in) = (read_sshd_file(root, CONFIG)?, read(root, DROP_IN)?);
    let mut survey = Survey::default();
    survey.read(root, Path::new(CONFIG), false, 0)?;
    survey.check_pam(&config.0)?;
    if logins.keep_key_command {
        notes.push(format!(
            "the directory's keys count only if a key command of yours runs `{helper} ssh-keys USER`"
        ));
        return take_out(root);
    }
    let was_wired = [&config, &drop_in].iter().any(|(_, conf)| restored(conf) != *conf);
    match &survey.command {
        Some((path, Command::Sss)) if !logins.without_sss && !was_wired => {
            let why = "sshd asks SSSD for keys, and takes only one AuthorizedKeysCommand; add \
                       --without-sss to replace it, or --keep-key-command";
            return Err(refusal(path, why));
        }
        Some((path, Command::Other)) => {
            return Err(refusal(
                path,
                format!(
                    "it has an AuthorizedKeysCommand, and sshd takes only one; take it out, or \
                     let it run `{helper} ssh-keys USER` too and add --keep-key-command"
                ),
            ));
        }
        _ => {}
    }
    notes.extend(survey.under_match.iter().map(|path| {
        let path = path.display();
        format!("a Match block in {path} has its own AuthorizedKeysCommand, which wins there")
    }));

    let ((path, conf), (other, unused)) =
        if survey.drop_in_wins { (drop_in, config) } else { (config, drop_in) };
    // A Match block's command may count on the user that is set now.
    let user = survey.user.filter(|_| !survey.under_match.is_empty());
    let user = user.as_deref().map_or(sshd::USER, str::as_bytes);
    let ours = collect(|emit| sshd::key_command(helper.as_bytes(), user, emit));
    let mut edits = vec![(path, [ours, restored(&conf)].concat())];
    edits.extend(changed(other, &unused, restored(&unused)));
    Ok(edits)
}

pub(super) fn take_out(root: &Root<'_>) -> Result<Vec<Edit>, Error> {
    let files = [read(root, DROP_IN)?, read(root, CONFIG)?];
    Ok(files.into_iter().filter_map(|(path, conf)| changed(path, &conf, restored(&conf))).collect())
}

/// The administrator's own lines must not be left with a key command that is gone.
pub(super) fn check_unused(root: &Root<'_>) -> Result<(), Error> {
    let mut survey = Survey::default();
    // What `install` would refuse, or cannot read, is no reason to keep whosit on a machine.
    _ = survey.read(root, Path::new(CONFIG), false, 0);
    let why = "a line of your own names whosit's key command; take it out, and try again";
    survey.names_whosit.map_or(Ok(()), |path| Err(refusal(&path, why)))
}

fn restored(conf: &[u8]) -> Vec<u8> {
    collect(|emit| sshd::restore(conf, emit))
}

/// What sshd would go by without whosit's lines.
#[derive(Default)]
struct Survey {
    use_pam: Option<String>,
    pam_service: Option<String>,
    command: Option<(PathBuf, Command)>,
    user: Option<String>,
    /// The files in which a Match block has a key command.
    under_match: Vec<PathBuf>,
    /// A file with whosit's key command, in a line that whosit has not written.
    names_whosit: Option<PathBuf>,
    drop_in_wins: bool,
}

enum Command {
    None,
    Sss,
    Other,
}

impl Survey {
    /// A Match block lasts to the end of its file, and covers the files that it includes.
    fn read(
        &mut self,
        root: &Root<'_>,
        inside: &Path,
        mut in_match: bool,
        depth: usize,
    ) -> Result<(), Error> {
        let (path, conf) = read(root, inside)?;
        if depth > MAX_DEPTH {
            return Err(refusal(&path, "its Include lines form a loop; mend them"));
        }
        if inside == Path::new(DROP_IN) && !in_match {
            self.drop_in_wins |= self.command.is_none() && self.user.is_none();
        }
        for line in sshd::directives(&restored(&conf)) {
            in_match |= line.is(b"Match");
            if line.is_whosit_command() {
                self.names_whosit = Some(path.clone());
            }
            if line.is(b"Include") {
                for pattern in line.words() {
                    for file in expand(root, &text(pattern))? {
                        self.read(root, &file, in_match, depth + 1)?;
                    }
                }
            } else if !in_match {
                self.see(&path, line);
            } else if line.is(b"AuthorizedKeysCommand") && !self.under_match.contains(&path) {
                self.under_match.push(path.clone());
            } else if line.is(b"PAMServiceName")
                && let Some(service) = line.words().next().filter(|it| *it != b"sshd")
                && !stack::checks_accounts(root, service)?
            {
                let why = "PAMServiceName in a Match block names a stack that would let refused \
                           users in; add whosit's account lines to it, as docs/logins.md shows";
                return Err(refusal(&path, why));
            }
        }
        Ok(())
    }

    fn see(&mut self, path: &Path, line: Directive<'_>) {
        let word = text(line.words().next().unwrap_or_default()).into_owned();
        if line.is(b"UsePAM") {
            self.use_pam.get_or_insert(word);
        } else if line.is(b"PAMServiceName") {
            self.pam_service.get_or_insert(word);
        } else if line.is(b"AuthorizedKeysCommandUser") {
            self.user.get_or_insert(word);
        } else if line.is(b"AuthorizedKeysCommand") {
            let command = match word.eq_ignore_ascii_case("none") {
                true => Command::None,
                false if line.is_sss_command() => Command::Sss,
                false => Command::Other,
            };
            self.command.get_or_insert((path.to_owned(), command));
        }
    }

    /// Without whosit's account line, a key in her home would let a refused user in. Turning PAM
    /// on is left to the administrator, since a stack that has never run may refuse root.
    fn check_pam(&self, config: &Path) -> Result<(), Error> {
        if !self.use_pam.as_ref().is_some_and(|it| it.eq_ignore_ascii_case("yes")) {
            let why = "sshd does not use PAM; set `UsePAM yes`, and make sure that root still \
                       gets in";
            return Err(refusal(config, why));
        }
        if self.pam_service.as_ref().is_some_and(|service| service != "sshd") {
            let why = "PAMServiceName names a stack other than /etc/pam.d/sshd; take it out";
            return Err(refusal(config, why));
        }
        Ok(())
    }
}

/// The files of an Include in sshd's order, with whosit's drop-in as if it were there.
fn expand(root: &Root<'_>, pattern: &str) -> Result<Vec<PathBuf>, Error> {
    let mut found = vec![PathBuf::new()];
    for part in &Path::new("/etc/ssh").join(pattern) {
        let Some(glob) = glob(&part.to_string_lossy()) else {
            found.iter_mut().for_each(|path| path.push(part));
            continue;
        };
        for folder in std::mem::take(&mut found) {
            let mut entries = list(root, &folder)?;
            if Path::new(DROP_IN).parent() == Some(&folder) && root.resolve(&folder)?.is_dir() {
                entries.push(DROP_IN.into());
            }
            found.extend(entries.into_iter().filter(|entry| {
                let name = entry.file_name().unwrap_or_default().to_string_lossy();
                !name.starts_with('.') && glob.is_match(&name)
            }));
        }
    }
    found.sort();
    found.dedup();
    Ok(found)
}

/// `None` for a plain name.
fn glob(part: &str) -> Option<Regex> {
    let pieces = part.chars().map(|letter| match letter {
        '*' => ".*".to_owned(),
        '?' => ".".to_owned(),
        '[' | ']' | '-' | '!' | '^' => letter.to_string(),
        _ => regex_lite::escape(&letter.to_string()),
    });
    let pattern = format!("^{}$", String::from_iter(pieces).replace("[!", "[^"));
    Regex::new(&pattern).ok().filter(|_| part.contains(['*', '?', '[']))
}
