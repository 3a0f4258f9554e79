//! `berth serve`, asked directly.

mod certificates;
mod limits;
mod modes;
mod protocol;
