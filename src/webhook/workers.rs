//! The threads that serve connections.
//!
//! Each thread has a runtime of its own. In one shared runtime, every request would wake a second
//! thread, which costs more than a review does.

use std::{io, num::NonZero, thread};

use tokio::runtime::{Builder, Handle, Runtime};

/// Each worker serves tens of thousands of reviews a second, which is more than any API server
/// sends.
const MAX_WORKERS: usize = 8;

/// The worker threads, one for each CPU. They stop when this is dropped.
pub struct Workers(Vec<Runtime>);

impl Workers {
    pub fn start() -> io::Result<Self> {
        let cpus = thread::available_parallelism().map_or(1, NonZero::get);
        let mut runtimes = Vec::new();
        for _ in 0..cpus.min(MAX_WORKERS) {
            // Unlike a current-thread runtime, a multi-thread runtime starts its own thread.
            let runtime = Builder::new_multi_thread()
                .worker_threads(1)
                .enable_all()
                .build()?;
            runtimes.push(runtime);
        }
        Ok(Self(runtimes))
    }

    /// A handle for each worker, with which to spawn tasks on it.
    pub fn handles(&self) -> Vec<Handle> {
        self.0.iter().map(Runtime::handle).cloned().collect()
    }
}
