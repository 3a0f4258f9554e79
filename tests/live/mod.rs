//! Behind a real API server, scheduler and controllers, with the webhooks and RBAC of `deploy/`.

mod admission;
mod autoscalers;
mod availability;
mod controllers;
mod costly;
mod differential;
mod doubt;
mod encodings;
mod eviction;
mod habits;
mod install;
mod own_namespace;
mod soak;
mod spread;
mod templates;
mod watches;
