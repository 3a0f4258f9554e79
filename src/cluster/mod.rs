//! The live cluster: connecting to it, listing it, and keeping a view of it current.

mod api;
mod backoff;
mod connect;
pub mod decode;
mod discovery;
mod eviction;
mod indexer;
mod list;
mod pager;
mod request;
#[cfg(test)]
mod tests;
mod uninstalled;
mod view;
mod watch;
mod watcher;
mod workloads;

pub use self::{
    api::Api,
    connect::connect,
    discovery::kinds,
    eviction::Evictions,
    list::{key_of, list_into, mark_forbidden},
    pager::Listed,
    request::ApiError,
    view::{Pace, Revision, View},
    watcher::watch_all,
    workloads::Query,
};
use crate::model::Timestamp;

pub fn now() -> Timestamp {
    jiff::Timestamp::now().as_second()
}
