//! `berth serve`, asked directly.

mod certificates;
mod costly;
mod crowding;
mod limits;
mod modes;
mod protocol;
