//! `berth serve`, called directly and not through an API server.

mod certificates;
mod costly;
mod idle_clients;
mod limits;
mod modes;
mod node_changes;
mod protocol;
