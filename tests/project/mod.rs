//! The repository's own rules and scripts.

mod chart;
mod demo;
mod image;
mod integrations;
mod kubelet_scripts;
mod layers;
mod manual;
mod schema;
mod tools;
