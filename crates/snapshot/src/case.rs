//! The format's one rule for names that differ only in case.

use crate::case_table::RUNS;

/// The folded characters of `name`. A byte that is not UTF-8 folds to a number above all
/// characters, so it equals only itself.
pub fn fold(name: &[u8]) -> impl Iterator<Item = u32> {
    let mut rest = name;
    core::iter::from_fn(move || {
        let (unit, len) = first_unit(rest)?;
        rest = rest.get(len..)?;
        Some(fold_unit(unit))
    })
}

/// Whether two names are the same but for case.
#[inline]
pub fn same_folded(left: &[u8], right: &[u8]) -> bool {
    left == right || fold(left).eq(fold(right))
}

fn first_unit(bytes: &[u8]) -> Option<(u32, usize)> {
    let lead = *bytes.first()?;
    let len = match lead.leading_ones() {
        0 => return Some((u32::from(lead), 1)),
        ones => ones as usize,
    };
    let text = bytes.get(..len).and_then(|bytes| core::str::from_utf8(bytes).ok());
    Some(match text.and_then(|text| text.chars().next()) {
        Some(character) => (u32::from(character), len),
        None => (0x11_0000 + u32::from(lead), 1),
    })
}

fn fold_unit(unit: u32) -> u32 {
    if let Ok(ascii @ 0..0x80) = u8::try_from(unit) {
        return u32::from(ascii.to_ascii_lowercase());
    }
    match RUNS.get(RUNS.partition_point(|&(_, last, _, _)| last < unit)) {
        Some(&(first, _, step, to)) if unit >= first && (step == 1 || (unit - first) & 1 == 0) => {
            to + (unit - first)
        }
        _ => unit,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn letters_of_many_scripts_fold() {
        for (upper, lower) in
            [("ÉLODIE", "élodie"), ("ŁUKASZ", "łukasz"), ("ИВАН", "иван"), ("ΟΔΟΣ", "οδος")]
        {
            assert!(same_folded(upper.as_bytes(), lower.as_bytes()), "{upper}");
        }
        assert!(!same_folded("élodie".as_bytes(), b"elodie"));
    }

    #[test]
    fn nothing_passes_for_an_ascii_letter() {
        assert!((0x80..0x11_0100).all(|unit| fold_unit(unit) >= 0x80));
    }

    #[test]
    fn bytes_that_are_not_utf8_equal_only_themselves() {
        assert!(same_folded(b"Zo\xeb", b"zo\xeb"));
        assert!(!same_folded(b"zo\xeb", b"zo\xcb"));
        assert!(!same_folded(b"zo\xeb", "zoë".as_bytes()));
    }

    #[test]
    fn folding_twice_changes_nothing() {
        assert!((0..0x11_0000).all(|unit| fold_unit(fold_unit(unit)) == fold_unit(unit)));
    }

    #[test]
    fn the_table_is_the_one_that_stored_snapshots_were_indexed_with() {
        let changed = (0..0x11_0000).filter(|&unit| fold_unit(unit) != unit);
        let sum: u64 = changed.map(|unit| u64::from(unit) * u64::from(fold_unit(unit))).sum();
        assert_eq!(sum, 2_084_835_812_093);
    }
}
