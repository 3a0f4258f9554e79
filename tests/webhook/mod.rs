//! `berth serve`, called directly and not through an API server.

mod certificates;
mod costly;
mod crowding;
mod limits;
mod modes;
mod protocol;
