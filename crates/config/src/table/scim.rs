//! The checks that make a SCIM source of a table that has `[source.scim]`.

use url::Url;
use whosit_directory::{MapName, MapSet};
use whosit_sources::{Scim, ScimSettings, Source};

use super::{Fault, SourceTable, fault};

impl SourceTable {
    pub(super) fn scim(&self) -> Result<Source, Fault> {
        self.refuse_ldap_layout("SCIM resources")?;
        let url = match &self.from[..] {
            [url] => Url::parse(url).ok().filter(|url| ["http", "https"].contains(&url.scheme())),
            _ => None,
        };
        let Some(url) = url else {
            return fault("from", "give the SCIM server's one URL, such as https://HOST/scim/v2");
        };
        let (settings, fetch) = (self.scim.clone().unwrap_or_default(), self.fetch_settings()?);
        fetch.admit(&url).or_else(|problem| fault("from", problem))?;
        let (maps, interval) = (self.scim_maps(&settings)?, self.poll_interval(60.0)?);
        let page_size = self.page_size;
        Ok(Source::Scim(Scim { url, settings, fetch, maps, page_size, interval }.into()))
    }

    fn scim_maps(&self, settings: &ScimSettings) -> Result<MapSet, Fault> {
        let (maps, has_keys) = (self.own_maps(), settings.ssh_key.is_some());
        if let Some(map) = maps.iter().find(|&map| map >= MapName::Netgroup) {
            return fault("maps", format!("SCIM has no {map} map; give it another source"));
        }
        if maps.contains(MapName::Sshkey) && !has_keys {
            return fault(
                "maps",
                "SCIM has no attribute for SSH keys; name yours in `ssh_key` (nsscache.conf: \
                 scim_path_ssh_keys)",
            );
        }
        let has_uids = settings.uid.is_some() || !settings.uid_fallbacks.is_empty();
        if maps.contains(MapName::Passwd) && !has_uids && self.rules.allocate_ids.is_none() {
            return fault(
                "scim",
                "SCIM has no attribute for a uid; name yours in `uid`, or give a range under \
                 [source.rules.allocate_ids]",
            );
        }
        Ok(maps)
    }
}
