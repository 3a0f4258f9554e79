//! A vector whose clones share the parts that neither has changed.

use std::sync::Arc;

/// A change to a clone copies the elements of one chunk, and a pointer to each other chunk.
const CHUNK_LEN: usize = 32;

/// A vector that is cheap to clone. Its elements should be cheap to clone too.
#[derive(Clone, Debug, Default)]
pub struct SharedVec<T>(Arc<Vec<Arc<[T; CHUNK_LEN]>>>);

impl<T: Clone + Default> SharedVec<T> {
    /// The element at a position, which must have been written before.
    pub fn get(&self, position: usize) -> &T {
        &self.0[position / CHUNK_LEN][position % CHUNK_LEN]
    }

    /// The element at a position, to change it. The vector grows as needed.
    pub fn get_mut(&mut self, position: usize) -> &mut T {
        let chunks = Arc::make_mut(&mut self.0);
        while chunks.len() <= position / CHUNK_LEN {
            chunks.push(Arc::default());
        }
        &mut Arc::make_mut(&mut chunks[position / CHUNK_LEN])[position % CHUNK_LEN]
    }
}
