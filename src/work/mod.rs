//! A limit on the time and the memory that one piece of work may take, without a clock.
//!
//! Every collection that a rule can reach (a model's `List` and `Map`, a set of nodes, the index) charges steps as it is
//! read, and the allocator counts bytes. So a rule is bounded without knowing of it. Past the limit, the stack unwinds
//! to [`Limit::run`]. Work under a limit must therefore change nothing that is shared.

mod list;
mod map;

use std::{
    cell::{Cell, RefCell},
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

pub use self::{list::List, map::Map};

/// Memory and the stop signal are looked at once in this many steps.
const STEPS_BETWEEN_CHECKS: i64 = 1024;

#[derive(Clone, Copy, Debug)]
pub struct Limit {
    /// A step is one element read, which takes about 10 ns.
    pub steps: u32,
    /// How much more the work may hold at a time than it began with.
    pub bytes: u32,
}

/// The work was given up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exceeded;

/// Tells work on another thread that nobody waits for it any more.
#[derive(Clone, Debug, Default)]
pub struct Stop(Arc<AtomicBool>);

/// A limit, as readings of this thread's counters.
#[derive(Clone, Copy)]
struct Ceiling {
    steps: i64,
    bytes: i64,
}

/// Someone who can spare less than the work's own limits allow.
struct Caller {
    ceiling: Ceiling,
    stop: Option<Stop>,
    has_interrupted: bool,
}

thread_local! {
    static STEPS: Cell<i64> = const { Cell::new(0) };
    static NEXT_CHECK: Cell<i64> = const { Cell::new(i64::MAX) };
    static CEILING: Cell<Option<Ceiling>> = const { Cell::new(None) };
    static CALLER: RefCell<Option<Caller>> = const { RefCell::new(None) };
}

impl Limit {
    /// For reading one object, and again for judging it. It is a fifth of a second.
    pub const FULL: Self = Self {
        steps: 20_000_000,
        bytes: 32 << 20,
    };

    /// Work that runs within other work counts against both limits.
    pub fn run<T>(self, work: impl FnOnce() -> T) -> Result<T, Exceeded> {
        let (own, outer) = (self.ceiling(), CEILING.get());
        CEILING.set(Some(outer.map_or(own, |outer| outer.lowest(own))));
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            check();
            work()
        }));
        CEILING.set(outer);
        NEXT_CHECK.set(STEPS.get());
        outcome.map_err(|payload| {
            if payload.is::<Exceeded>() {
                Exceeded
            } else {
                resume_unwind(payload)
            }
        })
    }

    /// Holds all the runs within `work` to this limit together, and ends them on `stop`. Each fails as if it had met its
    /// own limit, so `work` still gives an answer. With it comes whether more patience might have given a better one.
    pub fn cap<T>(self, stop: Option<Stop>, work: impl FnOnce() -> T) -> (T, bool) {
        CALLER.set(Some(Caller {
            ceiling: self.ceiling(),
            stop,
            has_interrupted: false,
        }));
        let outcome = catch_unwind(AssertUnwindSafe(work));
        let was_interrupted = CALLER.take().is_some_and(|caller| caller.has_interrupted);
        (
            outcome.unwrap_or_else(|payload| resume_unwind(payload)),
            was_interrupted,
        )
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

    fn is_passed(self) -> bool {
        STEPS.get() > self.steps || bytes_held() > self.bytes
    }
}

impl Stop {
    pub fn signal(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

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

/// For sorting so many elements, or for looking each up in a tree.
pub fn charge_sorting(count: usize) {
    charge(count * (1 + count.max(1).ilog2() as usize));
}

/// Takes steps off the count, for work that its reader asked for piece by piece.
pub fn refund(steps: u32) {
    STEPS.set(STEPS.get() - i64::from(steps));
    NEXT_CHECK.set(STEPS.get());
}

/// What this thread has allocated, less what it has freed. Only the difference of two readings has a meaning.
pub fn bytes_held() -> i64 {
    alloc_metrics::thread_metrics().allocated_bytes as i64
}

#[cold]
fn check() {
    let Some(ceiling) = CEILING.get() else {
        return NEXT_CHECK.set(i64::MAX);
    };
    let is_interrupted = |caller: &mut Caller| {
        caller.has_interrupted |=
            caller.ceiling.is_passed() || caller.stop.as_ref().is_some_and(Stop::is_signalled);
        caller.has_interrupted
    };
    if ceiling.is_passed()
        || CALLER.with_borrow_mut(|caller| caller.as_mut().is_some_and(is_interrupted))
    {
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

    /// Returns how many steps it took before it was ended.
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
        let stop = Stop::default();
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
