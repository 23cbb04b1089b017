//! What a new generation changes: as patches for followers, and as a line of the log.

use whosit_directory::diff::{Difference, Subject, Tally};
use whosit_directory::{Comparison, Map, MapName};

use crate::baseline::Baseline;
use crate::fleet::Session;
use crate::generation::{Manifest, Report};
use crate::memory;
use crate::step::{End, Header, LogEntry, Step};
use crate::update::{Editor, Occasion};

impl Editor<'_> {
    /// The step to a new generation, and what differs in it.
    pub(crate) fn step(
        &self,
        baseline: Option<&Baseline>,
        (manifest, snapshot, has_same_shadow): (&Manifest, &[u8], bool),
        report: &Report,
        Occasion { action, detail, by, .. }: Occasion,
    ) -> Result<(Step, Vec<Difference>), whosit_snapshot::Error> {
        let (mut differences, mut patches): (Vec<_>, _) = Default::default();
        if let Some(old) = baseline.map(|it| &it.generation) {
            if self.session.is_none() {
                // This is a sync's peak. A publisher would rather not fault the pages in again.
                memory::give_back();
            }
            let both = Comparison::new(old.bytes(), snapshot, || old.release_memory())?;
            (differences, patches) = (both.differences()?, both.patches()?);
        }
        let tally = |map, count| match baseline {
            Some(_) => Tally::of(&differences, map),
            None => Tally { added: count, ..Tally::default() },
        };
        let differs = |subject| differences.iter().any(|it| it.map == subject);
        let maps = [
            (MapName::Shadow, baseline.is_some() && !has_same_shadow),
            (MapName::Netgroup, differs(Subject::Netgroup)),
            (MapName::Automount, differs(Subject::Automount)),
        ];
        let maps = maps.iter().filter(|it| it.1).map(|(map, _)| map.to_string());
        let log = LogEntry {
            generation: manifest.generation,
            created: manifest.created,
            action: action.into(),
            detail,
            by,
            users: tally(Map::User, manifest.counts.users),
            groups: tally(Map::Group, manifest.counts.groups),
            maps: maps.chain(differs(Subject::Source).then(|| "login rules".into())).collect(),
            holds: report.holds.len(),
        };
        let from = baseline.map(|it| End::from(it.manifest()));
        let previous = self.session.as_ref().and_then(Session::last_step);
        let header = Header { log, from, to: End::from(manifest), previous, forward_len: 0 };
        Ok((Step::new(header, patches), differences))
    }
}
