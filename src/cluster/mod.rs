//! The live cluster: connecting to it, listing it, and keeping a view of it current.

mod absent;
mod api;
mod connect;
pub mod decode;
mod discovery;
mod events;
mod eviction;
mod indexer;
mod list;
mod pages;
mod request;
mod retry;
mod stored;
#[cfg(test)]
mod tests;
mod view;
mod watch;

pub use self::{
    api::Api,
    connect::connect,
    discovery::kinds,
    eviction::Evictions,
    list::{key_of, list_into, mark_forbidden},
    pages::Listed,
    request::ApiError,
    stored::Query,
    view::{Pace, Revision, View},
    watch::watch_all,
};
use crate::model::Timestamp;

pub fn now() -> Timestamp {
    jiff::Timestamp::now().as_second()
}
