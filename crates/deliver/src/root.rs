//! Paths in a host's or an image's tree.

use std::fs;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use whosit_net::text::Limit;

use crate::{Error, failed};

const MAX_LINKS: usize = 40;

pub(crate) struct Root<'a>(pub(crate) &'a Path);

impl Root<'_> {
    /// Follows links as a process inside the tree would: an image's absolute link must not lead to
    /// the host's file.
    pub(crate) fn resolve(&self, path: impl AsRef<Path>) -> Result<PathBuf, Error> {
        let path = path.as_ref();
        let (mut inside, mut rest, mut links) = (PathBuf::new(), path.to_owned(), 0);
        loop {
            let mut components = rest.components();
            let Some(first) = components.next() else { return Ok(self.0.join(inside)) };
            let mut after = components.as_path().to_owned();
            match first {
                Component::RootDir => inside.clear(),
                Component::ParentDir => _ = inside.pop(),
                Component::Normal(name) => match fs::read_link(self.0.join(&inside).join(name)) {
                    Ok(_) if links == MAX_LINKS => {
                        return Err(failed("follow", path)(rustix::io::Errno::LOOP));
                    }
                    Ok(target) => (after, links) = (target.join(after), links + 1),
                    Err(_) => inside.push(name),
                },
                Component::CurDir | Component::Prefix(_) => {}
            }
            rest = after;
        }
    }

    /// The folder of the glibc that can load `module`. The loader searches it with no cache.
    pub(crate) fn library_dir(&self, module: &[u8]) -> Result<PathBuf, Error> {
        let multiarch = format!("lib/{}-linux-gnu", multiarch_cpu());
        for dir in [&multiarch, "lib64", "lib"]
            .iter()
            .flat_map(|dir| [format!("/usr/{dir}"), format!("/{dir}")])
        {
            let mut header = [0; 20];
            let libc = self.resolve(format!("{dir}/libc.so.6"))?;
            // Alpine's gcompat gives that name to a shim over musl.
            if !libc.ends_with("libgcompat.so.0")
                && fs::File::open(libc).and_then(|mut libc| libc.read_exact(&mut header)).is_ok()
                && architecture(&header) == architecture(module)
            {
                return self.resolve(dir);
            }
        }
        Err(Error::NoGlibc(self.0.to_owned()))
    }

    /// Where nsswitch.conf is to be written, and what glibc reads now.
    pub(crate) fn nsswitch(&self) -> Result<(PathBuf, Vec<u8>), Error> {
        let path = self.resolve("/etc/nsswitch.conf")?;
        // SUSE ships the file in /usr/etc, and one in /etc replaces it whole.
        for source in [&path, &self.resolve("/usr/etc/nsswitch.conf")?] {
            match Limit::WRITTEN.read(source) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                read => return Ok((path.clone(), read.map_err(failed("read", source))?)),
            }
        }
        Ok((path, Vec::new()))
    }
}

/// The magic, class and byte order, and the machine, of an ELF header.
pub(crate) fn architecture(elf: &[u8]) -> Option<(&[u8], &[u8])> {
    elf.get(..6).zip(elf.get(18..20))
}

pub(crate) fn multiarch_cpu() -> &'static str {
    match std::env::consts::ARCH {
        "powerpc64" if cfg!(target_endian = "little") => "powerpc64le",
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_link_leads_out_of_the_tree() {
        let tree = tempfile::tempdir().unwrap();
        let link =
            |target, name| std::os::unix::fs::symlink(target, tree.path().join(name)).unwrap();
        link("/etc/authselect", "absolute");
        link("../../../etc", "relative");
        link("loop", "loop");
        let root = Root(tree.path());
        assert_eq!(root.resolve("/absolute/x").unwrap(), tree.path().join("etc/authselect/x"));
        assert_eq!(root.resolve("/relative/x").unwrap(), tree.path().join("etc/x"));
        assert!(root.resolve("/loop").is_err());
    }
}
