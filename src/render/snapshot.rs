//! The output of `berth snapshot`: a v1 List, in the shapes that `manifest` can stream back.

use std::io::{self, Write};

use serde_json::Value;

use crate::manifest;

/// Writes objects that are JSON already, one on each line, so that `diff` shows which changed.
pub fn json(out: &mut dyn Write, items: &[String]) -> io::Result<()> {
    write!(out, r#"{{"apiVersion":"v1","kind":"List","items":["#)?;
    let mut separator = "";
    for item in items {
        write!(out, "{separator}\n{item}")?;
        separator = ",";
    }
    writeln!(out, "\n]}}")
}

/// Converts the objects one at a time, so that the cluster is never in memory as one tree.
pub fn yaml(out: &mut dyn Write, items: &[String]) -> io::Result<()> {
    writeln!(out, "apiVersion: v1\nkind: List")?;
    if items.is_empty() {
        return writeln!(out, "items: []");
    }
    writeln!(out, "items:")?;
    for item in items {
        let sequence = Value::Array(vec![serde_json::from_str(item)?]);
        out.write_all(manifest::to_yaml(&sequence).as_bytes())?;
    }
    Ok(())
}
