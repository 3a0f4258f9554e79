//! `berth serve`, asked directly.

mod modes;
mod protocol;
