//! Properties of the readers of SCIM's paths, pages and resources.

use whosit_directory::Rules;
use whosit_fuzzing::halves;

use super::page::Page;
use super::{ScimPath, ScimSettings};

/// A path, a form feed, and a page.
pub(crate) fn scim(input: &[u8]) -> bool {
    let (path, body) = halves(input);
    let Ok(path) = String::from_utf8_lossy(path).parse::<ScimPath>() else { return false };
    assert_eq!(path.to_string().parse().as_ref(), Ok(&path));
    let some = || Some(path.clone());
    let settings = ScimSettings {
        gid: some(),
        ssh_key: some(),
        member_names: some(),
        strip_suffix: "@x.org".into(),
        ..ScimSettings::of_nsscache()
    };
    let page = Page::parse(body, |id, resource| {
        let found = path.values(&resource);
        assert!(found.len() < body.len() && found.iter().all(|it| !it.is_null() && !it.is_array()));
        let person = settings.person(id, &resource, &Rules::default());
        assert!(person.keys.iter().all(|key| !key.contains('\n')));
        (person, settings.team(id, resource))
    });
    page.inspect(|page| assert!(page.items.iter().all(|(id, _)| !id.is_empty()))).is_ok()
}

pub(crate) const PAGES: [&str; 2] = [
    concat!(
        "emails[type eq \"work\"].value\x0c",
        r#"{"totalResults":2,"nextCursor":"b","Resources":[{"id":"1001","userName":"al@x.org",
        "active":"true","name":{"givenName":"A","familyName":"L"},
        "emails":[{"type":"work","value":"2000","primary":true},{"type":"home","value":"b"}]}]}"#,
    ),
    concat!(
        "urn:x:2.0:Group:ids/0[on eq true].n\x0c",
        r#"{"Resources":[{"id":2001,"displayName":"hpc","urn:x:2.0:Group":{"ids":[{"on":true,"n":7}]},
        "members":[{"value":"1001","type":"User"},{"value":"7","$ref":"/Groups/7"},"8"]}]}"#,
    ),
];
