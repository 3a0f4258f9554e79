//! Decisions as text and as JSON.

pub mod admission;
pub mod audit;
pub mod check;
pub mod ci;
mod line;
pub mod price;
mod printable;
pub mod rank;
mod stderr;

pub use self::{
    line::Tone,
    printable::Printable,
    stderr::{print_error, print_warning},
};
