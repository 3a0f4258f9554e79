//! The repository's own rules and scripts.

mod demo;
mod layers;
mod tools;
