//! A limit on the time and the memory that one piece of work may take, without a clock.
//!
//! Every collection that a rule can reach calls [`charge`] as it is read: the [`List`] and [`Map`]
//! that the model is made of, the sets of nodes, and the index. The allocator counts bytes. So a
//! rule is bounded without knowing of the limit. Past the limit, the stack unwinds to
//! [`Limit::run`], and work under a limit must therefore change nothing that is shared.

mod list;
mod map;

use std::{
    cell::{Cell, RefCell},
    iter::Inspect,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

pub use self::{list::List, map::Map};

/// Memory and the stop signal are checked once in this many steps.
const STEPS_BETWEEN_CHECKS: i64 = 1024;

/// How much time and memory a piece of work may take.
#[derive(Clone, Copy, Debug)]
pub struct Limit {
    /// A step is one element read, which takes about 10 ns.
    pub steps: u32,
    /// The most memory that the work may hold at one time, beyond what the thread held before.
    pub bytes: u32,
}

/// The work met its limit, or was told to stop, and was abandoned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exceeded;

/// A signal that cancels work on another thread, once nobody waits for the result.
#[derive(Clone, Debug, Default)]
pub struct CancelSignal(Arc<AtomicBool>);

/// The readings of this thread's counters at which a limit is met.
#[derive(Clone, Copy)]
struct Ceiling {
    steps: i64,
    bytes: i64,
}

/// The state of [`Limit::cap`]: one limit over several runs.
struct Cap {
    ceiling: Ceiling,
    stop: Option<CancelSignal>,
    has_interrupted: bool,
}

thread_local! {
    /// The steps that this thread has charged so far.
    static STEPS: Cell<i64> = const { Cell::new(0) };
    /// The count of steps at which [`charge`] next compares the counters with the limits.
    static NEXT_CHECK: Cell<i64> = const { Cell::new(i64::MAX) };
    /// The lowest ceiling of the runs in progress.
    static CEILING: Cell<Option<Ceiling>> = const { Cell::new(None) };
    static CAP: RefCell<Option<Cap>> = const { RefCell::new(None) };
}

impl Limit {
    /// The limit for decoding one object, and again for evaluating it. It is about a fifth of a
    /// second.
    pub const FULL: Self = Self {
        steps: 20_000_000,
        bytes: 32 << 20,
    };

    /// Runs `work`, and abandons it if it meets this limit. A run within another counts against
    /// both limits.
    pub fn run<T>(self, work: impl FnOnce() -> T) -> Result<T, Exceeded> {
        let outer = CEILING.get();
        let ceiling = match outer {
            Some(outer) => self.ceiling().lowest(outer),
            None => self.ceiling(),
        };
        CEILING.set(Some(ceiling));
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            check();
            work()
        }));
        CEILING.set(outer);
        NEXT_CHECK.set(STEPS.get());
        match outcome {
            Ok(value) => Ok(value),
            Err(payload) if payload.is::<Exceeded>() => Err(Exceeded),
            Err(panic) => resume_unwind(panic),
        }
    }

    /// Holds all the runs within `work` to this limit together, and ends them on `stop`.
    ///
    /// An interrupted run fails as if it had met its own limit, so `work` still returns an answer.
    /// The flag tells whether any run was interrupted, in which case a higher cap might give a
    /// better answer.
    pub fn cap<T>(self, stop: Option<CancelSignal>, work: impl FnOnce() -> T) -> (T, bool) {
        CAP.set(Some(Cap {
            ceiling: self.ceiling(),
            stop,
            has_interrupted: false,
        }));
        let outcome = catch_unwind(AssertUnwindSafe(work));
        let was_interrupted = CAP.take().is_some_and(|cap| cap.has_interrupted);
        match outcome {
            Ok(value) => (value, was_interrupted),
            Err(panic) => resume_unwind(panic),
        }
    }

    fn ceiling(self) -> Ceiling {
        Ceiling {
            steps: STEPS.get() + i64::from(self.steps),
            bytes: bytes_held() + i64::from(self.bytes),
        }
    }
}

impl Ceiling {
    fn lowest(self, other: Self) -> Self {
        Self {
            steps: self.steps.min(other.steps),
            bytes: self.bytes.min(other.bytes),
        }
    }

    fn is_exceeded(self) -> bool {
        STEPS.get() > self.steps || bytes_held() > self.bytes
    }
}

impl Cap {
    /// Returns whether the cap ends the work. Once it has, it ends every later run too.
    fn check(&mut self) -> bool {
        if self.ceiling.is_exceeded() || self.stop.as_ref().is_some_and(CancelSignal::is_signalled)
        {
            self.has_interrupted = true;
        }
        self.has_interrupted
    }
}

impl CancelSignal {
    /// Tells the work to stop at its next check.
    pub fn signal(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Whether any clone of this value has been signalled.
    pub fn is_signalled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// Counts steps that are about to be taken. Outside [`Limit::run`] it never fails.
#[inline]
pub fn charge(steps: usize) {
    #[expect(
        clippy::cast_possible_wrap,
        reason = "it is the length of something in memory"
    )]
    let total = STEPS.get() + steps as i64;
    STEPS.set(total);
    if total >= NEXT_CHECK.get() {
        check();
    }
}

/// Compares the memory with the limit at once, for work that can multiply it in a few steps.
pub fn check_memory() {
    check();
}

/// Wraps an iterator so that it charges `steps` for each item that it yields.
#[inline]
pub fn charge_each<I: Iterator>(
    steps: usize,
    items: I,
) -> Inspect<I, impl FnMut(&I::Item) + Clone> {
    items.inspect(move |_| charge(steps))
}

/// Charges for sorting `count` elements, or for looking up each of them in a tree.
pub fn charge_sorting(count: usize) {
    charge(count * (1 + count.max(1).ilog2() as usize));
}

/// Extends the current limit by `steps`. Commands call it for each replica that they simulate.
pub fn refund(steps: u32) {
    STEPS.set(STEPS.get() - i64::from(steps));
    NEXT_CHECK.set(STEPS.get());
}

/// The bytes that this thread has allocated, less those that it has freed. Only the difference of
/// two readings has a meaning.
pub fn bytes_held() -> i64 {
    alloc_metrics::thread_metrics().allocated_bytes as i64
}

/// Unwinds to [`Limit::run`] if the work must end, and otherwise schedules the next check.
#[cold]
fn check() {
    let Some(ceiling) = CEILING.get() else {
        NEXT_CHECK.set(i64::MAX);
        return;
    };
    if ceiling.is_exceeded() || CAP.with_borrow_mut(|cap| cap.as_mut().is_some_and(Cap::check)) {
        // Unlike a panic, this calls no hook and prints nothing.
        resume_unwind(Box::new(Exceeded));
    }
    NEXT_CHECK.set(STEPS.get() + STEPS_BETWEEN_CHECKS);
}

#[cfg(test)]
mod tests {
    use super::*;

    const SMALL: Limit = Limit {
        steps: 10_000,
        bytes: 1 << 20,
    };

    /// Runs work that never finishes, and returns how many steps it took before it was ended.
    fn endless(limit: Limit, mut each: impl FnMut()) -> i64 {
        let mut taken = 0;
        let outcome = limit.run(|| {
            while taken < i64::MAX {
                charge(1);
                taken += 1;
                each();
            }
        });
        assert_eq!(outcome, Err(Exceeded));
        taken
    }

    #[test]
    fn work_ends_soon_after_its_last_step() {
        assert!((10_000..=10_000 + STEPS_BETWEEN_CHECKS).contains(&endless(SMALL, || ())));
        assert_eq!(SMALL.run(|| charge(10_000)), Ok(()));
    }

    #[test]
    fn only_memory_that_is_still_held_counts() {
        let mut held = Vec::new();
        assert!(endless(SMALL, || held.push(vec![0_u8; 1000])) <= 2 * STEPS_BETWEEN_CHECKS);
        assert!(endless(SMALL, || drop(std::hint::black_box(vec![0_u8; 1000]))) >= 10_000);
    }

    #[test]
    fn inner_work_cannot_outlast_outer_work() {
        let mut taken = 0;
        let _ = SMALL.run(|| taken = endless(Limit::FULL, || ()));
        assert!(taken <= 10_000 + STEPS_BETWEEN_CHECKS);
    }

    #[test]
    fn a_caller_learns_whether_it_was_the_one_who_ended_the_work() {
        assert!(SMALL.cap(None, || endless(Limit::FULL, || ())).1);
        assert!(!Limit::FULL.cap(None, || endless(SMALL, || ())).1);
    }

    #[test]
    fn work_ends_on_the_signal() {
        let stop = CancelSignal::default();
        let (taken, was_interrupted) = Limit::FULL.cap(Some(stop.clone()), || {
            endless(Limit::FULL, || stop.signal())
        });
        assert!(taken <= STEPS_BETWEEN_CHECKS && was_interrupted);
    }

    #[test]
    fn a_panic_is_no_exceeded_limit_and_leaves_none_in_force() {
        assert!(catch_unwind(|| SMALL.cap(None, || SMALL.run(|| panic!("a bug")))).is_err());
        charge(1 << 40);
        assert_eq!(SMALL.run(|| charge(5000)), Ok(()));
    }
}
