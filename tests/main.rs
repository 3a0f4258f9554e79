//! berth as its users meet it: the binary, its HTTPS routes, and a real control plane in front of
//! it.

mod browser;
mod cli;
mod kubelet;
mod live;
mod project;
mod support;
mod webhook;
