//! Behind a real API server, scheduler and controllers, with the webhooks and RBAC of `deploy/`.

mod admission;
mod autoscalers;
mod availability;
mod controllers;
mod costly;
mod devices;
mod differential;
mod dry_run;
mod encodings;
mod eviction;
mod install;
mod kubectl_plugin;
mod operators;
mod own_namespace;
mod placements;
mod refusals;
mod soak;
mod spread;
mod stuck;
mod templates;
mod uncertainty;
mod version;
mod watches;
