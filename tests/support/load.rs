//! Keeps requests coming while a test does something else.

use std::{
    sync::atomic::{AtomicBool, AtomicUsize, Ordering},
    thread,
};

/// Calls `request` from two threads, each time with a new number, for as long as `during` runs.
/// Returns the number of calls.
pub fn under_load(request: impl Fn(usize) + Sync, during: impl FnOnce()) -> usize {
    struct Stop<'a>(&'a AtomicBool);
    impl Drop for Stop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }
    let stopped = AtomicBool::new(false);
    let sent = AtomicUsize::new(0);
    thread::scope(|scope| {
        let _stop = Stop(&stopped);
        for _ in 0..2 {
            scope.spawn(|| {
                while !stopped.load(Ordering::Relaxed) {
                    request(sent.fetch_add(1, Ordering::Relaxed));
                }
            });
        }
        during();
    });
    sent.into_inner()
}
