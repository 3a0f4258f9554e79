//! Decisions as text and as JSON.

pub mod admission;
pub mod audit;
pub mod check;
pub mod price;
pub mod rank;
