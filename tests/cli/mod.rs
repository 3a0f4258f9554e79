//! The commands, on files.

mod bad_input;
mod diagnoses;
mod node_rules;
mod rewrite;
