//! Changes files that authselect generates, in a way that outlasts `authselect apply-changes`.
//!
//! Only a profile can do that. whosit's is a folder of links to the files of the profile that was
//! selected, its base, with a file of its own for each template that it changes.

use std::fs;
use std::io::ErrorKind::NotFound;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::install::{Change, make_dir, replace, run};
use crate::root::Root;
use crate::{Error, failed, read_if_there};

const PROFILE: &str = "custom/whosit";
const FOLDER: &str = "/etc/authselect/custom/whosit";
/// In that folder, and holds the base's id.
const BASE_FILE: &str = "whosit-base";

pub(crate) struct Authselect {
    base: String,
    features: Vec<String>,
    /// Whether whosit's profile is the selected one.
    is_ours: bool,
}

impl Authselect {
    /// Whether `path` in the tree is a link to a file that authselect has generated.
    pub(crate) fn manages(root: &Root<'_>, path: &str) -> Result<bool, Error> {
        let folder = root.resolve("/etc/authselect")?;
        Ok(root.resolve(path)?.parent() == Some(&folder) && folder.join("authselect.conf").exists())
    }

    /// `None` if the host does not have the program.
    pub(crate) fn current() -> Result<Option<Self>, Error> {
        let raw = match run(Command::new("authselect").args(["current", "--raw"])) {
            Err(Error::Io { cause, .. }) if cause.kind() == NotFound => return Ok(None),
            raw => raw?,
        };
        let mut words = raw.split_whitespace().map(str::to_owned);
        let mut base = words.next().unwrap_or_default();
        let path = Path::new(FOLDER).join(BASE_FILE);
        let is_ours = base == PROFILE && path.exists();
        if is_ours {
            base = fs::read_to_string(&path).map_err(failed("read", &path))?.trim().to_owned();
        }
        Ok(Some(Self { base, features: words.collect(), is_ours }))
    }

    /// The base's template, which it need not have.
    pub(crate) fn template(&self, name: &str) -> Result<Vec<u8>, Error> {
        read_if_there(&self.base_folder().join(name))
    }

    /// What the base makes of a template, under a heading. `option` is one of `authselect test`.
    pub(crate) fn generated(&self, option: &str) -> Result<String, Error> {
        run(Command::new("authselect").args(["test", &self.base]).args(&self.features).arg(option))
    }

    pub(crate) fn is_ours(&self) -> bool {
        self.is_ours
    }

    /// Puts `template` in the place of the base's. If authselect refuses, nothing has changed.
    pub(crate) fn set(&self, name: &str, template: &[u8]) -> Result<Change, Error> {
        let path = Path::new(FOLDER).join(name);
        if self.is_ours {
            // An update of the base may have brought a new template.
            self.link_base()?;
            let before = fs::read(&path).unwrap_or_default();
            let change = replace(path.clone(), template)?;
            return self
                .select(PROFILE)
                .map(|()| change)
                .inspect_err(|_| _ = replace(path, &before));
        }
        remove_profile()?;
        if Path::new(FOLDER).exists() {
            return Err(Error::ForeignProfile(FOLDER.into()));
        }
        make_dir(Path::new(FOLDER))?;
        let set = || {
            replace(Path::new(FOLDER).join(BASE_FILE), format!("{}\n", self.base).as_bytes())?;
            self.link_base()?;
            replace(path, template)?;
            self.select(PROFILE).map(|()| Change::Selected(PROFILE.into()))
        };
        set().inspect_err(|_| _ = remove_profile())
    }

    /// Goes back to the base's template, and to the base itself if no other is changed.
    pub(crate) fn unset(&self, name: &str) -> Result<Change, Error> {
        let path = Path::new(FOLDER).join(name);
        if !self.is_ours {
            let was_there = remove_profile()?;
            return Ok(if was_there {
                Change::Removed(FOLDER.into())
            } else {
                Change::Unchanged(path)
            });
        }
        let is_other = |it: &PathBuf| !it.is_symlink() && *it != path && !it.ends_with(BASE_FILE);
        if files_of(Path::new(FOLDER))?.iter().any(is_other) {
            fs::remove_file(&path).map_err(failed("remove", &path))?;
            self.link_base()?;
            return self.select(PROFILE).map(|()| Change::Removed(path));
        }
        self.select(&self.base)?;
        remove_profile()?;
        Ok(Change::Selected(self.base.clone()))
    }

    /// Never with `--force`, which would overwrite what an administrator has changed by hand.
    fn select(&self, profile: &str) -> Result<(), Error> {
        run(Command::new("authselect").args(["select", profile]).args(&self.features)).map(drop)
    }

    fn link_base(&self) -> Result<(), Error> {
        for target in files_of(&self.base_folder())? {
            let link = Path::new(FOLDER).join(target.file_name().unwrap_or_default());
            if link.symlink_metadata().is_err() {
                symlink(target, &link).map_err(failed("create", &link))?;
            }
        }
        Ok(())
    }

    fn base_folder(&self) -> PathBuf {
        if self.base.starts_with("custom/") {
            return Path::new("/etc/authselect").join(&self.base);
        }
        let [vendor, default] = ["vendor", "default"]
            .map(|it| Path::new("/usr/share/authselect").join(it).join(&self.base));
        if vendor.exists() { vendor } else { default }
    }
}

fn files_of(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let list = fs::read_dir(folder).and_then(|list| list.map(|it| Ok(it?.path())).collect());
    list.map_err(failed("read", folder))
}

/// Returns whether it was there. A folder of that name that whosit has not made stays.
fn remove_profile() -> Result<bool, Error> {
    let folder = Path::new(FOLDER);
    let is_there = folder.join(BASE_FILE).exists();
    if is_there {
        fs::remove_dir_all(folder).map_err(failed("remove", folder))?;
    }
    Ok(is_there)
}
