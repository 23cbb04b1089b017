//! Puts a second core to use, as a change waits for the whole directory to be resolved and written.

use std::panic::resume_unwind;
use std::thread;

/// Does both at once, or one after the other if no thread is to be had.
pub(crate) fn side_by_side<A: Send, B>(
    aside: impl Fn() -> A + Sync,
    here: impl FnOnce() -> B,
) -> (A, B) {
    thread::scope(|scope| {
        let helper = thread::Builder::new().spawn_scoped(scope, &aside);
        let second = here();
        let first = helper.map_or_else(|_| Ok(aside()), |helper| helper.join());
        (first.unwrap_or_else(|panic| resume_unwind(panic)), second)
    })
}
