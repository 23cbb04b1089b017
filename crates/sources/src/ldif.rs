//! Reads LDIF (RFC 2849), with the extras that ldapsearch writes between entries.

use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use whosit_directory::{Entries, Map};

use crate::entry::Entry;
use crate::lines::{Lines, MAX_LINE_LEN, decode_text};
use crate::mapper::Mapper;
use crate::tables::Tables;
use crate::{Error, Progress};

pub(crate) fn read(
    path: &Path,
    mapper: &Mapper<'_>,
    progress: Progress<'_>,
) -> Result<Entries, Error> {
    read_lines(Lines::open(path)?, mapper, progress)
}

pub(crate) fn read_lines(
    lines: Lines<'static>,
    mapper: &Mapper<'_>,
    progress: Progress<'_>,
) -> Result<Entries, Error> {
    let layout = mapper.layout;
    let mut entries = Entries::in_files(lines.name().into(), lines.name().into());
    entries.id_fields = mapper.id_fields();
    let wanted = [mapper.attributes(Map::User), mapper.attributes(Map::Group), vec!["objectClass"]];
    let file = lines.name().to_owned();
    let mut tables = Tables::new(layout, &file);
    let mut parser = Parser::new(lines, [wanted.concat(), tables.attributes()].concat())?;
    let mut any = false;
    while let Some(Record { entry, fault }) = parser.record()? {
        any = true;
        let mut known = false;
        for (map, bases) in [(Map::User, layout.user_bases()), (Map::Group, layout.group_bases())] {
            if !mapper.needs(map) {
                continue;
            }
            if mapper.is(map, &entry)
                && (bases.is_empty() || bases.iter().any(|it| it.covers(&entry.dn)))
            {
                known = true;
                match &fault {
                    None => mapper.add(map, &entry, &mut entries),
                    Some(fault) => mapper.leave_out(map, &entry, fault.clone(), &mut entries),
                }
                .map_err(|limit| parser.lines.error(limit))?;
            } else if map == Map::Group && mapper.needs_every_group && mapper.is(map, &entry) {
                mapper
                    .map_group(&entry, true, &mut entries)
                    .add_to(&mut entries)
                    .map_err(|it| parser.lines.error(it))?;
            }
        }
        if fault.is_none() {
            tables.offer(&entry).map_err(|limit| parser.lines.error(limit))?;
        }
        // The bad line may be the one that said what the entry is.
        if let Some(fault) = fault.filter(|_| !known) {
            entries.warn(format!("{}:{} ({}): {fault}", parser.lines.name(), entry.line, entry.dn));
        }
        progress(entries.seen());
    }
    if parser.search.awaits_result || parser.search.awaits_page {
        return Err(parser.lines.error(
            "the file ends before ldapsearch's last result, so it was cut short; export it again",
        ));
    }
    if !any {
        return Err(Error::at(parser.lines.name(), "the file holds no LDIF entry"));
    }
    tables.finish(&mut entries).map_err(|limit| Error::at(&file, limit))?;
    Ok(entries)
}

struct Record {
    entry: Entry<'static>,
    /// What is wrong with one of its lines.
    fault: Option<String>,
}

struct Parser<'a> {
    lines: Lines<'static>,
    wanted: Vec<&'a str>,
    /// The next line, as it is in the file.
    ahead: Vec<u8>,
    has_ahead: bool,
    /// The current line, unfolded, and its number.
    line: Vec<u8>,
    number: u32,
    /// The current line ended the entry before it, and is still to be read.
    put_back: bool,
    /// That line stands where a `dn:` should be.
    lost_dn: bool,
    search: Search,
}

/// What ldapsearch's notes have promised and the file has not yet delivered. With `-L` the notes
/// are comments.
#[derive(Default)]
struct Search {
    awaits_result: bool,
    awaits_page: bool,
}

impl Search {
    fn read_comment(&mut self, line: &[u8]) {
        match line {
            b"# LDAPv3" => self.awaits_result = true,
            b"# search result" => self.awaits_result = false,
            _ if line.starts_with(b"# pagedresults:") => self.read_paging(line),
            _ => {}
        }
    }

    fn read_paging(&mut self, note: &[u8]) {
        self.awaits_page = !note.ends_with(b"cookie=");
    }
}

impl<'a> Parser<'a> {
    fn new(mut lines: Lines<'static>, wanted: Vec<&'a str>) -> Result<Self, Error> {
        let mut ahead = Vec::new();
        let has_ahead = lines.read(&mut ahead)?;
        let line = Vec::new();
        Ok(Self {
            lines,
            wanted,
            ahead,
            has_ahead,
            line,
            number: 0,
            put_back: false,
            lost_dn: false,
            search: Search::default(),
        })
    }

    /// An entry runs from its `dn:` to the next, or to ldapsearch's notes. Blank lines are passed
    /// over, as hand-edited files have too many or too few. But what follows one and can only be
    /// the start of an entry is not joined to the entry before, even if its `dn:` is lost.
    fn record(&mut self) -> Result<Option<Record>, Error> {
        let mut record: Option<Record> = None;
        let mut after_blank = true;
        let mut is_double_spaced = None;
        let (mut len, mut values) = (0, 0);
        while self.next_line()? {
            let line = self.line.trim_ascii_end();
            if line.is_empty() || line.starts_with(b"#") {
                self.search.read_comment(line);
                after_blank |= line.is_empty();
                continue;
            }
            let (name, value) = split(line).unzip();
            let is = |wanted: &str| name.is_some_and(|name| name.eq_ignore_ascii_case(wanted));
            let is_note = after_blank && NOTES.iter().any(|note| is(note));
            if let Some(Record { entry, .. }) = &record {
                let is_gap = !*is_double_spaced.get_or_insert(after_blank) && after_blank;
                let has_class = || entry.values("objectClass").next().is_some();
                self.lost_dn = is_gap && (name.is_none() || is("objectClass") && has_class());
                if is("dn") || is_note || self.lost_dn {
                    self.put_back = true;
                    break;
                }
            } else if std::mem::take(&mut self.lost_dn) {
                record = Some(Record {
                    entry: Entry { line: self.number, ..Entry::default() },
                    fault: Some("it does not start with `dn:`; add or correct that line".into()),
                });
            }
            if is("dn") {
                let dn = decode(value.unwrap_or_default());
                let fault = dn.as_ref().err().map(|fault| format!("its DN {fault}"));
                let dn = decode_text(&dn.unwrap_or_default()).into_owned();
                record = Some(Record {
                    entry: Entry { dn, line: self.number, ..Entry::default() },
                    fault,
                });
            } else if let Some(record) = &mut record {
                (len, values) = (len + line.len(), values + 1);
                if len > MAX_ENTRY_LEN || values > MAX_VALUES {
                    return Err(self.lines.error_at(record.entry.line, ENTRY_TOO_LARGE));
                }
                self.add_line(record)?;
            } else if is_note {
                self.read_note()?;
                continue;
            } else {
                return Err(self.lines.error_at(
                    self.number,
                    "expected `dn:`. This is not LDIF, or has other text mixed in; for passwd and \
                     group files, name their folder",
                ));
            }
            after_blank = false;
        }
        Ok(record)
    }

    fn add_line(&self, Record { entry, fault }: &mut Record) -> Result<(), Error> {
        let number = self.number;
        let Some((name, value)) = split(self.line.trim_ascii_end()) else {
            if self.line.starts_with(b"Size limit exceeded")
                || self.line.starts_with(b"Time limit exceeded")
            {
                return Err(self.cut_short(&self.line));
            }
            fault.get_or_insert(format!("line {number} is not `attribute: value`; correct it"));
            return Ok(());
        };
        if name.eq_ignore_ascii_case("changetype")
            && !value.trim_ascii().eq_ignore_ascii_case(b"add")
        {
            let problem = "this is a list of changes; give a dump of the whole directory";
            return Err(self.lines.error_at(number, problem));
        }
        let is_wanted =
            |name: &str| self.wanted.iter().any(|wanted| wanted.eq_ignore_ascii_case(name));
        if name.to_ascii_lowercase().split_once(";range=").is_some_and(|(name, _)| is_wanted(name))
        {
            let problem = format!("`{name}` is only a part of the values; read the server itself");
            return Err(self.lines.error_at(number, problem));
        }
        if is_wanted(name) {
            match (decode(value), entry.attributes.last_mut()) {
                (Ok(value), Some((last, values))) if last == name => values.push(value.into()),
                (Ok(value), _) => {
                    entry.attributes.push((name.to_owned().into(), vec![value.into()]))
                }
                (Err(problem), _) => {
                    _ = fault.get_or_insert(format!("its {name} on line {number} {problem}"))
                }
            }
        }
        Ok(())
    }

    fn read_note(&mut self) -> Result<(), Error> {
        match split(self.line.trim_ascii_end()) {
            Some(("result", value))
                if value.trim_ascii().split(|&b| b == b' ').next() != Some(b"0") =>
            {
                return Err(self.cut_short(value));
            }
            Some(("result", _)) => self.search.awaits_result = false,
            Some(("pagedresults", value)) => self.search.read_paging(value),
            _ => {}
        }
        Ok(())
    }

    fn cut_short(&self, result: &[u8]) -> Error {
        let result = decode_text(result.trim_ascii());
        let problem = format!(
            "the search that wrote this file failed ({result:.80}), so entries are missing; export \
             it again, with `-E pr=1000/noprompt` or as a DN that has no limit"
        );
        self.lines.error_at(self.number, problem)
    }

    /// Moves on to the next line, with the lines that continue it.
    fn next_line(&mut self) -> Result<bool, Error> {
        if std::mem::take(&mut self.put_back) {
            return Ok(true);
        }
        if !self.has_ahead {
            return Ok(false);
        }
        std::mem::swap(&mut self.line, &mut self.ahead);
        self.number = self.lines.number;
        loop {
            self.has_ahead = self.lines.read(&mut self.ahead)?;
            match self.ahead.split_first() {
                Some((b' ' | b'\t', rest)) if !rest.trim_ascii().is_empty() => {
                    self.line.extend(rest)
                }
                _ => return Ok(true),
            }
            if self.line.len() > MAX_LINE_LEN {
                return Err(self.lines.too_long());
            }
        }
    }
}

/// As for a server's reply. They leave room for a group of every user.
const MAX_ENTRY_LEN: usize = 512 << 20;
const MAX_VALUES: usize = 6_000_000;
const ENTRY_TOO_LARGE: &str = "the entry has more than 6000000 values or 512 MiB, which is \
    whosit's limit; check that each entry starts with `dn:`";

/// What ldapsearch writes outside entries.
const NOTES: [&str; 8] =
    ["version", "search", "result", "matchedDN", "text", "control", "pagedresults", "ref"];

/// The attribute's name, and what follows its colon.
fn split(line: &[u8]) -> Option<(&str, &[u8])> {
    let colon = line.iter().position(|&byte| byte == b':')?;
    let name = std::str::from_utf8(line[..colon].trim_ascii()).ok()?;
    let is_name = !name.is_empty()
        && name.bytes().all(|b| b.is_ascii_alphanumeric() || b"-._;=*".contains(&b));
    is_name.then(|| (name, &line[colon + 1..]))
}

fn decode(value: &[u8]) -> Result<Vec<u8>, &'static str> {
    match value {
        [b':', encoded @ ..] => {
            let encoded = encoded.trim_ascii();
            let unpadded =
                encoded.strip_suffix(b"==").or(encoded.strip_suffix(b"=")).unwrap_or(encoded);
            STANDARD_NO_PAD.decode(unpadded).map_err(|_| "is not base64; after `::` it must be")
        }
        // Following it would let a directory's dump publish any file of this machine.
        [b'<', ..] => {
            Err("refers to a URL, which whosit does not follow; put the value itself there")
        }
        plain => Ok(plain.trim_ascii_start().to_vec()),
    }
}
