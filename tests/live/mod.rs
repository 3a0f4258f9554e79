//! Behind a real API server, scheduler and controllers, with the webhooks and RBAC of `deploy/`.

mod admission;
mod spread;
