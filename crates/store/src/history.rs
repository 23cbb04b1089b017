//! The last steps, from which `log` reads and any recent generation can be rebuilt.

use std::fs;
use std::path::PathBuf;

use crate::generation::Generation;
use crate::step::{End, LogEntry, Step};
use crate::{Error, State, disk};

/// How far back `log`, `diff` and `rollback` reach.
pub(crate) const STEPS_KEPT: u64 = 200;
const BYTES_KEPT: u64 = 256 << 20;

impl State {
    /// The newest first, as far back as the history is unbroken.
    pub fn log(&self, current: &Generation) -> Vec<LogEntry> {
        self.steps(current).map(|step| step.header.log).collect()
    }

    /// The snapshot of generation `wanted`. `visit` is shown each one on the way back to it, with
    /// the one that followed.
    pub fn rebuild(
        &self,
        current: &Generation,
        wanted: u64,
        mut visit: impl FnMut(&[u8], &[u8]) -> Result<(), Error>,
    ) -> Result<Vec<u8>, Error> {
        let steps = self.steps(current).take_while(|step| step.header.to.generation > wanted);
        let steps: Vec<_> = steps.collect();
        let reached = steps.last().map_or(Some(current.manifest.generation), |step| {
            step.header.from.as_ref().map(|from| from.generation)
        });
        if reached != Some(wanted) {
            return Err(Error::NoSuchGeneration(wanted));
        }
        let mut file = current.bytes().to_vec();
        for step in steps {
            let path = self.step_path(step.header.to.generation);
            let older = step.backward(&file).map_err(|error| Error::damaged(&path, error))?;
            visit(&older, &file)?;
            file = older;
        }
        Ok(file)
    }

    pub(crate) fn step_to(&self, end: &End) -> Option<Step> {
        let step = Step::parse(fs::read(self.step_path(end.generation)).ok()?)?;
        (step.header.to == *end).then_some(step)
    }

    pub(crate) fn keep_step(&self, step: &Step) -> Result<(), Error> {
        disk::make_dir(&self.history_dir())?;
        disk::replace(&self.step_path(step.header.to.generation), &step.bytes, disk::READ_ONLY)
    }

    /// Also removes what a killed writer or an earlier epoch left. A file that stays does no harm.
    pub(crate) fn prune_history(&self, current: u64) {
        let files = fs::read_dir(self.history_dir()).into_iter().flatten().flatten();
        let number = |file: &fs::DirEntry| file.file_name().to_str()?.parse::<u64>().ok();
        let mut files: Vec<_> = files.map(|file| (number(&file), file)).collect();
        files.sort_by_key(|(number, _)| std::cmp::Reverse(*number));
        let mut bytes = 0;
        for (number, file) in files {
            let age = number.and_then(|number| current.checked_sub(number));
            if age.is_some_and(|age| age < STEPS_KEPT) && bytes < BYTES_KEPT {
                bytes += file.metadata().map_or(0, |it| it.len());
            } else {
                _ = fs::remove_file(file.path());
            }
        }
    }

    fn steps(&self, current: &Generation) -> impl Iterator<Item = Step> {
        let first = self.step_to(&End::from(&current.manifest));
        std::iter::successors(first, |step| self.step_to(step.header.from.as_ref()?))
    }

    fn history_dir(&self) -> PathBuf {
        self.dir.join("history")
    }

    fn step_path(&self, generation: u64) -> PathBuf {
        self.history_dir().join(generation.to_string())
    }
}
