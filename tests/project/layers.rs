//! The layers that `src/lib.rs` lists hold.

use std::{collections::BTreeMap, fs};

use crate::support::root;

const LAST_PURE_LAYER: usize = 5;
const IMPURE: [&str; 11] = [
    "tokio",
    "kube::",
    "axum",
    "clap",
    "tracing",
    "std::fs",
    "std::io",
    "std::net",
    "std::time",
    "std::env",
    "::now(",
];
/// The files of the pure layers whose job is to decode a format.
const DECODERS: [&str; 3] = ["wire/", "config/", "audit/policy/file/"];

/// Where `src/lib.rs` declares a module.
#[derive(Clone, Copy)]
struct Position {
    layer: usize,
    /// Modules with no blank line between them are one group, and import nothing from each other.
    group: usize,
}

fn positions() -> BTreeMap<String, Position> {
    let mut positions = BTreeMap::new();
    let mut position = Position { layer: 0, group: 0 };
    for line in fs::read_to_string(root("src/lib.rs")).unwrap().lines() {
        if line.is_empty() {
            position.group += 1;
        } else if let Some(heading) = line.strip_prefix("// Layer ") {
            position.layer = heading.split(':').next().unwrap().parse().unwrap();
        } else if let Some(module) = line.trim_start_matches("pub ").strip_prefix("mod ") {
            positions.insert(module.trim_end_matches(';').into(), position);
        }
    }
    positions
}

struct SourceFile {
    /// From `src`.
    path: String,
    module: String,
    /// Without comments and unit tests.
    code: String,
}

fn source_files() -> Vec<SourceFile> {
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(root("src")) {
        let entry = entry.unwrap();
        let relative = entry.path().strip_prefix(root("src")).unwrap();
        let path = relative.to_str().unwrap().to_owned();
        let is_entry_point = path == "lib.rs" || path == "main.rs" || path.starts_with("bin/");
        if !entry.file_type().is_file() || is_entry_point || path.ends_with("tests.rs") {
            continue;
        }
        let text = fs::read_to_string(entry.path()).unwrap();
        let before_tests = text.split("mod tests {").next().unwrap();
        let mut lines: Vec<_> = before_tests.lines().collect();
        lines.retain(|line| !line.trim_start().starts_with("//"));
        files.push(SourceFile {
            module: path.split(['/', '.']).next().unwrap().into(),
            path,
            code: lines.join("\n"),
        });
    }
    files
}

/// The first word of each path that starts at `crate::`, within braces too.
fn imports(code: &str) -> Vec<&str> {
    fn first_word(text: &str) -> &str {
        let mut words = text
            .trim_start()
            .split(|c: char| !c.is_alphanumeric() && c != '_');
        words.next().unwrap()
    }
    let mut found = Vec::new();
    for rest in code.split("crate::").skip(1) {
        found.push(first_word(rest));
        let mut depth = 0;
        for (offset, c) in rest.char_indices() {
            depth += i32::from(c == '{') - i32::from(c == '}');
            match (depth, c) {
                (0, _) => break,
                (1, '{' | ',') => found.push(first_word(&rest[offset + 1..])),
                _ => {}
            }
        }
    }
    found.retain(|module| !module.is_empty());
    found
}

#[test]
fn imports_are_found_in_every_spelling() {
    let code = "use crate::{a::{b, c}, d,\n e::f};\nlet x = crate::g::h(i, j);";
    assert_eq!(imports(code), ["a", "d", "e", "g"]);
}

#[test]
fn a_module_imports_only_from_lower_layers() {
    let positions = positions();
    let mut faults = Vec::new();
    for SourceFile { path, module, code } in source_files() {
        for import in imports(&code) {
            if import != module && positions[import].group >= positions[&module].group {
                faults.push(format!("{path} imports {import}"));
            }
        }
    }
    assert_eq!(faults, [""; 0]);
}

#[test]
fn the_schedulers_rules_know_nothing_of_annotations() {
    for SourceFile { path, module, code } in source_files() {
        if module == "scheduler" {
            assert!(!imports(&code).contains(&"annotation"), "{path}");
        }
    }
}

#[test]
fn the_core_knows_no_runtime_no_clock_and_no_json() {
    let positions = positions();
    let mut faults = Vec::new();
    for SourceFile { path, module, code } in source_files() {
        if positions[&module].layer > LAST_PURE_LAYER {
            continue;
        }
        let mut forbidden = IMPURE.to_vec();
        if !DECODERS.iter().any(|decoder| path.starts_with(decoder)) {
            forbidden.push("serde_json");
        }
        for name in forbidden {
            if code.contains(name) {
                faults.push(format!("{path} names {name}"));
            }
        }
    }
    assert_eq!(faults, [""; 0]);
}

/// A `Vec` would let a rule loop over what a tenant wrote without being charged for it.
#[test]
fn no_model_or_shape_of_a_kubernetes_object_has_a_vec() {
    let mut faults = Vec::new();
    for SourceFile { path, module, code } in source_files() {
        if module != "model" && module != "wire" {
            continue;
        }
        for line in code.lines() {
            let is_field = line.ends_with(',') && line.contains(": ") && !line.contains("fn ");
            if is_field && line.contains("Vec<") {
                faults.push(format!("{path}: {line}"));
            }
        }
    }
    assert_eq!(faults, [""; 0]);
}
