//! Properties of the readers of JSON maps and of Consul's keys.

use whosit_directory::{Entries, Rules};

use super::{body, consul, records};
use crate::Error;
use crate::fuzzing::{MAPS, PLACE, serve};

/// The first byte picks the format, and form feeds part the maps.
pub(crate) fn feed(input: &[u8]) -> bool {
    let Some((choice, input)) = input.split_first() else { return false };
    let mut entries = Entries::in_files(PLACE.into(), PLACE.into());
    let mut maps = MAPS.into_iter().zip(input.split(|&byte| byte == b'\x0c'));
    let read = maps.try_for_each(|(map, sent)| {
        let bytes = body::unpack(sent).map_err(|problem| Error::at(PLACE, problem))?;
        match body::json_array(&bytes).filter(|_| choice % 2 == 0) {
            Some(text) => records::read(map, PLACE, &text, &mut entries)?.demand_sense(),
            None => consul::read(map, PLACE, &bytes, &mut entries)?.demand_sense(),
        }
    });
    serve(read.map(|()| entries), &Rules::default())
}

pub(crate) const FEEDS: [&str; 2] = [
    concat!(
        r#"0[{"Key":"alice","Value":{"uid":1001,"gid":"2000","comment":"\u00e9","shell":null}}]"#,
        "\x0c",
        r#"[{"Key":"hpc","Value":{"gid":2001,"members":["alice","bob"]}}]"#,
        "\x0c",
        r#"[{"Key":"alice","Value":{"passwd":"$6$a$b","lstchg":19000,"max":-1}}]"#,
        "\x0c",
        r#"[{"Key":"alice","Value":{"sshPublicKey":"['ssh-rsa AAAA']"}}]"#,
    ),
    r#"1[{"Key":"u/alice/uid","Value":"MTAwMQ=="},{"Key":"u/alice/gid","Value":"MjAwMA=="},
        {"Key":"u/bob/home","Value":null}]"#,
];
