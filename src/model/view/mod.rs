//! What berth keeps of each object.

mod record;
mod truncation;

pub use self::{record::*, truncation::*};
