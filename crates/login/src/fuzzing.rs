//! Properties of the readers that run inside sshd.

use crate::password::{Header, MAX_NAME_LEN, MAX_PASSWORD_LEN};
use crate::{Line, Policy, manifest};

whosit_fuzzing::targets! {
    login_policy: [
        "\u{feff}# c\r\nallow_group = domain admins\nmax_age=86400\nhomes = no\n\
         home_root = /home\nhome_root = /data/u\nhome_skeleton = /etc/skel\nhome_mode = 0750\n",
    ],
    password_request: [b"\x01\x05\0\x06\0alicesecret"],
    manifest_time: [r#"{"generation": 7, "source_read": "2028-02-29T23:59:58.5Z"}"#],
}

fn login_policy(file: &[u8]) -> bool {
    let lines = 1..=file.split(|&byte| byte == b'\n').count();
    let parsed = Policy::parse(file).inspect_err(|error| assert!(lines.contains(&error.line)));
    let Ok(policy) = parsed else { return false };
    assert!(policy.max_age != Some(0) && policy.allowed_groups().all(|name| !name.is_empty()));
    policy.with_home_settings(|settings| {
        let mut paths = settings.roots.iter().chain([&settings.skeleton]);
        assert!(paths.all(|path| whosit_home::is_plain_path(path)) && settings.mode <= 0o7777);
    });
    true
}

fn password_request(input: &[u8]) -> bool {
    let Some((&bytes, rest)) = input.split_first_chunk() else { return false };
    let mut logged = Line::new("");
    assert!(logged.quoted(rest).as_bytes().iter().all(|byte| matches!(byte, b' '..=b'~')));
    let Some(header) = Header::parse(bytes) else { return false };
    assert_eq!(header.to_bytes(), bytes);
    assert!((1..=MAX_NAME_LEN).contains(&header.name_len));
    assert!((1..=MAX_PASSWORD_LEN).contains(&header.password_len));
    true
}

fn manifest_time(input: &[u8]) -> bool {
    const YEAR_10000: u64 = 253_402_300_800;
    manifest::source_read(input).inspect(|&time| assert!(time < YEAR_10000)).is_some()
}
