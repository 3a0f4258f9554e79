//! The threads that serve connections.
//!
//! Each has a runtime of its own. In one shared runtime, every request wakes a second thread, which costs more than a
//! review does.

use std::{io, num::NonZero, thread};

use tokio::runtime::{Builder, Handle, Runtime};

/// Each serves tens of thousands of reviews a second, which is more than any API server sends.
const MOST: usize = 8;

pub struct Workers(Vec<Runtime>);

impl Workers {
    pub fn start() -> io::Result<Self> {
        let count = thread::available_parallelism()
            .map_or(1, NonZero::get)
            .min(MOST);
        // Not `new_current_thread`: this kind starts its thread by itself.
        (0..count)
            .map(|_| {
                Builder::new_multi_thread()
                    .worker_threads(1)
                    .enable_all()
                    .build()
            })
            .collect::<Result<_, _>>()
            .map(Self)
    }

    pub fn handles(&self) -> Vec<Handle> {
        self.0
            .iter()
            .map(|runtime| runtime.handle().clone())
            .collect()
    }
}
