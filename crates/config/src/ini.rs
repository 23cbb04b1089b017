//! What the INI dialects of sssd.conf and nsscache.conf have in common.

pub(crate) fn is_key(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
}

/// Whether a line looks like the end of some base64 that an editor has wrapped. After a password
/// it would pass for a key, and be shown.
pub(crate) fn is_wrapped_base64(line: &str) -> bool {
    line.ends_with('=') && !line.contains([' ', '\t', '_'])
}

/// Every setting keeps a copy of its section's name.
pub(crate) fn check_section(name: &str) -> Result<(), String> {
    if name.len() > MAX_SECTION_LEN {
        return Err(format!("a section's name may have {MAX_SECTION_LEN} bytes; shorten it"));
    }
    Ok(())
}

/// The habit from other formats by which a value may not be what its writer meant.
pub(crate) fn comment_in(value: &str) -> Option<&'static str> {
    let mut words = value.split_whitespace().skip(1);
    words
        .any(|word| word.starts_with(['#', ';']))
        .then_some("a `#` or `;` after a value does not start a comment")
}

const MAX_SECTION_LEN: usize = 300;
