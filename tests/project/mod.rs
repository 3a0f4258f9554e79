//! The repository's own rules and scripts.

mod chart;
mod demo;
mod image;
mod layers;
mod tools;
