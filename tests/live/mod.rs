//! Behind a real API server, scheduler and controllers, with the webhooks and RBAC of `deploy/`.

mod admission;
mod autoscalers;
mod controllers;
mod differential;
mod spread;
mod templates;
