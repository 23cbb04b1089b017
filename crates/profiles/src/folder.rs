//! Writing a plan's Terraform into a folder that may also hold the user's files and state.

use std::collections::BTreeSet;
use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::Plan;
use crate::terraform::{self, MAIN, MARK, METADATA, MODULES};

#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    #[error("whosit did not write {}, so it changed nothing; move that, or choose another folder", .0.display())]
    Foreign(PathBuf),
    #[error("cannot write {}", .0.display())]
    Io(PathBuf, #[source] io::Error),
}

impl Plan {
    /// Every file is written in full beside its place before the first is renamed. Returns the
    /// modules that were removed because their identities are gone.
    pub fn write(&self, folder: &Path) -> Result<Vec<PathBuf>, WriteError> {
        let files: Vec<_> = terraform::files(self)
            .into_iter()
            .map(|(path, text)| (folder.join(path), text))
            .collect();
        for (path, _) in &files {
            if owner(path).map_err(at(path))? == Owner::Other {
                return Err(WriteError::Foreign(path.clone()));
            }
        }
        let staged =
            files.iter().map(|(path, text)| Ok((stage(path, text).map_err(at(path))?, path)));
        for (temporary, path) in staged.collect::<Result<Vec<_>, _>>()? {
            temporary.persist(path).map_err(|error| at(path)(error.error))?;
        }
        let modules = folder.join(MODULES);
        self.remove_other_modules(&modules).map_err(at(&modules))
    }

    /// A blueprint that still named such a module would go on granting what it holds.
    fn remove_other_modules(&self, modules: &Path) -> io::Result<Vec<PathBuf>> {
        let mut removed = BTreeSet::new();
        for entry in fs::read_dir(modules)? {
            let entry = entry?;
            let is_planned = self.identities.iter().any(|it| entry.file_name() == *it.name);
            if is_planned || !entry.file_type()?.is_dir() {
                continue;
            }
            for file in [MAIN, METADATA].map(|name| entry.path().join(name)) {
                if owner(&file)? == Owner::Whosit {
                    fs::remove_file(file)?;
                    removed.insert(entry.path());
                }
            }
        }
        // A folder stays if the user keeps something in it.
        removed.iter().for_each(|module| _ = fs::remove_dir(module));
        Ok(removed.into_iter().collect())
    }
}

#[derive(PartialEq, Eq)]
enum Owner {
    Nobody,
    Whosit,
    Other,
}

fn owner(path: &Path) -> io::Result<Owner> {
    match fs::symlink_metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Owner::Nobody),
        Err(error) => return Err(error),
        Ok(metadata) if !metadata.is_file() => return Ok(Owner::Other),
        Ok(_) => {}
    }
    let mut start = Vec::new();
    File::open(path)?.take(256).read_to_end(&mut start)?;
    let is_marked = String::from_utf8_lossy(&start).lines().take(2).any(|it| it.contains(MARK));
    Ok(if is_marked { Owner::Whosit } else { Owner::Other })
}

fn stage(path: &Path, text: &str) -> io::Result<TempPath> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let mut file =
        tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    Ok(file.into_temp_path())
}

fn at(path: &Path) -> impl FnOnce(io::Error) -> WriteError {
    |error| WriteError::Io(path.into(), error)
}
