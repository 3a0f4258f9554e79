//! `berth serve`, asked directly.

mod protocol;
