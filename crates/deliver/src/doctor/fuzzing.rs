//! Properties of the readers of ELF files, Go's build notes and scripts' first lines.

use super::elf::Elf;
use super::program::{Libc, Resolver, interpreter};

pub(crate) fn elf(input: &[u8]) -> bool {
    if let Some(name) = interpreter(input) {
        assert!(!name.is_empty() && !name.contains(['\n', ' ']));
        return true;
    }
    let Ok(elf) = Elf::parse(input) else { return false };
    let names = [elf.interpreter, elf.soname, elf.rpath, elf.runpath];
    assert!(names.into_iter().flatten().all(|name| !name.contains(&0)));
    for linked in [None, Libc::of_library(&elf)] {
        assert!(Resolver::of(&elf, linked).to_string().len() < 300);
    }
    true
}

/// A script, and the smallest ELF file that has all that is looked for.
pub(crate) fn programs() -> [Vec<u8>; 2] {
    let words = |words: &[u64]| Vec::from_iter(words.iter().flat_map(|it| it.to_le_bytes()));
    let names = b"/ld.so\0libc.so.6\0$ORIGIN\0getpwnam\0gnu_get_libc_version\0\
        GNU C Library release version 2.28.\0/nscd/so\0\xff Go buildinf:\x08\x02\
        ................\x06go1.24\x28build\tCGO_ENABLED=1\nbuild\t-tags=osusergo";
    let (dynamic_at, names_at, len) = (232, 328, names.len() as u64);
    // Each is a type with its flags, an offset, two addresses, two sizes and an alignment.
    let segment = |kind: u64, at, len| words(&[kind | 6 << 32, at, at, at, len, len, 1]);
    let file = [
        b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0\x03\0\x3e\0\x01\0\0\0".to_vec(),
        words(&[0, 64, 0]),
        b"\0\0\0\0\x40\0\x38\0\x03\0\0\0\0\0\0\0".to_vec(),
        segment(1, 0, names_at + len),
        segment(3, names_at, 7),
        segment(2, dynamic_at, names_at - dynamic_at),
        words(&[5, names_at, 10, len, 1, 7, 14, 7, 29, 17, 0, 0]),
        names.to_vec(),
    ];
    [b"#!/usr/bin/env -S -u A B=c python3 -u\n".to_vec(), file.concat()]
}
