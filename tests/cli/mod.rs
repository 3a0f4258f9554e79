//! The commands, on files.

mod advice;
mod audit;
mod bad_input;
mod ci;
mod diagnoses;
mod escaping;
mod files;
mod growth;
mod habits;
mod in_place;
mod large_files;
mod near_misses;
mod neighbours;
mod node_rules;
mod nominated;
mod own_namespace;
mod pools;
mod price;
mod promise;
mod rank;
mod recorded;
mod rewrite;
mod snapshot;
mod truncated;
mod volumes;
mod work_limit;
