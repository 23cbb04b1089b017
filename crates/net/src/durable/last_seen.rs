//! Reading files that others do not replace whole, but write in place.

/// What a file said at the last look. One that is being written can be valid with its end missing,
/// so a change counts only when two looks in a row agree.
pub struct LastSeen<T>(Option<T>);

impl<T: Clone + PartialEq> LastSeen<T> {
    /// Notes this look, and returns whether it agrees with the one before.
    pub fn settles(&mut self, seen: &T) -> bool {
        self.0.replace(seen.clone()).as_ref() == Some(seen)
    }
}

impl<T> Default for LastSeen<T> {
    fn default() -> Self {
        Self(None)
    }
}
