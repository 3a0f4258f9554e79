//! The repository's own rules and scripts.

mod chart;
mod demo;
mod image;
mod integrations;
mod layers;
mod manual;
mod refusals;
mod schema;
mod tools;
