//! Gathers the facts about a host, an image or a process.

mod accounts;
mod subject;

use std::collections::HashSet;
use std::io;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use super::elf::Elf;
use super::facts::{Account, Accounts, Answer, Facts, Loading, Module, Place, Socket, State};
use super::loader::Loader;
use super::program::Route;
use super::tree::{Entry, Tree};
use super::{Doctor, Error, Target, probe, socket, unreadable};
use crate::MODULE_NAME;
use crate::nscd::SOCKET;
use subject::{Program, Subject};

pub(super) fn inspect(doctor: &Doctor<'_>, target: Target<'_>) -> Result<Facts, Error> {
    let host = Tree::open(Path::new("/")).map_err(unreadable("/"))?;
    let subject = Subject::open(target)?;
    let (tree, program) = (&subject.tree, subject.program()?);
    let route = program.resolver.route();

    let mut unread = Vec::new();
    let mut read = |path: &str| match tree.read(path) {
        Ok(bytes) => Some(bytes),
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        Err(error) => {
            unread.push(format!("{path}: {error}"));
            None
        }
    };
    // SUSE ships the file in /usr/etc.
    let nsswitch = read("/etc/nsswitch.conf").or_else(|| read("/usr/etc/nsswitch.conf"));
    let nsswitch = nsswitch.unwrap_or_default();
    let (mut files, mut behind_nss) = (Accounts::default(), Accounts::default());
    let mut add = |accounts: &mut Accounts, folder: &str| {
        let [passwd, group] = ["passwd", "group"].map(|name| read(&format!("{folder}/{name}")));
        accounts.add_files(&passwd.unwrap_or_default(), &group.unwrap_or_default());
    };
    add(&mut files, "/etc");
    accounts::folders_of_modules(&nsswitch).for_each(|folder| add(&mut behind_nss, folder));
    let rendered_anyway = behind_nss.users.iter().map(|user| user.name.clone()).collect();
    if subject.is_ours()
        && let Err(error) = accounts::ask_host(&mut behind_nss)
    {
        unread.push(format!("the machine's own accounts: {error}"));
    }
    behind_nss.leave_out(&files);

    // The module looks in one place. The other routes may be fed from outside the root.
    let has_own = || !subject.is_ours() && tree.entry(doctor.default_state.join("current")).is_ok();
    let is_image = matches!(subject.place, Place::Image(_));
    let state = if (route == Route::Module && !is_image) || has_own() {
        accounts::state(tree, doctor.default_state, true)
    } else {
        let dir = std::path::absolute(doctor.state).map_err(unreadable(doctor.state))?;
        accounts::state(&host, &dir, subject.is_ours())
    };

    Ok(Facts {
        module: (route == Route::Module).then(|| module(doctor, &subject, &program)).flatten(),
        is_installed: Loader::of_system(tree, doctor.probe).module(MODULE_NAME).is_some(),
        socket: program
            .resolver
            .asks_nscd()
            .then(|| ask_socket(tree, &state, [&files, &behind_nss]))
            .flatten(),
        subject: program.title,
        command: program.command,
        interpreters: program.interpreters,
        resolver: program.resolver,
        place: subject.place.clone(),
        nsswitch,
        state,
        files,
        behind_nss,
        rendered_anyway,
        unread,
    })
}

fn module(doctor: &Doctor<'_>, subject: &Subject<'_>, program: &Program<'_>) -> Option<Module> {
    let tree = &subject.tree;
    let path = program.loader.module(MODULE_NAME)?;
    let damage = match tree.read(&path) {
        Err(error) => Some(error.to_string()),
        Ok(bytes) => match Elf::parse(&bytes) {
            Ok(module) if module.links("_nss_whosit_getpwnam_r") => None,
            _ => Some("it is cut short, damaged or some other file".into()),
        },
    };
    let untried = |why: &str| Loading::Untried(why.into());
    let loading = match (damage, &subject.place) {
        _ if subject.has_mapped(&path) => Loading::Mapped,
        (Some(damage), _) => Loading::Fails(damage),
        (None, Place::Image(_)) => untried("an image's files are never run"),
        (None, Place::Process { .. }) => untried("the process does not have it in memory"),
        (None, Place::Host) if is_probed(doctor.probe, tree, &program.loader) => {
            probe::run(doctor.probe)
        }
        (None, Place::Host) => {
            untried("only the system's own loader, libc and module are ever run")
        }
    };
    Some(Module { closed: tree.closed_part(&path), path, loading })
}

/// Whether the probe gets the same loader, libc and module as the program. It is started with
/// nothing of the program's, so it runs only what every program on this machine runs.
fn is_probed(probe: &[u8], tree: &Tree, theirs: &Loader<'_>) -> bool {
    let Ok(probe) = Elf::parse(probe) else { return false };
    let ours = Loader::of(tree, &probe, Path::new("/"), b"");
    let files = |loader: &Loader<'_>| -> Option<[Entry; 3]> {
        let interpreter = loader.interpreter().or(ours.interpreter())?.to_owned();
        let paths = [interpreter, loader.libc()?.1, loader.module(MODULE_NAME)?];
        let [interpreter, libc, module] = paths.map(|path| tree.entry(path).ok());
        Some([interpreter?, libc?, module?])
    };
    let both = files(&ours).zip(files(theirs));
    both.is_some_and(|(ours, theirs)| ours.iter().zip(&theirs).all(|(a, b)| a.is(b)))
}

fn ask_socket(tree: &Tree, state: &State, local: [&Accounts; 2]) -> Option<Socket> {
    let entry = tree.entry(SOCKET).ok()?;
    let local: HashSet<_> = local.iter().flat_map(|it| &it.users).map(|user| &user.name).collect();
    let users = state.snapshot.iter().flat_map(|directory| &directory.accounts.users);
    let asked = users.into_iter().rfind(|user| !local.contains(&user.name));
    let asked = asked.cloned().unwrap_or_else(|| Account::new("root", 0));
    let answer = if entry.metadata.file_type().is_socket() {
        socket::ask(&entry.path(), &asked.name).map_err(|error| error.to_string())
    } else {
        Err("it is not a socket".into())
    };
    Some(Socket {
        is_whosit: answer.as_ref().is_ok_and(|it| *it != Answer::Hangs)
            && crate::nscd::is_whosit(&entry.path()),
        closed: tree.closed_part(Path::new(SOCKET)),
        asked,
        answer,
    })
}
