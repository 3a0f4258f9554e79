//! The commands, on files.

mod advice;
mod audit;
mod bad_input;
mod ci;
mod conventions;
mod diagnoses;
mod escaping;
mod files;
mod growth;
mod in_place;
mod large_files;
mod near_misses;
mod no_false_denials;
mod node_rules;
mod nominated;
mod other_pods;
mod own_namespace;
mod pools;
mod price;
mod rank;
mod recorded;
mod rewrite;
mod snapshot;
mod truncated;
mod volumes;
mod work_limit;
