//! Users' files: from paths to the objects in them as JSON, and from a field back to its line.
//!
//! ```text
//! path --> Source (text) --> Document (JSON) --> Item (one object) --> wire::decode
//! ```
//!
//! - `source` finds and reads files, and `lines` turns a byte offset into a line and a column.
//! - `document` splits a source into documents, and `item` finds the objects in each.
//! - `yaml` reads YAML as kubectl does, writes it, and edits it in place.
//! - `lint` finds the fields that are misspelt or misplaced, which decoding would ignore.
//! - `stream` is a shortcut for large dumps of a cluster. It reads one item at a time.
//!
//! # Problems
//!
//! Each problem is a `Diagnostic` with `Code::File`, a severity, and where they apply a field and
//! a fix. A [`FileError`] is such a diagnostic together with its [`Location`], so it may be only
//! a warning: ask [`FileError::is_error`]. Print it with `Display`, or with
//! [`FileError::headline`] where the format has its own place for the location.
//!
//! - [`near_misses`] returns bare diagnostics, whose fields start at the root of the object.
//! - [`Item::located`] turns such a diagnostic into a `FileError` at the line of its field.
//! - [`Item::error`] and [`Document::error`] do the same for a `DecodeError`.
//! - [`FileError::of_file`] is for a problem that has no line.

mod containers;
mod document;
mod error;
mod item;
mod lines;
mod lint;
mod source;
mod stream;
mod yaml;

pub use self::{
    containers::find_containers,
    document::Document,
    error::{FileError, Location, Position},
    item::Item,
    lint::{NearMisses, near_misses, near_misses_of_node},
    source::{Source, SourceOrigin, is_manifest},
    stream::each_listed,
    yaml::{json_without_aliases, reads_as_yaml, to_yaml},
};
